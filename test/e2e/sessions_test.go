package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

// session is an entry of `orchctl -o json sessions list`.
type session struct {
	ID, Operator, Kind, Expires, Parent string
	Current                             bool
}

func sessionsOf(result harness.Result) (list []session) {
	result.Exits(0).Decode(&list)
	return list
}

// cookieFor signs in on the page with a token, and returns the header that the page would then send.
func cookieFor(web harness.Web, token string) string {
	set := web.As("").Post("/api/v1/signin", `{"token": "`+token+`"}`).Is(200).Header.Get("Set-Cookie")
	pair, _, _ := strings.Cut(set, ";")
	return "Cookie: " + pair
}

func currentSession(t *testing.T, web harness.Web, headers ...string) string {
	var list []session
	web.Get("/api/v1/sessions", headers...).Is(200).Decode(&list)
	for _, listed := range list {
		if listed.Current {
			return listed.ID
		}
	}
	require.Fail(t, "no session is the current one")
	return ""
}

func TestOneTokenOrSessionIsWithdrawnByItself(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "", "--http-listen", "127.0.0.1:0")
	admin := f.Web()
	web := admin.As("")
	kept, leaked := httpOperator(f, "shop", "--read-only"), f.HTTPToken("shop.yaml")
	careful := admin.As(httpOperator(f, "careful", "--admin", "--needs-review"))
	tab, otherTab, orphan := cookieFor(web, kept), cookieFor(web, kept), cookieFor(web, leaked)
	assert.JSONEq(t, "{}", web.Get("/api/v1/signin").Is(200).Body)
	assert.Contains(t, harness.Start(t, "orchctl", "--context", f.Path("new.yaml"), "login", web.URL, "--cacert", web.Cert).Wait().Exits(2).Stderr, "no OpenID Connect provider")

	for _, foreign := range []string{"Sec-Fetch-Site: same-site", "Origin: https://elsewhere.invalid"} {
		web.Post("/api/v1/signin", `{"token": "`+kept+`"}`, foreign).Is(403)
		web.Post("/api/v1/signout", "", tab, foreign).Is(403)
		web.Post("/api/v1/sessions/"+currentSession(t, web, tab)+"/withdraw", "", tab, foreign).Is(403)
	}
	assert.NotContains(t, web.Get("/api/v1/sessions", tab).Is(200).Body, "admin")
	web.Get("/api/v1/sessions?operator=admin", tab).Is(403)
	web.Post("/api/v1/sessions/"+currentSession(t, admin)+"/withdraw", "", tab).Is(404)
	careful.Post("/api/v1/sessions/"+currentSession(t, admin)+"/withdraw", "").Is(403)
	assert.Contains(t, f.Ctl("sessions", "withdraw", "NOSUCHONE").Exits(2).Stderr, "there is no token or session")

	web.Post("/login", `{"username": "careful", "password": "`+careful.Token+`"}`).Is(200)
	assert.Regexp(t, `http\.token +salt-api `, f.Ctl("audit", "--operator", "careful").Exits(0).Stdout)

	f.MasterCommand("backup", "master", "backup.zip").Exits(0)
	late := f.HTTPToken("shop.yaml")
	ended, going := web.Follow("/api/v1/events", tab), web.Follow("/api/v1/events?tag=salt/key", otherTab)
	f.Ctl("sessions", "withdraw", strings.ToLower(currentSession(t, web, tab))).Exits(0)
	name, data := ended.Next()
	assert.Equal(t, "error", name)
	assert.Contains(t, data, "withdrawn")
	f.Join("web", "w1")
	name, data = going.Next()
	assert.Empty(t, name, data)
	assert.Len(t, sessionsOf(f.JSON("sessions", "withdraw", leaked)), 2)
	assert.NotContains(t, f.JSON("audit").Stdout+f.Master.Stderr(), leaked)
	assert.Contains(t, web.Post("/api/v1/signout", "", tab).Is(200).Header.Get("Set-Cookie"), "Max-Age=0")

	statuses := func() (all []int) {
		web := f.Web().As("")
		for _, header := range []string{"Authorization: Bearer " + kept, "Authorization: Bearer " + late, otherTab, "Authorization: Bearer " + leaked, tab, orphan} {
			all = append(all, web.Get("/api/v1/operator", header).Status)
		}
		return all
	}
	f.Master.Kill()
	f.StartMaster()
	assert.Equal(t, []int{200, 200, 200, 401, 401, 401}, statuses())

	f.Master.Stop().Exits(0)
	require.NoError(t, os.Rename(f.Path("master"), f.Path("master.old")))
	f.MasterCommand("restore", "master", "backup.zip").Exits(0)
	f.StartMaster()
	assert.Equal(t, []int{401, 401, 401, 401, 401, 401}, statuses())
	assert.Contains(t, f.Ctl("operators", "confirm", "shop").Exits(0).Stderr, "orchctl sessions list --operator shop")
	assert.Equal(t, []int{200, 401, 401, 401, 401, 401}, statuses())
}

// issueTokensToUpgrade is for a master that lists no tokens. What it returns is for the master that follows.
func issueTokensToUpgrade(t *testing.T, f *harness.Fleet) (check func()) {
	kept, leaked := f.HTTPToken("master/admin.yaml", "--ttl", "1h"), f.HTTPToken("master/admin.yaml", "--ttl", "2h")
	return func() {
		web := f.Web()
		id := currentSession(t, web.As(kept))
		f.Ctl("sessions", "withdraw", leaked).Exits(0)
		web.As(leaked).Get("/api/v1/nodes").Is(401)
		tab := cookieFor(web, kept)
		f.Ctl("sessions", "withdraw", id).Exits(0)
		web.As(kept).Get("/api/v1/nodes").Is(401)
		web.As("").Get("/api/v1/nodes", tab).Is(401)
	}
}
