package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

// operator runs orchctl with a context of its own.
type operator struct {
	t    *testing.T
	file string
}

func addOperator(t *testing.T, f *harness.Fleet, name string, flags ...string) operator {
	t.Helper()
	file := t.TempDir() + "/context.yaml"
	f.Ctl(append([]string{"operators", "add", name, "--file", file}, flags...)...).Exits(0)
	return operator{t, file}
}

func (o operator) start(args ...string) *harness.Process {
	return harness.Start(o.t, "orchctl", append([]string{"--context", o.file}, args...)...)
}

func (o operator) ctl(args ...string) harness.Result { return o.start(args...).Wait() }

func (o operator) isRefused(why string, args ...string) {
	o.t.Helper()
	assert.Contains(o.t, o.ctl(args...).Exits(2).Stderr, why, args)
}

type auditEntry struct {
	Who, Call, Request, Started, Refusal string
	Nodes                                []string
}

func auditLog(f *harness.Fleet, flags ...string) (entries []auditEntry) {
	f.JSON(append([]string{"audit"}, flags...)...).Exits(0).Decode(&entries)
	return entries
}

// Every way in which a template can quote the pillar is taken here.
const treeThatQuotesPillar = `
-- pillar/top.sls --
base:
  '*': [data]
-- pillar/data.sls --
word: zebra-crossing
-- states/shop.sls --
{{ pillar.word }}:
  file.managed:
    - name: @DIR@/{{ grains.id }}.conf
    - contents: {{ pillar.word }}
    - fire_event: true
-- states/other.sls --
nothing: test.nop
-- states/orch/deploy.sls --
step-{{ pillar.word }}:
  salt.state:
    - tgt: web
    - sls: shop
echo:
  salt.function:
    - name: test.echo
    - tgt: web
    - arg: [{{ pillar.word }}]
-- states/orch/broken.sls --
fail:
  salt.function:
    - name: test.exception
    - tgt: web
    - arg: [{{ pillar.word }}]
`

func TestAReadOnlyOperatorSeesStatusesAndNoPillar(t *testing.T) {
	t.Parallel()
	const word = "zebra-crossing"
	f := harness.New(t, treeThatQuotesPillar)
	f.Join("web", "w1")
	reader := addOperator(t, f, "reader", "--read-only")
	events, allEvents := reader.start("-o", "json", "events"), f.StartCtl("-o", "json", "events")
	events.AwaitOutput("Listening")
	allEvents.AwaitOutput("Listening")

	looks := [][]string{
		{"runs", "show", f.JSON("run", "deploy", "--limit", "I@word:"+word).Exits(0).Run().Run},
		{"runs", "watch", f.JSON("run", "broken").Exits(1).Run().Run},
		{"jobs", "show", f.JSON("exec", "I@word:"+word, "pillar.items").Exits(0).Job().Job},
		{"jobs", "list"}, {"runs", "list"},
	}
	f.Ctl("exec", "w1", "event.send", "deployed/"+word, "{word: "+word+"}").Exits(0)
	for _, look := range looks {
		look = append([]string{"-o", "json"}, look...)
		whole, bare := f.Ctl(look...), reader.ctl(look...)
		assert.Contains(t, whole.Stdout, word, look)
		assert.Equal(t, whole.Status, bare.Status, look)
		assert.NotContains(t, bare.Stdout+bare.Stderr, word, look)
	}
	assert.Equal(t, "ok", reader.ctl(append([]string{"-o", "json"}, looks[2]...)...).Job().Nodes["w1"].Status)

	ping := reader.ctl("-o", "json", "exec", "web", "test.ping").Exits(0).Job()
	assert.Equal(t, true, ping.Nodes["w1"].Return)
	events.AwaitOutput(ping.Job + "/ret/w1")
	assert.NotContains(t, events.Stdout(), word)
	allEvents.AwaitOutput("deployed/" + word)

	for _, args := range [][]string{
		{"exec", "w1", "pillar.items"}, {"exec", "w1", "config.get", "word"}, {"exec", "w1", "file.read", f.Path("w1.conf")},
		{"exec", "w1", "grains.setval", "a", "b"}, {"apply", "w1", "shop", "--test"}, {"run", "deploy", "--test"}, {"migrations", "list"},
		{"nodes", "I@word:z*"}, {"nodes", "I@word:y*"}, {"exec", "J@word:z.*", "test.ping"}, {"run", "deploy", "--limit", "I@word:y*"},
		{"runs", "resume", looks[1][2]}, {"jobs", "kill", looks[2][2]}, {"token", "create"}, {"token", "list"}, {"keys", "delete", "w1"},
		{"nodes", "set", "w1", "--role", "master"}, {"audit"}, {"operators", "set", "reader", "--admin"},
		{"operators", "add", "friend", "--admin", "--file", f.Path("friend.yaml")},
	} {
		reader.isRefused("reader is not allowed to", args...)
	}
	assert.NoFileExists(t, f.Path("friend.yaml"))
	assert.Equal(t, "reader: read-only on *\n", reader.ctl("operators", "list").Exits(0).Stdout)
}

func TestRulesLimitTargetsFunctionsStatesAndPlans(t *testing.T) {
	t.Parallel()
	f := harness.New(t, treeThatQuotesPillar)
	f.Join("web", "w1")
	f.Join("db", "db1")
	ann := addOperator(t, f, "ann", "--target", "web", "--function", "test.echo", "--state", "shop", "--plan", "deploy")

	echo := ann.ctl("-o", "json", "exec", "web", "test.echo", "hello").Exits(0).Job()
	assert.Equal(t, "hello", echo.Nodes["w1"].Return)
	assert.Contains(t, ann.ctl("apply", "w1", "shop").Exits(0).Stdout, "zebra-crossing")
	assert.Contains(t, ann.ctl("run", "deploy", "--limit", "web").Exits(0).Stdout, "step-zebra-crossing")
	assert.NotContains(t, ann.ctl("nodes").Exits(0).Stdout+ann.ctl("keys", "list").Exits(0).Stdout, "db1")

	ann.isRefused("apply shop on db1", "apply", "*", "shop")
	assert.NoFileExists(t, f.Path("db1.conf"))
	ann.isRefused("run cmd.run", "exec", "w1", "cmd.run", "id")
	ann.isRefused("apply other", "apply", "w1", "other")
	ann.isRefused("apply highstate", "apply", "w1")
	ann.isRefused("with --pillar", "apply", "w1", "shop", "--pillar", "word=x")
	ann.isRefused("with --pillar", "run", "deploy", "--limit", "web", "--pillar", "word=x")
	ann.isRefused("run the plan deploy on db1", "run", "deploy")
	ann.isRefused("run the plan broken", "run", "broken", "--limit", "web")

	f.Ctl("operators", "allow", "ann", "--target", "db", "--state", "other").Exits(0)
	ann.ctl("apply", "db", "other").Exits(0)
	ann.isRefused("apply other on w1", "apply", "w1", "other")

	f.Ctl("operators", "set", "ann", "--read-only").Exits(0)
	f.Master.Stop()
	f.StartMaster()
	ann.isRefused("not allowed", "exec", "web", "test.echo", "hello")
	assert.NotContains(t, ann.ctl("jobs", "show", echo.Job).Exits(0).Stdout, "hello")
}

func TestAnOperatorThatMakesNoSenseIsRefusedAndLeavesNoFile(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "", "--node-groups", "rich=I@money:*")
	ann := addOperator(t, f, "ann", "--admin")
	info, err := os.Stat(ann.file)
	require.NoError(t, err)
	assert.EqualValues(t, 0o600, info.Mode().Perm())
	for why, flags := range map[string][]string{
		`on the grain "datacenter"`: {"bob", "--target", "G@datacenter:x", "--function", "*"},
		"cannot match on pillar":    {"bob", "--target", "N@rich", "--read-only"},
		`did you mean "master"`:     {"bob", "--target", "not mastr", "--function", "*"},
		"give --admin":              {"bob"},
		"with --target":             {"bob", "--function", "*"},
		"takes no rule":             {"bob", "--admin", "--target", "pool"},
		"operator ann already":      {"ann", "--admin"},
		"operator admin already":    {"admin", "--admin"},
		"named like a role":         {"node w1", "--admin"},
		"file exists":               {"bob", "--admin", "--file", ann.file},
	} {
		ann.isRefused(why, slices.Concat([]string{"operators", "add", "--file", f.Path("new.yaml")}, flags)...)
		assert.NoFileExists(t, f.Path("new.yaml"))
	}
	ann.isRefused("cannot be changed", "operators", "revoke", "admin")
	ann.isRefused("revoke itself", "operators", "revoke", "ann")
}

func TestRevokingTakesEffectAtOnceAndForGood(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	ann := addOperator(t, f, "ann", "--admin")
	listener := ann.start("events")
	listener.AwaitOutput("Listening")
	f.Ctl("operators", "revoke", "ann").Exits(0)
	assert.Contains(t, listener.Wait().Exits(2).Stderr, "revoked")

	addOperator(t, f, "ann", "--read-only").ctl("nodes").Exits(0)
	f.Master.Kill()
	f.StartMaster()
	ann.isRefused("revoked", "nodes")
	assert.Equal(t, "the key of ann is revoked", auditLog(f, "--refused", "--last", "1")[0].Refusal)
	assert.Regexp(t, `stranger U\w{7}… +connect`, f.Ctl("audit").Exits(0).Stdout)
}

func TestTheAuditLogHoldsWhoAskedForWhatAndEveryRefusal(t *testing.T) {
	t.Parallel()
	f := harness.New(t, treeThatQuotesPillar)
	f.Join("web", "w1", "w2")
	ann := addOperator(t, f, "ann", "--target", "w1", "--function", "test.echo", "--plan", "deploy")
	job := ann.ctl("-o", "json", "exec", "w1", "test.echo", "!secret hunter2").Exits(0).Job().Job
	ann.ctl("exec", "web", "test.echo", "x").Exits(2)
	ann.ctl("token", "list").Exits(2)
	ann.ctl("nodes").Exits(0)
	run := ann.ctl("-o", "json", "run", "deploy", "--limit", "w1").Exits(0).Run().Run
	token := f.Token()
	f.Ctl("token", "delete", token).Exits(0)
	f.Master.Kill()
	told := f.Master.Stderr()
	f.StartMaster()

	assert.Equal(t, []auditEntry{
		{Who: "ann", Call: "jobs.start", Request: "test.echo ********** on w1", Nodes: []string{"w1"}, Started: job},
		{Who: "ann", Call: "jobs.start", Request: "test.echo x on web", Nodes: []string{"w1", "w2"},
			Refusal: "ann is not allowed to run test.echo on w2; `orchctl operators list` shows its rules"},
		{Who: "ann", Call: "token.list", Nodes: []string{}, Refusal: "ann is not allowed to call token.list, which is for administrators"},
		{Who: "ann", Call: "runs.start", Request: "deploy limit=w1", Nodes: []string{"w1"}, Started: run},
	}, auditLog(f, "--operator", "ann"))
	assert.Len(t, auditLog(f, "--node", "w2"), 1)
	assert.Equal(t, "ann: functions test.echo plans deploy on w1", auditLog(f, "--operator", "admin")[1].Request)
	assert.Contains(t, told, "call=token.delete")
	for _, secret := range []string{"hunter2", token[strings.LastIndex(token, ".")+1:]} {
		assert.NotContains(t, f.JSON("audit").Stdout+told, secret)
	}
}
