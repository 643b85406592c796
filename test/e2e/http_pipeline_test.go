package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

const pipelineTree = `
-- states/fails.sls --
would: test.succeed_with_changes
{% if grains.id == 'w2' %}
fails: test.fail_without_changes
{% endif %}
-- states/broken.sls --
a: {{ nothing.there }}
-- states/late.sls --
late:
  cmd.run:
    - name: test {{ grains.id }} = w1 || { until test -e @DIR@/go; do sleep 0.05; done; exit 1; }
-- states/orch/deploy.sls --
deploy:
  salt.state:
    - tgt: web
    - sls: {{ pillar.sls }}
-- states/_events/reactor.yaml --
reactor:
  - 'salt/netapi/hook/deploy/*': [salt://reactor/deploy.sls]
-- states/reactor/deploy.sls --
deploy:
  local.file.write:
    - tgt: w1
    - arg: ['@DIR@/hooked', {{ data.post.version }}]
`

func TestSaltAPIForPipelines(t *testing.T) {
	t.Parallel()
	f, web := httpFleet(t, pipelineTree)
	password := httpOperator(f, "jenkins", "--target", "web", "--function", "*", "--hook", "deploy/*")
	f.Ctl("operators", "allow", "jenkins", "--target", "*", "--plan", "deploy", "--overrides").Exits(0)
	careful := httpOperator(f, "careful", "--admin", "--needs-review")
	viewer := httpOperator(f, "viewer", "--read-only", "--target", "db")
	command := func(client, function, rest string) string {
		return fmt.Sprintf(`{"client": %q, "tgt": "w*", "tgt_type": "glob", "fun": %q, %s}`, client, function, rest)
	}
	// builds says of each way in which the plugin can apply an SLS whether the build passes.
	builds := func(j jenkins, sls, rest string) []bool {
		arguments := fmt.Sprintf(`"arg": %q%s`, sls, rest)
		return []bool{
			j.passes(command("local", "state.apply", arguments)),
			j.passes(command("local_batch", "state.apply", arguments+`, "batch": "1", "batch_wait": "0.01"`)),
			j.passes(command("local_subset", "state.apply", arguments+`, "sub": 2`)),
			j.passesPolling(j.start(command("local_async", "state.apply", arguments))),
		}
	}
	plan := func(sls string) string {
		return fmt.Sprintf(`{"client": "runner", "fun": "state.orchestrate", "mods": "orch.deploy", "pillar": {"sls": %q}}`, sls)
	}
	const asTest = `, "kwarg": {"test": "True"}`

	t.Run("a build passes only if the deployment does", func(t *testing.T) {
		j := logInAsJenkins(t, web, "jenkins", password)
		assert.NotContains(t, builds(j, "motd", asTest), false)
		assert.Empty(t, f.Read("motd-w1"))
		assert.NotContains(t, builds(j, "motd", `, "kwarg": {"test": "False"}`), false)
		assert.Contains(t, f.Ctl("jobs", "list", "--last", "1").Exits(0).Stdout, "motd test=False")
		assert.True(t, j.passes(plan("motd")))
		assert.False(t, j.passes(plan("fails")))
		for _, sls := range []string{"fails", "broken", "missing"} {
			assert.NotContains(t, builds(j, sls, ""), true, sls)
		}
		assert.NotContains(t, builds(j, "fails", asTest), true)
		assert.False(t, j.passes(command("local", "cmd.run", `"arg": "exit 3", "full_return": true`)))
		assert.False(t, j.passes(command("local", "state.aply", `"arg": "motd"`)))
		assert.Len(t, j.list(j.post("/", command("local", "state.apply", `"arg": "fails"`)), "return"), 1, "a failed state speaks for itself")
	})

	t.Run("a node that fails after another has returned fails the build", func(t *testing.T) {
		j := logInAsJenkins(t, web, "jenkins", password)
		job := j.start(`{"tgt": "w*", "fun": "state.apply", "arg": "late"}`)
		harness.Await(t, "the return of w1", func() bool { return strings.Contains(j.get("/jobs/"+job).Body, `"return":[{"w1":`) })
		results, nodes := j.poll(job)
		assert.Equal(t, []int{0, 2}, []int{results.Len(), nodes})
		f.WriteFile("go", "")
		assert.False(t, j.passesPolling(job))
		assert.Contains(t, j.get("/jobs").Is(200).Body, `"`+job+`":{"Function":"state.apply","Arguments":["late"]`)
		assert.NotContains(t, web.As(viewer).Get("/jobs/"+job).Is(200).Body, "late")
	})

	t.Run("a held node fails the build", func(t *testing.T) {
		j := logInAsJenkins(t, web, "jenkins", password)
		f.Ctl("nodes", "hold", "w2", "--reason", "an incident").Exits(0)
		assert.NotContains(t, builds(j, "motd", ""), true)
		assert.False(t, j.passes(plan("motd")))
		assert.True(t, j.passes(command("local", "state.apply", `"arg": "motd"`+asTest)))
		assert.Contains(t, j.post("/", command("local", "cmd.run", `"arg": "exit 0"`)).Body, `"w2":false},{"Error":{"result":false,`)
		f.Ctl("nodes", "release", "w2").Exits(0)
	})

	t.Run("the routes keep to the rules", func(t *testing.T) {
		for _, path := range []string{"/minions", "/minions/w1", "/jobs", "/jobs/X", "/events", "/events?token=x"} {
			web.As("").Get(path).Is(401)
		}
		for _, path := range []string{"/minions", "/hook", "/hook/deploy/shop", "/logout"} {
			web.As("").Post(path, "{}").Is(401)
		}
		change := fmt.Sprintf(`{"tgt": "*", "fun": "file.write", "arg": [%q, "x"]}`, f.Path("changed"))
		for _, token := range []string{password, careful, viewer} {
			web.As(token).Post("/minions", change).Is(403)
			web.As(token).Post("/hook/other", "{}").Is(403)
		}
		assert.Contains(t, web.As(careful).Post("/hook/deploy/shop", `{"version": 1}`).Is(403).Text("error"), "needs a review")
		web.As(careful).Post("/minions", `{"tgt": "w1", "fun": "state.apply", "arg": "motd"`+asTest+`}`).Is(202)
		assert.NoFileExists(t, f.Path("changed"))
		grains := web.As(viewer).Get("/minions").Is(200).Body
		assert.Contains(t, grains, `"id":"db1"`)
		assert.NotContains(t, grains, `"w1"`)
		assert.NotContains(t, web.Get("/minions/w*").Is(200).Body, `"db1"`)
	})

	t.Run("a hook is an event for the reactor", func(t *testing.T) {
		j := logInAsJenkins(t, web, "jenkins", password)
		whole, bare := web.As("").Follow("/events?token="+web.Token), web.As(viewer).Follow("/events")
		hookIn := func(stream *harness.Stream) string {
			for {
				_, data := stream.Next()
				if require.NotEmpty(t, data); strings.HasPrefix(data, `{"tag":"salt/netapi/hook/deploy/shop","data":{`) {
					return data
				}
			}
		}
		assert.JSONEq(t, `{"success": true}`, j.post("/hook/deploy/shop", `{"version": "v7"}`).Is(200).Body)
		event := hookIn(whole)
		assert.Contains(t, event, `"post":{"version":"v7"}`)
		assert.Contains(t, event, `"user":"jenkins","_stamp":"`)
		assert.NotContains(t, event, "orch-http.")
		assert.NotContains(t, hookIn(bare), "v7")
		harness.Await(t, "the reaction", func() bool { return f.Read("hooked") == "v7\n" })
		assert.Contains(t, f.Ctl("audit", "--operator", "jenkins", "--last", "1").Exits(0).Stdout, "deploy/shop")
	})

	t.Run("a node that is away fails the build", func(t *testing.T) {
		f.Minions["w2"].Stop()
		f.AwaitConnected(false, "w2")
		assert.NotContains(t, builds(logInAsJenkins(t, web, "jenkins", password), "motd", ""), true)
		assert.JSONEq(t, `{"return": [{"w2": false}]}`, web.Get("/minions/w2").Is(200).Body)
	})

	t.Run("a token that has logged out stays dead", func(t *testing.T) {
		ended, other := logInAsJenkins(t, web, "jenkins", password), logInAsJenkins(t, web, "jenkins", password)
		renewed := logInAsJenkins(t, web, "jenkins", strings.TrimPrefix(ended.session, "X-Auth-Token: "))
		orphan := logInAsJenkins(t, web, "careful", careful)
		stream := ended.web.Follow("/events", ended.session)
		ended.post("/logout", "").Is(200)
		web.As(careful).Post("/logout", "").Is(200)
		other.post("/hook/deploy/after", `{"version": "v8"}`).Is(200)
		for _, data := stream.Next(); !strings.Contains(data, "logged out"); _, data = stream.Next() {
			require.NotEmpty(t, data)
			require.NotContains(t, data, "deploy/after")
		}

		f.Master.Kill()
		f.StartMaster()
		web := f.Web().As("")
		for _, dead := range []string{ended.session, renewed.session, orphan.session, "X-Auth-Token: " + careful} {
			assert.Contains(t, web.Get("/jobs", dead).Is(401).Text("error"), "logged out")
		}
		web.As(careful).Get("/api/v1/nodes").Is(401)
		web.Get("/jobs", other.session).Is(200)
		logInAsJenkins(t, web, "jenkins", password)
	})
}
