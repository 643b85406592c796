package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

// Each event of the state burst adds its node and its number to the file reacted.
const countingReactor = `
-- states/burst.sls --
{% for n in range(pillar.count) %}{% do salt['event.send']('count', {'n': n}) %}{% endfor %}
sent: test.nop
-- states/reactor/count.sls --
count:
  local.cmd.run:
    - tgt: {{ data['id'] }}
    - arg:
      - echo {{ data['id'] }}-{{ data['data']['n'] }} >> @DIR@/reacted
`

func countAt(rate string) string {
	return "-- states/_events/reactor.yaml --\nreactor:\n  - count: {sls: salt://reactor/count.sls, rate: " + rate + "}\n"
}

// assertCountedOnce sends one more event, whose reaction comes after any repeat of the others.
func assertCountedOnce(t *testing.T, f *harness.Fleet, count int) {
	t.Helper()
	f.Ctl("exec", "w1", "event.send", "count", fmt.Sprint("n=", count)).Exits(0)
	var want []string
	for n := range count + 1 {
		want = append(want, fmt.Sprint("w1-", n))
	}
	var got []string
	harness.Await(t, "the reactions", func() bool {
		got = slices.DeleteFunc(strings.Fields(f.Read("reacted")), func(line string) bool { return !strings.HasPrefix(line, "w1-") })
		return len(got) >= len(want)
	})
	assert.ElementsMatch(t, want, got)
	assert.Len(t, reactionsOn(t, f, "w1"), len(want))
}

func reactionsOn(t *testing.T, f *harness.Fleet, node string) []storedEvent {
	t.Helper()
	return slices.DeleteFunc(storedEvents(t, f, "salt/job/*/new"), func(event storedEvent) bool {
		return !strings.HasPrefix(event.Data["user"].(string), "reactor ") || event.Data["tgt"] != "L@"+node
	})
}

func TestAStormIsHeldForItsNodeAloneAndOutlastsARestart(t *testing.T) {
	f := patientFleet(t, countingReactor+countAt("3/24h"), "w1", "w2")
	f.Ctl("apply", "w1", "burst", "--pillar", "count=10").Exits(0)
	f.Ctl("apply", "w2", "burst", "--pillar", "count=1").Exits(0)
	awaitLines(t, f, "reacted", 4)
	passCheckpoint(f, "w2")
	assert.Len(t, reactionsOn(t, f, "w1"), 3)
	f.Master.Kill()
	// A typo in the rule loses none of them.
	f.Write(countAt("100/1sec"))
	f.StartMaster()
	f.Ctl("schedules").Exits(1)
	f.Write(countAt("100/1s"))
	assertCountedOnce(t, f, 10)
}

func TestEachEventHasOneReactionWhereverTheMasterDies(t *testing.T) {
	f := patientFleet(t, countingReactor+countAt("1000/1s"), "w1")
	burst := f.StartCtl("--reconnect-timeout", "2m", "apply", "w1", "burst", "--pillar", "count=40")
	for _, count := range []int{5, 25} {
		awaitEvents(t, f, "count", count)
		f.Master.Kill()
		f.StartMaster()
	}
	burst.Wait().Exits(0)
	assertCountedOnce(t, f, 40)
}

func TestALoopIsHeldAndAFloodIsDroppedWithAWord(t *testing.T) {
	f := patientFleet(t, countingReactor+countAt("1/24h")+`
-- states/_events/loop.yaml --
reactor:
  - again: {sls: salt://reactor/again.sls, rate: 2/24h}
-- states/reactor/again.sls --
again: {local.event.send: [tgt: {{ data.id }}, arg: [again]]}
-- states/large.sls --
{% for n in range(80) %}{% do salt['event.send']('count', {'n': n, 'more': 'x' * 16000}) %}{% endfor %}
sent: test.nop
`, "w1", "w2")
	f.Ctl("exec", "w2", "event.send", "again").Exits(0)
	awaitEvents(t, f, "again", 3)
	f.Ctl("apply", "w1", "large").Exits(0)
	assert.Equal(t, "w1", awaitEvents(t, f, "orch/reactor/dropped", 1)[0].Data["node"])
	assert.Len(t, storedEvents(t, f, "count"), 80)
	assert.Len(t, reactionsOn(t, f, "w2"), 2)
}

func TestSaltsReactionsRunBesideBrokenEntries(t *testing.T) {
	t.Parallel()
	f := harness.New(t, `
-- states/_events/reactor.conf --
reactor:
  - 'salt/auth':
    - salt://reactor/accept.sls
  - 'broken':
    - salt://reactor/missing.sls
  - 'salt/minion/*/start':
    - salt://reactor/start.sls
  - 'salt/job/*/ret/*':
    - salt://reactor/returned.sls
  - 'deploy/*':
    - salt://reactor/deploy.sls
  - 'guarded':
      sls: salt://reactor/start.sls
      operator: viewer
-- states/reactor/accept.sls --
{% if data['act'] == 'pend' and data['id'].startswith('web') %}
accept:
  wheel.key.accept:
    - match: {{ data['id'] }}
{% endif %}
-- states/reactor/start.sls --
highstate:
  local.state.apply:
    - tgt: {{ data['id'] }}
-- states/reactor/returned.sls --
{% if data['fun'] == 'test.echo' and data['retcode'] == 0 %}
note:
  local.file.write:
    - tgt: {{ data['id'] }}
    - arg: [@DIR@/returned, '{{ data['fun_args'][0] }} {{ data['return'] }}']
{% endif %}
-- states/reactor/deploy.sls --
deploy:
  runner.state.orchestrate:
    - args:
      - mods: orch.deploy
      - pillar:
          event: {{ data['data'] | json }}
restart:
  local.test.ping:
    - tgt: {{ data['data']['host'] }}
-- states/orch/deploy.sls --
write:
  salt.function:
    - name: file.write
    - tgt: '*'
    - arg: [@DIR@/deployed, {{ pillar.event.note | json }}]
-- states/top.sls --
base: {'*': [app]}
-- states/app.sls --
@DIR@/started: {file.managed: [contents: {{ grains.id }}]}
-- nodes/web1/conf/grains --
roles: [master]
`, "--reach-timeout", "2m")
	fault := "_events/reactor.conf:4: salt://reactor/missing.sls is not in the state tree"
	assert.Contains(t, f.Master.Stderr(), fault)
	assert.Contains(t, f.Ctl("schedules").Exits(1).Stderr, fault)
	assert.Contains(t, f.Ctl("lint", f.Path("states")).Exits(1).Stdout, "errors: 1,")

	f.Minion("web1").Start()
	awaitLines(t, f, "started", 1)
	assert.Empty(t, f.Nodes()["web1"].Roles, "nobody has looked at what it claims")
	f.Ctl("exec", "web1", "test.echo", "hello").Exits(0)
	awaitLines(t, f, "returned", 1)
	assert.Equal(t, "hello hello\n", f.Read("returned"))

	f.Ctl("exec", "web1", "event.send", "deploy/shop", `{host: '*', note: "{{ 7*7 }}: [x"}`).Exits(0)
	awaitLines(t, f, "deployed", 1)
	assert.Equal(t, "{{ 7*7 }}: [x\n", f.Read("deployed"))
	assert.Contains(t, awaitEvents(t, f, "orch/reactor/failed", 1)[0].Data["error"], `reactor/deploy.sls:9: "*" was printed`)

	addOperator(t, f, "viewer", "--read-only")
	f.Ctl("exec", "web1", "event.send", "guarded").Exits(0)
	assert.Contains(t, awaitEvents(t, f, "orch/reactor/failed", 2)[1].Data["error"], "viewer is not allowed to apply highstate")
	audited := auditLog(f, "--operator", "reactor reactor/start.sls")
	require.Len(t, audited, 1)
	assert.Equal(t, "state.apply on L@web1", audited[0].Request)
}
