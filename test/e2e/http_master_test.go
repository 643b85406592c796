package e2e

import (
	"crypto/tls"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

func TestHTTPIsOffUntilItHasAnAddress(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	assert.Contains(t, f.Ctl("http", "token").Exits(2).Stderr, "http-listen")
	assert.NotContains(t, f.Master.Stderr(), "serving HTTP")
	assert.NoDirExists(t, f.Path("master/http"))

	for flags, cause := range map[string]string{
		"--http-listen 8000":                                            "http-listen: ",
		"--http-listen " + f.Address:                                    "address already in use",
		"--http-listen 127.0.0.1:0 --http-cert a":                       "go together",
		"--http-cert a --http-key b":                                    "needs http-listen",
		"--http-listen 127.0.0.1:0 --http-cert /dev/null --http-key no": "http-cert /dev/null with http-key no",
	} {
		args := append([]string{"--data-dir", t.TempDir(), "--listen", "127.0.0.1:0"}, strings.Fields(flags)...)
		assert.Contains(t, harness.Start(t, "orch-master", args...).Wait().Exits(1).Stderr, cause)
	}
}

func TestHTTPKeepsItsCertificateAndTokensAndTakesARenewal(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "", "--http-listen", "127.0.0.1:0")
	web := f.Web()
	events := web.Follow("/api/v1/events")
	f.Master.Stop().Exits(0)
	_, data := events.Next()
	assert.True(t, data == "" || strings.Contains(data, "stopping"), data)
	f.StartMaster()
	web.URL = f.Master.URL()
	assert.JSONEq(t, "[]", web.Get("/api/v1/nodes").Is(200).Body)
	assert.True(t, strings.HasPrefix(f.Ctl("http", "page").Exits(0).Stdout, web.URL+"/ui/#token=orch-http."))

	// Another master serves this one's certificate, until that is replaced.
	other := harness.New(t, "", "--http-listen", "127.0.0.1:0", "--http-cert", web.Cert, "--http-key", f.Path("master/http/key.pem"))
	borrowed := harness.NewWeb(t, other.Master.URL(), web.Cert)
	borrowed.Get("/healthz").Is(200)
	borrowed.As(web.Token).Get("/api/v1/nodes").Is(401)
	served := func() string {
		conn, err := tls.Dial("tcp", strings.TrimPrefix(borrowed.URL, "https://"), &tls.Config{InsecureSkipVerify: true})
		require.NoError(t, err)
		defer conn.Close()
		return conn.ConnectionState().PeerCertificates[0].SerialNumber.String()
	}
	first := served()
	f.Master.Stop().Exits(0)
	f.WriteFile("master/http/cert.pem", "half written")
	harness.Await(t, "the warning", func() bool {
		return served() == first && strings.Contains(other.Master.Stderr(), "the last one is still served")
	})
	f.StartMaster()
	harness.Await(t, "the new certificate", func() bool { return served() != first })
}

func TestMetricsCountTheFleet(t *testing.T) {
	t.Parallel()
	f, web := httpFleet(t, "")
	assert.JSONEq(t, `{"status": "active"}`, web.As("").Get("/healthz").Is(200).Body)
	web.As("").Get("/readyz").Is(200)
	f.Ctl("exec", "web", "test.ping").Exits(0)
	f.Minions["db1"].Stop()
	f.AwaitConnected(false, "db1")
	f.Ctl("run", "ping", "--pillar", "tgt=db1").Exits(1)
	f.Minion("new").Launch()
	harness.Await(t, "the key", func() bool { return strings.Contains(f.Ctl("keys", "list").Stdout, "waiting") })
	web.Get("/api/v1/jobs/NONE").Is(404)
	metrics := web.Get("/metrics").Is(200).Body
	for _, line := range []string{
		"orch_master_active 1", "orch_master_disk_full 0", `orch_nodes{cluster="default"} 3`, `orch_nodes_connected{cluster="default"} 2`, "orch_keys_waiting 1",
		`orch_job_results_total{status="ok"} 2`, `orch_job_results_total{status="unreachable"} 1`, `orch_runs{status="failed"} 1`, `orch_runs{status="running"} 0`,
		`orch_http_requests_total{code="404",route="/api/v1/jobs/{id}"} 1`,
	} {
		assert.Contains(t, metrics, "\n"+line+"\n")
	}
	assert.Contains(t, metrics, "\nprocess_resident_memory_bytes ")
}
