package e2e

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

func TestPepperWorksUnchanged(t *testing.T) {
	t.Parallel()
	program := harness.Need(t, "salt-pepper")
	f, web := httpFleet(t, "")
	password := httpOperator(f, "jenkins", "--target", "*", "--function", "test.*", "--state", "motd", "--plan", "ping", "--overrides")
	// It verifies the master's certificate, and reads no settings of this machine's.
	pepper := func(args ...string) harness.Result {
		return harness.Start(t, "/usr/bin/env", append([]string{"-i", "PATH=" + os.Getenv("PATH"), "HOME=" + f.Dir, "SSL_CERT_FILE=" + web.Cert,
			program, "-u", web.URL, "-a", "pam", "--username", "jenkins", "--password", password}, args...)...).Wait()
	}
	returns := func(want string, args ...string) {
		t.Helper()
		assert.JSONEq(t, `{"return": [`+want+`]}`, pepper(args...).Exits(0).Stdout)
	}
	returns(`{"w1": true, "w2": true}`, "w*", "test.ping")
	returns(`{"w2": true}`, "-C", "G@roles:web and not w1", "test.ping")
	returns(`{"w1": true, "db1": true}`, "--run-uri", "-L", "w1,db1", "test.ping")
	returns(`{"w1": "a: b"}, {"w2": "a: b"}`, "--batch", "1", "-G", "roles:web", "test.echo", "text=a: b")
	returns(`["db1", "w1", "w2"]`, "--client", "runner", "manage.up")
	assert.Contains(t, pepper("w1", "state.apply", "motd", "test=True").Exits(0).Stdout, `"result": null`)
	assert.Empty(t, f.Read("motd-w1"))
	assert.Contains(t, pepper("--fail-if-incomplete", "w1", "state.apply", "motd", `pillar={"motd": "by pepper"}`).Exits(0).Stdout, "Failed: []")
	assert.Equal(t, "by pepper\n", f.Read("motd-w1"))
	assert.Contains(t, pepper("--client", "runner", "state.orchestrate", "mods=orch.ping").Exits(0).Stdout, `"retcode": 0`)
	assert.Contains(t, pepper("w1", "cmd.run", "true").Exits(1).Stderr, "403")

	f.Minions["w2"].Stop()
	f.AwaitConnected(false, "w2")
	returns(`{"w1": true, "w2": false}`, "w*", "test.ping")
	assert.Contains(t, pepper("--fail-if-incomplete", "--timeout", "4", "w2", "test.ping").Exits(1).Stdout, "Failed: ['w2']")

	f.Ctl("operators", "revoke", "jenkins").Exits(0)
	refused := pepper("w1", "test.ping").Exits(1)
	assert.Contains(t, refused.Stdout+refused.Stderr, "Authentication denied")
}

func TestSaltAPISessions(t *testing.T) {
	t.Parallel()
	f, admin := httpFleet(t, "")
	web, password := admin.As(""), f.HTTPToken("master/admin.yaml", "--ttl", "2h")
	const form, ping = "Content-Type: application/x-www-form-urlencoded", `[{"client": "local", "tgt": "w1", "fun": "test.ping"}]`
	assert.Equal(t, "Welcome", web.Get("/").Is(200).Text("return"))
	web.Post("/", ping).Is(401)
	web.Post("/login", `{"username": "admin", "password": "secret", "eauth": "pam"}`).Is(401)
	assert.Contains(t, web.Post("/login", "username=ann&password="+password, form).Is(401).Text("error"), "operator admin")
	assert.Contains(t, auditLog(f, "--refused", "--last", "1")[0].Refusal, `the username is "ann"`)
	web.Do("HEAD", "/readyz", "").Is(200)

	var login struct {
		Return []struct {
			Token, User, Eauth string
			Expire             float64
		}
	}
	answer := web.Post("/login", "username=admin&eauth=pam&password="+password, form).Is(200)
	answer.Decode(&login)
	require.Len(t, login.Return, 1)
	session := login.Return[0]
	assert.Equal(t, []string{"admin", "pam", session.Token}, []string{session.User, session.Eauth, answer.Header.Get("X-Auth-Token")})
	assert.LessOrEqual(t, session.Expire, float64(time.Now().Add(2*time.Hour).Unix()+1), "a session outlasts its password")

	const pong = `{"return": [{"w1": true}]}`
	cookie, _, _ := strings.Cut(answer.Header.Get("Set-Cookie"), ";")
	assert.JSONEq(t, pong, web.Post("/", ping, "X-Auth-Token: "+session.Token).Is(200).Body)
	assert.JSONEq(t, pong, web.Post("/", ping, "Cookie: "+cookie).Is(200).Body)
	web.Post("/", ping, "Cookie: "+cookie, "Sec-Fetch-Site: same-site").Is(403)
	web.Get("/api/v1/nodes", "Cookie: "+cookie).Is(401)
	assert.YAMLEq(t, pong, admin.Post("/", ping, "Accept: application/x-yaml").Is(200).Body)

	command := url.Values{"client": {"local"}, "tgt": {"w1"}, "fun": {"test.arg"}, "arg": {"1", "a=[2]"}, "username": {"admin"}, "password": {password}, "eauth": {"pam"}}
	assert.JSONEq(t, `{"return": [{"w1": {"args": [1], "kwargs": {"a": [2]}}}]}`, web.Post("/run", command.Encode(), form).Is(200).Body)

	said := admin.Post("/", `[{"client": "local", "tgt": "w1", "fun": "test.arg", "arg": ["password=!secret hunter2"]},
		{"client": "runner", "fun": "state.orch", "arg": ["ping", "pillar={tgt: !secret hunter3}"]}]`).Body
	said += admin.Post("/", `{"client": "local", "tgt": "w1", "fun": "test.arg", "kwarg": {"key": {"of": ["!secret hunter4"]}}}`).Is(200).Body
	assert.Contains(t, said, `"kwargs":{"key":{"of":["**********"]}}`)
	assert.Contains(t, f.Ctl("audit").Exits(0).Stdout, "test.arg password=")
	assert.NotRegexp(t, "hunter[234]", said+f.JSON("audit").Exits(0).Stdout+f.Master.Stderr())
}

func TestSaltAPINeverTakesSilenceForSuccess(t *testing.T) {
	t.Parallel()
	f, web := httpFleet(t, "")
	f.Minions["w2"].Stop()
	f.AwaitConnected(false, "w2")
	returns := func(want, command string, args ...any) {
		t.Helper()
		assert.JSONEq(t, `{"return": [`+want+`]}`, web.Post("/", fmt.Sprintf(command, args...)).Is(200).Body)
	}
	returns(`{"w2": false}, {"w1": true}`, `{"client": "local_batch", "tgt": ["w1", "w2"], "tgt_type": "list", "fun": "test.ping", "batch_wait": "0"}`)
	returns(`{"w1": true, "gone": false}`, `{"client": "local", "tgt": "w1, gone", "tgt_type": "list", "fun": "test.ping"}`)
	returns(`{"up": ["db1", "w1"], "down": ["w2"]}, ["w2"]`, `[{"client": "runner", "fun": "manage.status"}, {"client": "runner", "fun": "manage.down", "tgt": "w*"}]`)
	returns(`{"up": ["w1"], "down": ["gone"]}`, `{"client": "runner", "fun": "manage.status", "tgt": "w1,gone", "tgt_type": "list"}`)
	full := web.Post("/", `{"client": "local", "tgt": "w*", "fun": "test.echo", "kwarg": {"text": "1"}, "full_return": true}`).Is(200).Body
	assert.Contains(t, full, `"w1":{"ret":"1","retcode":0,`)
	assert.Contains(t, full, `"w2":{"ret":false,"retcode":1,`)

	var started struct {
		Return []struct {
			JID     string
			Minions []string
		}
	}
	web.Post("/", `{"client": "local_async", "tgt": "w*", "fun": "test.ping"}`).Is(200).Decode(&started)
	require.Len(t, started.Return, 1)
	assert.Equal(t, []string{"w1", "w2"}, started.Return[0].Minions)
	id := started.Return[0].JID
	web.Get("/api/v1/jobs/" + id + "?wait=true").Is(200)
	returns(`{"w1": true}`, `{"client": "runner", "fun": "jobs.lookup_jid", "jid": %q}`, id)
	returns(`{"w1": true, "w2": "Minion did not return"}`, `{"client": "runner", "fun": "jobs.lookup_jid", "arg": [%q, "missing=True"]}`, id)
	returns(`{"w1": true, "w2": false}`, `{"client": "runner", "fun": "jobs.exit_success", "kwarg": {"jid": %q}}`, id)
	assert.Contains(t, web.Post("/", fmt.Sprintf(`{"client": "runner", "fun": "jobs.list_job", "jid": %q}`, id)).Is(200).Body,
		`"Minions":["w1","w2"],"Result":{"w1":{"return":true,"retcode":0,"success":true}}`)
	assert.Contains(t, web.Post("/", `{"client": "runner", "fun": "jobs.list_jobs"}`).Is(200).Body, `"`+id+`":{"Function":"test.ping"`)

	plan := web.Post("/", `{"client": "runner", "fun": "state.orch", "arg": ["ping"], "full_return": true}`).Is(200).Body
	for _, text := range []string{`"salt_|-ping_|-ping_|-function":{`, `"result":false`, `"w2":{"status":"unreachable"`, `"retcode":1`, `"success":false`} {
		assert.Contains(t, plan, text)
	}
}

func TestSaltAPIStopsABatchAndAppliesNoMisspeltTest(t *testing.T) {
	t.Parallel()
	f, web := httpFleet(t, "")
	ran := func(extra string) (count int) {
		dir := t.TempDir()
		web.Post("/", fmt.Sprintf(`{"client": "local_batch", "tgt": "*", "fun": "cmd.run", "arg": ["mktemp -p %s; exit 1"], "batch": 1%s}`, dir, extra)).Is(200)
		files, err := os.ReadDir(dir)
		require.NoError(t, err)
		return len(files)
	}
	assert.Equal(t, 1, ran(`, "failhard": false`))
	assert.Equal(t, 2, ran(`, "max_failures": 1`))

	for _, arguments := range []string{`"arg": ["motd", "Test=True"]`, `"arg": ["motd"], "kwarg": {"Test": true}`} {
		answer := web.Post("/", `{"client": "local", "tgt": "w1", "fun": "state.apply", "full_return": true, `+arguments+`}`).Is(200).Body
		assert.Contains(t, answer, `"retcode":1`)
		assert.Contains(t, answer, "Test")
	}
	assert.NoFileExists(t, f.Path("motd-w1"))
}
