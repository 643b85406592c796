package e2e

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

const holdsTree = `
-- states/_events/reactor.yaml --
reactor:
  - touch: [salt://touch.sls]
-- states/touch.sls --
touch:
  local.cmd.run:
    - tgt: w2
    - arg: ["echo reaction >> '@DIR@/touched'"]
-- states/orch/canary.sls --
roll: {orch.rolling: [tgt: w2 or w3, sls: orch.turn, canaries: 1]}
-- states/orch/turn.sls --
take-out: {salt.function: [tgt: w1, name: cmd.run, arg: ["echo {{ node }} >> '@DIR@/touched'"]]}
-- states/orch/gated.sls --
check: {orch.gate: [tgt: w2, function: cmd.run, arg: ['true'], timeout: 1ms]}
`

// checkHoldOnAJob holds a node that has one job running and another in its queue.
func checkHoldOnAJob(t *testing.T, f *harness.Fleet, id string) {
	f.WriteFile("busy", "")
	running := f.StartCtl("exec", id, "cmd.run", "cd '"+f.Dir+"'; echo yes > begun; while [ -e busy ]; do sleep 0.02; done")
	harness.Await(t, "the first job to begin", func() bool { return f.Read("begun") != "" })
	touch := []string{"-o", "json", "exec", id, "cmd.run", "echo job >> '" + f.Path("touched") + "'"}
	queued := f.StartCtl(touch...)
	harness.Await(t, "the second job to wait", func() bool { return strings.Contains(f.JSON("jobs", "list").Stdout, "touched") })

	assert.Contains(t, f.Ctl("nodes", "hold", id, "--reason", "disk forensics").Exits(0).Stderr, "had started there, and goes on")
	outcome := queued.Wait().Exits(1).Job().Nodes[id]
	assert.Equal(t, "held", outcome.Status)
	assert.Regexp(t, `^by admin since .* UTC: disk forensics$`, outcome.Comment)
	require.NoError(t, os.Remove(f.Path("busy")))
	running.Wait().Exits(0)

	assert.Equal(t, "held", f.Ctl(touch...).Exits(1).Job().Nodes[id].Status)
	f.Ctl("exec", id, "test.ping").Exits(0)
	// It takes its turn behind the job that was queued.
	f.Ctl("exec", id, "state.single", "file.managed", "name="+f.Path("touched"), "contents=x", "test=True").Exits(0)
	assert.NoFileExists(t, f.Path("touched"))
}

func TestAHoldKeepsEveryChangeOffANode(t *testing.T) {
	t.Parallel()
	f := harness.New(t, updateTree+holdsTree, "--http-listen", "127.0.0.1:0")
	for _, id := range []string{"w1", "w2", "w3"} {
		f.WriteFile("nodes/"+id+"/conf/grains", "release: v1\nboot_id: first\nreboot_required: false\n")
	}
	f.Join("pool", "w1", "w2", "w3")
	earlier := f.JSON("exec", "w2", "state.single", "file.managed", "name="+f.Path("kept"), "contents=x").Exits(0).Job().Job
	checkHoldOnAJob(t, f, "w2")
	others := map[string]string{"w1": "ok", "w2": "held", "w3": "ok"}

	t.Run("it is shown, and audited", func(t *testing.T) {
		assert.Regexp(t, `(?s)w2 +up, held .*w2 is held by admin since .*: disk forensics`, f.Ctl("nodes").Exits(0).Stdout)
		var nodes []struct {
			Hold struct{ Operator, Since, Reason string }
		}
		f.JSON("nodes", "w2").Exits(0).Decode(&nodes)
		assert.Equal(t, "admin", nodes[0].Hold.Operator)
		assert.Equal(t, "disk forensics", nodes[0].Hold.Reason)
		assert.NotEmpty(t, nodes[0].Hold.Since)
		assert.Contains(t, f.Web().Get("/metrics").Is(200).Body, `orch_nodes_held{cluster="default"} 1`)
		assert.Contains(t, auditLog(f), auditEntry{Who: "admin", Call: "nodes.hold", Request: "w2 reason=disk forensics", Nodes: []string{"w2"}})
	})
	t.Run("bad input", func(t *testing.T) {
		assert.Contains(t, f.Ctl("nodes", "hold", "w1", "--reason", " ").Exits(2).Stderr, "needs a reason")
		assert.Contains(t, f.Ctl("nodes", "hold", "w1", "--reason", strings.Repeat("é", 201)).Exits(2).Stderr, "the limit is 200")
		assert.Contains(t, f.Ctl("nodes", "hold", "pool", "--reason", "x").Exits(2).Stderr, `there is no key "pool"`)
		assert.Contains(t, f.Ctl("nodes", "release", "w22").Exits(2).Stderr, `did you mean "w2"?`)
		assert.Contains(t, f.Ctl("keys", "delete", "w2").Exits(2).Stderr, "w2 is held by admin")
	})
	t.Run("rules and HTTP", func(t *testing.T) {
		addOperator(t, f, "viewer", "--read-only").isRefused("not allowed to hold", "nodes", "hold", "w1", "--reason", "x")
		ann := addOperator(t, f, "ann", "--target", "w1 or w2", "--function", "service.*")
		ann.isRefused("not allowed to hold", "nodes", "hold", "w3", "--reason", "x")
		ann.isRefused("held already, by admin", "nodes", "hold", "w2", "--reason", "x")
		web := f.Web().As(strings.TrimSpace(ann.ctl("http", "token").Exits(0).Stdout))
		web.Post("/api/v1/nodes/w2/release", "{}").Is(403)
		web.Post("/api/v1/nodes/w1/hold", "{}").Is(400)
		assert.Contains(t, web.Post("/api/v1/nodes/w1/hold", `{"reason": "mine"}`).Is(200).Body, `"ann"`)
		assert.Contains(t, web.Post("/api/v1/nodes/w1/release", "{}").Is(200).Body, `"ended"`)
		assert.Equal(t, "w1 is not held.\n", ann.ctl("nodes", "unhold", "w1").Exits(0).Stdout)
	})
	t.Run("a batch goes past it, and fails", func(t *testing.T) {
		assert.Equal(t, others, f.JSON("exec", "*", "cmd.run", "true; true", "--batch", "1").Exits(1).Job().Nodes.Statuses())
		f.Ctl("exec", "w2", "cmd.run", "echo x >> "+f.Path("touched"), "test=True").Exits(1)
	})
	t.Run("it stays drifted", func(t *testing.T) {
		f.Ctl("apply", "w2", "--test").Exits(0)
		assert.Contains(t, f.Ctl("apply", "w2").Exits(1).Stdout, "w2: held (by admin since")
		assert.Contains(t, f.Ctl("drift", "w2").Exits(1).Stdout, "w2: drifted")
	})
	t.Run("an undo and a review", func(t *testing.T) {
		f.Ctl("jobs", "undo", earlier, "--test").Exits(0)
		assert.Equal(t, "held", f.JSON("jobs", "undo", earlier).Exits(1).Job().Nodes["w2"].Status)
		assert.FileExists(t, f.Path("kept"))
		review := f.JSON("apply", "w2", "--test").Exits(0).Job().Job
		assert.Equal(t, "held", f.JSON("apply", "--reviewed", review).Exits(1).Job().Nodes["w2"].Status)
	})
	t.Run("a reaction and a schedule", func(t *testing.T) {
		f.Write("-- states/_events/schedule.yaml --\nschedule:\n  touch: {function: cmd.run, args: [\"echo x >> '@DIR@/touched'\"], tgt: w2, seconds: 1}\n")
		f.Ctl("exec", "w1", "event.send", "touch").Exits(0)
		for _, operator := range []string{"reactor touch.sls", "schedule touch"} {
			var jobs []struct {
				Operator string
				Counts   map[string]int
			}
			harness.Await(t, operator, func() bool {
				f.JSON("jobs", "list").Exits(0).Decode(&jobs)
				for _, job := range jobs {
					if job.Operator == operator {
						return assert.Equal(t, map[string]int{"held": 1}, job.Counts)
					}
				}
				return false
			})
		}
		require.NoError(t, os.Remove(f.Path("states/_events/schedule.yaml")))
	})
	t.Run("its turn does not begin, and none follows a canary's", func(t *testing.T) {
		assert.Equal(t, map[string]string{"w2": "held", "w3": "pending"}, f.JSON("run", "canary").Exits(1).Run().Step("roll").Nodes.Statuses())
	})
	t.Run("a gate and a removal", func(t *testing.T) {
		assert.Equal(t, "held", f.JSON("run", "gated").Exits(1).Run().Step("check").Nodes["w2"].Status)
		assert.Contains(t, f.Ctl("run", "remove", "--yes", "--pillar", "remove:nodes=w1,w2").Exits(2).Stderr, "w2 is held by admin")
	})

	f.Ctl("run", "update", "--test").Exits(0)
	result := f.JSON("run", "update").Exits(1)
	assert.Contains(t, result.Stderr, "warning: w2 is held by admin")
	run := result.Run()
	assert.Equal(t, others, run.Step("workers").Nodes.Statuses())
	assert.Contains(t, f.Ctl("runs", "show", run.Run).Stdout, "To end the hold: orchctl nodes release w2")

	passCheckpoint(f, "w1")
	f.MasterCommand("backup", "master", "backup.zip").Exits(0)
	replaceMaster(t, f)
	f.AwaitConnected(true, "w1", "w2", "w3")
	assert.Equal(t, others, f.JSON("runs", "resume", run.Run, "--watch").Exits(1).Run().Step("workers").Nodes.Statuses())
	assert.NotContains(t, f.Read("log")+f.Read("reboots"), "w2")
	assert.NoFileExists(t, f.Path("touched"))

	f.Ctl("nodes", "release", "w2").Exits(0)
	f.Ctl("runs", "resume", run.Run, "--watch").Exits(0)
	assert.Equal(t, map[string]any{"w1": "v2", "w2": "v2", "w3": "v2"}, releaseGrains(f))
}

func TestAHoldInANodesTurnStopsTheUpdate(t *testing.T) {
	f := fleetAtV1(t, "", "w1", "w2")
	f.WriteFile("hold-w1", "")
	id := detachRun(f, "update")
	awaitRunLog(t, f, "w1 highstate v2")
	f.Ctl("nodes", "hold", "w1", "--reason", "it looks wrong").Exits(0)
	require.NoError(t, os.Remove(f.Path("hold-w1")))

	stopped := map[string]string{"w1": "held", "w2": "pending"}
	assert.Equal(t, stopped, f.JSON("runs", "watch", id).Exits(1).Run().Step("workers").Nodes.Statuses())
	assert.Equal(t, stopped, f.JSON("runs", "resume", id, "--watch").Exits(1).Run().Step("workers").Nodes.Statuses())
	assert.Equal(t, map[string]any{"w1": "v1", "w2": "v1"}, releaseGrains(f))

	f.Ctl("nodes", "release", "w1").Exits(0)
	f.Ctl("runs", "resume", id, "--watch").Exits(0)
	assert.Equal(t, 1, strings.Count(f.Read("log"), "w1 highstate"))
}
