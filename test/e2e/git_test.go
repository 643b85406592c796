package e2e

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/test/harness"
)

// marker is a state that writes a word, the environment and a pillar value to a file of each node.
func marker(word string) string {
	return `
-- salt/app.sls --
include: [formula]
mark:
  file.managed:
    - name: {{ pillar.dir }}/{{ grains.id }}.txt
    - contents: ` + word + ` {{ saltenv }} {{ pillar.tier }}
    - saltenv: {{ saltenv }}
`
}

func TestTreesComeFromGit(t *testing.T) {
	t.Parallel()
	server, dir := harness.NewGitServer(t), t.TempDir()
	server.Commit("pillar", "main", "-- top.sls --\nbase: {'*': [site]}\n-- site.sls --\n{dir: "+dir+", tier: live}")
	server.Commit("pillar", "staging", "-- site.sls --\n{dir: "+dir+", tier: trial}")
	server.Commit("formula", "main", "-- formula.sls --\nformula: test.nop")
	first := server.Commit("ops", "main", marker("one")+`
-- salt/top.sls --
base: {'*': [app]}
-- salt/orch/deploy.sls --
app:
  salt.state: [tgt: w1, sls: app, saltenv: {{ saltenv }}]
`)
	staging := server.Commit("ops", "staging", marker("next"))
	f := harness.Prepare(t, "", "--states", server.HTTPS("ops")+"#main:salt", "--states", server.SSH("formula"), "--pillar", "git+file://"+server.Path("pillar"),
		"--log-level", "debug", "--git-timeout", "90s")
	f.SetMasterEnvironment(server.Environment())
	f.StartMaster()
	f.Join("web", "w1", "w2")
	marked := func(node string) string {
		return strings.TrimSpace(harness.Tool(t, nil, "", "cat", dir+"/"+node+".txt"))
	}

	t.Run("each node has its usual environment, and the job records the commits", func(t *testing.T) {
		f.Ctl("nodes", "set", "w2", "--env", "staging").Exits(0)
		job := f.JSON("apply", "*").Exits(0).Job()
		assert.Equal(t, []string{"one base live", "next staging trial"}, []string{marked("w1"), marked("w2")})
		shown := f.Ctl("jobs", "show", job.Job).Exits(0).Stdout
		assert.Contains(t, shown, "#main "+first)
		assert.Contains(t, shown, "#staging "+staging)
		called := harness.Start(t, "orch-minion", "call", "--data-dir", f.Path("nodes/w2/data"), "pillar.get", "tier", "pillarenv=base").Wait()
		assert.Contains(t, called.Stdout+called.Stderr, "pillarenv can only be staging")
	})
	t.Run("a review keeps its environments and commits", func(t *testing.T) {
		server.Commit("ops", "main", marker("two"))
		server.Commit("ops", "staging", marker("later"))
		review := f.JSON("apply", "*", "--test").Exits(0).Job().Job
		server.Commit("ops", "main", marker("three"))
		f.Ctl("apply", "--reviewed", review).Exits(0)
		assert.Equal(t, []string{"two base live", "later staging trial"}, []string{marked("w1"), marked("w2")})
	})
	t.Run("a job or a run may name another", func(t *testing.T) {
		f.Ctl("exec", "w1", "state.apply", "saltenv=staging", "pillarenv=base").Exits(0)
		assert.Equal(t, "later staging live", marked("w1"))
		assert.Contains(t, f.Ctl("run", "deploy", "--env", "staging").Exits(0).Stdout, "Environment: staging")
		assert.Equal(t, "later staging trial", marked("w1"))
		assert.Contains(t, f.Ctl("apply", "w1", "--env", "stagign").Exits(2).Stderr, `did you mean "staging"?`)
		f.Ctl("apply", "w1", "--env", "").Exits(2)
		f.Ctl("exec", "w1", "state.apply", "saltenv=--upload-pack=x").Exits(2)
	})
	t.Run("a rule names its environments", func(t *testing.T) {
		ops := addOperator(t, f, "ops", "--target", "*", "--state", "app", "--plan", "deploy")
		dev := addOperator(t, f, "dev", "--target", "w1", "--state", "app", "--plan", "deploy", "--env", "stag*")
		assert.Contains(t, ops.ctl("apply", "w1", "app", "--env", "staging").Exits(2).Stderr, "apply app in the environment staging on w1")
		ops.ctl("apply", "w2", "app", "--pillar-env", "base").Exits(2)
		dev.ctl("apply", "w1", "app").Exits(2)
		dev.ctl("apply", "w1", "app", "--env", "staging", "--pillar-env", "base").Exits(2)
		dev.ctl("apply", "w1", "app", "--env", "staging").Exits(0)
		assert.Contains(t, dev.ctl("run", "deploy", "--env", "staging", "--limit", "w1").Exits(2).Stderr, "can reach any node")
		branch := f.JSON("run", "deploy", "--env", "staging", "--limit", "w1", "--test").Exits(0).Run().Run
		dev.isRefused("could not have made", "reviews", "approve", branch)
		dev.isRefused("direct run", "runs", "resume", branch)
		usual := f.JSON("apply", "w1", "--test").Exits(0).Job().Job
		f.Ctl("nodes", "set", "w1", "--env", "staging").Exits(0)
		assert.Contains(t, f.Ctl("apply", "--reviewed", usual).Exits(2).Stderr, "w1 has been given another environment")
		f.Ctl("nodes", "set", "w2", "--env", "base").Exits(0)
		assert.Contains(t, ops.ctl("run", "deploy").Exits(2).Stderr, "w1 is in the environment staging")
		f.Ctl("nodes", "set", "w1", "--env", "base").Exits(0)
	})
	t.Run("schedules come from the same tree", func(t *testing.T) {
		server.Commit("ops", "main", "-- salt/_events/s.yaml --\nschedule: {nightly: {function: test.ping, tgt: '*', days: 1}}")
		f.Ctl("exec", "w1", "pillar.items").Exits(0)
		assert.Contains(t, f.Ctl("schedules").Exits(0).Stdout, "nightly")
	})
	t.Run("the grains of a branch do not outlast its job", func(t *testing.T) {
		server.Commit("ops", "trial", `
-- salt/_grains/zone.py --
def zone(): return {"zone": "trial"}
-- salt/zone.sls --
in-{{ grains.zone }}: test.succeed_with_changes
`)
		assert.Contains(t, f.Ctl("apply", "w2", "zone", "--env", "trial", "--test").Exits(0).Stdout, "in-trial")
		harness.Await(t, "the usual grains", func() bool { return f.Nodes()["w2"].Grains["zone"] == nil })
	})
	t.Run("a slow remote is waited for", func(t *testing.T) {
		server.Lags.Store(true)
		defer server.Lags.Store(false)
		server.Commit("ops", "main", "-- salt/_modules/cmd.py --\ndef which(name): return 'pushed'")
		assert.Equal(t, "pushed", f.JSON("exec", "w1", "cmd.which", "sh").Exits(0).Job().Nodes["w1"].Return)
	})
	t.Run("a remote that fails refuses the jobs that need it", func(t *testing.T) {
		server.Fails.Store(true)
		refused := f.Ctl("apply", "w1").Exits(2).Stderr + f.Ctl("run", "deploy").Exits(2).Stderr
		assert.Contains(t, refused, "--stale")
		for _, call := range [][]string{{"cmd.which", "sh"}, {"cmd.run", "echo {{ pillar.tier }}", "template=jinja"}, {"event.send", "x", "with_pillar=True"}} {
			assert.Contains(t, f.Ctl(append([]string{"exec", "w1"}, call...)...).Exits(2).Stderr, "--stale", call)
		}
		stale := f.Ctl("apply", "w1", "--stale").Exits(0).Stdout
		assert.Contains(t, stale, "(stale: ")
		assert.Equal(t, "three base live", marked("w1"))
		assert.NotContains(t, refused+stale+f.JSON("jobs", "list").Stdout+f.Master.Stderr(), "s3cr3t")
	})
	t.Run("a remote that hangs holds up no other job", func(t *testing.T) {
		server.Hangs.Store(true)
		waiting := f.StartCtl("apply", "w1")
		waiting.AwaitOutput("waiting for a git remote")
		assert.Equal(t, "hello", f.JSON("exec", "w1", "cmd.run", "echo hello").Exits(0).Job().Nodes["w1"].Return)
		assert.True(t, waiting.Running())
		f.Master.Stop()
	})
}

func TestARemoteThatHangsRefusesAJobInTime(t *testing.T) {
	t.Parallel()
	server := harness.NewGitServer(t)
	server.Hangs.Store(true)
	f := harness.Prepare(t, "", "--states", server.HTTPS("ops"), "--git-timeout", "300ms")
	f.SetMasterEnvironment(server.Environment())
	f.StartMaster()
	f.Join("web", "w1")
	assert.Regexp(t, "never been fetched: it did not answer.* within 300ms", f.Ctl("apply", "w1", "--stale").Exits(2).Stderr)
	f.Ctl("exec", "w1", "cmd.run", "true").Exits(0)
}

func TestAMasterStartsOnTheSettingsOfASaltMaster(t *testing.T) {
	t.Parallel()
	f := harness.Prepare(t, `
-- etc/salt/master --
file_roots: {base: [@DIR@/states], dev: [@DIR@/dev]}
nodegroups: {pair: [w1, w2]}
ext_pillar:
  - cmd_json: 'echo ''{"rack": "rack-of-%s"}'''
-- etc/salt/master.d/reactor.conf --
reactor:
  - salt/minion/*/start: [@DIR@/reactor/start.sls]
-- reactor/start.sls --
greet:
  local.state.apply: [tgt: {{ data.id }}, arg: [rack], kwarg: {saltenv: dev}]
-- dev/rack.sls --
@DIR@/rack:
  file.managed: [contents: {{ saltenv }} {{ pillar.rack }}]
-- etc/orch/master.yaml --
# the package's
`)
	told := harness.Start(t, "orch-master", "import-salt", f.Path("etc/salt"), "--config", f.Path("etc/orch/master.yaml")).Wait().Exits(0).Stdout
	assert.Contains(t, told, "dev has no top.sls")
	assert.Equal(t, "# the package's\n", f.Read("etc/orch/master.yaml"))
	f.Master = harness.Start(t, "orch-master", "--config", f.Path("etc/orch/master.yaml.from-salt"), "--data-dir", f.Path("master"), "--listen", f.Address)
	f.Master.AwaitOutput("master is ready")
	f.Address = regexp.MustCompile(`listen=(\S+)`).FindStringSubmatch(f.Master.Stderr())[1]
	f.Join("web", "w1")
	harness.Await(t, "the reaction", func() bool { return f.Read("rack") == "dev rack-of-w1\n" })
	assert.Contains(t, f.Ctl("nodes", "N@pair").Exits(0).Stdout, "w1")
	assert.Contains(t, f.Ctl("apply", "w1", "--env", "dev").Exits(1).Stdout, "the environment dev has no top.sls")
}
