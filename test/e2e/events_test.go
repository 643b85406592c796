package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/proto"
	"orch/test/harness"
)

type storedEvent struct {
	Tag      string
	Sequence int
	Data     map[string]any
}

func decodeEvents(t *testing.T, lines string) (events []storedEvent) {
	t.Helper()
	for line := range strings.Lines(lines) {
		events = append(events, storedEvent{})
		require.NoError(t, json.Unmarshal([]byte(line), &events[len(events)-1]), line)
	}
	return events
}

func storedEvents(t *testing.T, f *harness.Fleet, args ...string) []storedEvent {
	t.Helper()
	return decodeEvents(t, f.JSON(append([]string{"events", "--no-follow"}, args...)...).Exits(0).Stdout)
}

// awaitEvents returns the first events that match, past or to come.
func awaitEvents(t *testing.T, f *harness.Fleet, glob string, count int) []storedEvent {
	t.Helper()
	return decodeEvents(t, f.JSON("events", glob, "--after", "0", "--count", fmt.Sprint(count)).Exits(0).Stdout)
}

// patientFleet never gives up on a node, for jobs that the master starts just as it comes back.
func patientFleet(t *testing.T, tree string, ids ...string) *harness.Fleet {
	t.Helper()
	t.Parallel()
	f := harness.New(t, tree, "--reach-timeout", "2m")
	f.Join("pool", ids...)
	return f
}

func TestEventsAreReplayedAndAFollowerMissesNoneAcrossARestart(t *testing.T) {
	f := patientFleet(t, "", "w1")
	follower := f.StartCtl("-o", "json", "events", "--since", "1d")
	follower.AwaitOutput("salt/minion/w1/start")
	job := f.JSON("exec", "w1", "test.ping").Exits(0).Job().Job
	follower.Freeze()
	f.Ctl("exec", "w1", "event.send", "before").Exits(0)
	passCheckpoint(f, "w1")
	f.Master.Kill()
	f.StartMaster()
	time.Sleep(2 * time.Millisecond)
	since := time.Now().Format(time.RFC3339Nano)
	f.Ctl("exec", "w1", "event.send", "after").Exits(0)
	follower.Signal(syscall.SIGCONT)

	stored := f.JSON("events", "--no-follow").Exits(0).Stdout
	follower.AwaitOutput(stored)
	assert.NotContains(t, follower.Stderr(), "missing")
	var tags []string
	for i, event := range decodeEvents(t, stored) {
		require.Equal(t, i+1, event.Sequence)
		tags = append(tags, event.Tag)
	}
	assert.Subset(t, tags, []string{"salt/key", "salt/presence/change", "salt/job/" + job + "/new", "salt/job/" + job + "/ret/w1", "before", "after"})
	assert.Len(t, storedEvents(t, f, "[ab]*", "--since", "1h"), 2)
	assert.Len(t, storedEvents(t, f, "[ab]*", "--since", since), 1)
	assert.Contains(t, f.Ctl("events", "--since", "teatime").Exits(2).Stderr, "such as 90m")
}

func TestANodeSpeaksAndCallsOnlyForItself(t *testing.T) {
	t.Parallel()
	f, evil := compromised(t, value.NewDict("id", "w1", "roles", value.NewList("master")))
	data, err := wire.Marshal(value.NewDict("id", "w1"))
	require.NoError(t, err)
	assert.Contains(t, evil.call(wire.EventSend, &proto.EventRequest{Tag: "salt/beacon/w1/service/x", Data: data}, &proto.Empty{}), "the master's")
	for range 2 {
		assert.Empty(t, evil.call(wire.EventSend, &proto.EventRequest{Tag: "salt/beacon/evil/service/x", Data: data, Key: 1}, &proto.Empty{}))
	}
	sent := storedEvents(t, f, "salt/beacon/*")
	require.Len(t, sent, 1)
	assert.Equal(t, "evil", sent[0].Data["id"])
	assert.Empty(t, addOperator(t, f, "viewer", "--read-only").ctl("events", "salt/beacon/*", "--no-follow").Exits(0).Stdout)

	job := f.JSON("exec", "w1", "pillar.items").Exits(0).Job().Job
	var answer proto.CallResponse
	require.Empty(t, evil.call(wire.OwnCall, &proto.CallRequest{Function: "pillar.items", Context: &proto.ContextRequest{Job: job}}, &answer))
	assert.Contains(t, string(answer.Context.Pillar), "for-evil")
	assert.NotContains(t, string(answer.Context.Pillar), "for-w1-only")
	assert.Len(t, storedEvents(t, f, "salt/job/*/new"), 1)
}

func TestBeaconsAreDeployedByAStateAndFeedTheReactor(t *testing.T) {
	f := patientFleet(t, `
-- states/beacons.sls --
@DIR@/nodes/w1/conf/beacons.yaml:
  file.serialize:
    - dataset:
        beacons:
          inotify: [files: {@DIR@/app.conf: {mask: [close_write]}}, disable_during_state_run: true]
          diskusage: [@DIR@: 0%]
          reboot_required: [interval: 0.1]
          typo: []
-- states/app.sls --
@DIR@/app.conf:
  file.managed: [contents: right]
-- states/_events/reactor.conf --
reactor:
  - salt/beacon/*/inotify/@DIR@/app.conf:
    - salt://reactor/revert.sls
-- states/reactor/revert.sls --
revert:
  local.state.apply:
    - tgt: {{ data['data']['id'] }}
    - arg: [app]
-- nodes/w1/conf/grains --
reboot_required: false
`, "w1")
	f.Ctl("apply", "w1", "beacons").Exits(0)
	f.Minions["w1"].AwaitOutput("the beacon typo")
	assert.Equal(t, f.Dir, awaitEvents(t, f, "salt/beacon/w1/diskusage/", 1)[0].Data["mount"])
	f.Ctl("apply", "w1", "app").Exits(0)

	f.Master.Kill()
	f.WriteFile("app.conf", "wrong")
	f.StartMaster()
	harness.Await(t, "the file to be put back", func() bool { return f.Read("app.conf") == "right\n" })
	f.WriteFile("nodes/w1/conf/grains", "reboot_required: true\n")
	assert.Equal(t, map[string]any{"id": "w1", "reboot_required": true}, awaitEvents(t, f, "salt/beacon/w1/reboot_required/", 1)[0].Data)
	assert.Len(t, storedEvents(t, f, "salt/beacon/w1/inotify/*"), 1, "the states' own changes are none")
}

func TestCallUsesTheMastersTreeAndPillar(t *testing.T) {
	f := patientFleet(t, `
-- pillar/top.sls --
base: {pool: [data]}
-- pillar/data.sls --
word: zebra
password: !secret hunter2
-- states/top.sls --
base: {pool: [app]}
-- states/app.sls --
@DIR@/out:
  file.managed: [contents: '{{ pillar.word }} {{ grains.roles[0] }}']
`, "w1")
	words := []string{"call", "--data-dir", f.Path("nodes/w1/data")}
	call := func(args ...string) harness.Result {
		return harness.Start(t, "orch-minion", append(words, args...)...).Wait()
	}
	assert.Contains(t, call("state.apply").Exits(0).Stdout, "1 changed")
	assert.Equal(t, "zebra pool\n", f.Read("out"))
	assert.JSONEq(t, `{"local": {"word": "zebra", "password": "**********"}}`, call("--out", "json", "pillar.items").Exits(0).Stdout)
	assert.Contains(t, call("test.pign").Exits(255).Stderr, "test.ping")
	call("state.single", "test.fail_without_changes", "x").Exits(1)
	assert.Equal(t, auditEntry{Who: "caller w1", Call: "call", Request: "state.single", Nodes: []string{"w1"}}, auditLog(f, "--last", "1")[0])

	// A job may call, but not for states, which would wait for that very job.
	inJob := harness.Program("orch-minion") + " " + strings.Join(words, " ")
	f.Ctl("exec", "w1", "cmd.run", inJob+" event.send from/job").Exits(0)
	assert.Len(t, storedEvents(t, f, "from/job"), 1)
	assert.Contains(t, f.Ctl("exec", "w1", "cmd.run", inJob+" state.apply").Exits(1).Stdout, "is changing this node")

	f.Minions["w1"].Kill()
	assert.Contains(t, call("test.ping").Exits(1).Stderr, "no minion is running")
	f.Minions["w1"].Start()
	call("test.ping").Exits(0)
}
