//go:build chaos

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/test/harness"
)

func TestClusterServesHTTPFromItsActiveMaster(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "", "--http-listen", "127.0.0.1:0")
	token := f.Web().Token
	cluster := f.PlanCluster(3)
	for _, member := range cluster.Members {
		member.Args = []string{"--http-listen", "127.0.0.1:0"}
	}
	cluster.Grow()
	webOf := func(m *harness.Member) harness.Web {
		return harness.NewWeb(t, m.URL(), f.Path(m.Name+"/http/cert.pem")).As(token)
	}
	// The lead may move at any time on a busy machine, so each look is tried until it holds as a whole.
	serves := func(m *harness.Member) bool {
		web := webOf(m)
		metrics := web.Get("/metrics").Body
		return web.Get("/readyz").Status == 200 && web.Get("/api/v1/nodes").Status == 200 &&
			strings.Contains(metrics, "\norch_master_active 1\n") && strings.Contains(metrics, "\norch_master_nodes{master=\""+m.Name+"\"} 0\n")
	}
	standsBy := func(m *harness.Member) bool {
		web := webOf(m)
		nodes, metrics := web.Get("/api/v1/nodes"), web.Get("/metrics").Body
		return web.Get("/healthz").Is(200).Body == `{"status":"standby","peers":2}`+"\n" && web.Get("/readyz").Status == 503 &&
			nodes.Status == 503 && strings.Contains(nodes.Body, "standing by") &&
			strings.Contains(metrics, "\norch_master_active 0\n") && strings.Contains(metrics, "\norch_master_peers 2\n")
	}
	var active *harness.Member
	harness.Await(t, "one active master and two standbys", func() bool {
		active = cluster.Active()
		return serves(active) && standsBy(active.Others()[0]) && standsBy(active.Others()[1])
	})
	// It cannot know whether the token's operator has been revoked.
	assert.NotRegexp(t, "go_|process_|orch_build_info|_total", webOf(active.Others()[0]).Get("/metrics").Is(200).Body)
	webOf(active.Others()[0]).As(token + "0").Get("/metrics").Is(401)
	var kept, withdrawn string
	harness.Await(t, "two sessions", func() bool {
		active = cluster.Active()
		web := webOf(active)
		signIn := func() string {
			pair, _, _ := strings.Cut(web.Post("/api/v1/signin", `{"token": "`+token+`"}`).Header.Get("Set-Cookie"), ";")
			return "Cookie: " + pair
		}
		kept, withdrawn = signIn(), signIn()
		page := web.As("")
		return page.Get("/api/v1/nodes", kept).Status == 200 && page.Get("/api/v1/nodes", withdrawn).Status == 200 && page.Post("/api/v1/signout", "", withdrawn).Status == 200
	})
	harness.Await(t, "the doctor to find all well", func() bool { return f.Ctl("doctor").Status == 0 })
	active.Kill()
	harness.Await(t, "another master to serve, and to know the sessions", func() bool {
		next := cluster.Active(active)
		page := webOf(next).As("")
		return serves(next) && page.Get("/api/v1/nodes", kept).Status == 200 && page.Get("/api/v1/nodes", withdrawn).Status == 401
	})
	harness.Await(t, "the doctor to miss a master", func() bool {
		checks := diagnose(t, f.Path("master/admin.yaml"), 1)
		return strings.HasPrefix(checks["masters"], "failed: "+active.Name+" does not answer") && strings.HasPrefix(checks["disk"], "unchecked")
	})
}
