package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/test/harness"
)

func TestABatchStopsAtAFailure(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "", "--http-listen", "127.0.0.1:0", "--reach-timeout", "3s")
	f.Join("pool", "w1", "w2", "w3")
	statuses := func(result harness.Result) []string {
		nodes := result.Job().Nodes
		return []string{nodes["w1"].Status, nodes["w2"].Status, nodes["w3"].Status}
	}
	batch := func(command string, flags ...string) harness.Result {
		return f.JSON(append([]string{"exec", "pool", "cmd.run", command, "--batch", "1"}, flags...)...)
	}
	assert.Equal(t, []string{"ok", "ok", "ok"}, statuses(batch("true; true").Exits(0)))
	assert.Equal(t, []string{"failed", "skipped", "skipped"}, statuses(batch("echo x >> "+f.Path("ran")+"; exit 1").Exits(1)))
	assert.Equal(t, "x\n", f.Read("ran"))
	assert.Equal(t, []string{"failed", "failed", "skipped"}, statuses(batch("exit 1", "--max-failures", "1").Exits(1)))
	assert.Equal(t, []string{"failed", "failed", "failed"}, statuses(batch("exit 1", "--max-failures", "100%").Exits(1)))
	f.Ctl("exec", "pool", "test.ping", "--max-failures", "1").Exits(2)

	id := f.Web().Post("/api/v1/jobs", `{"target": "pool", "function": "cmd.run", "args": ["exit 1"], "batch": 1, "max_failures": 1}`).Is(202).Text("job")
	f.Web().Get("/api/v1/jobs/" + id + "?wait=true").Is(200)
	assert.Equal(t, []string{"failed", "failed", "skipped"}, statuses(f.JSON("jobs", "show", id)))

	f.Minions["w2"].Kill()
	assert.Equal(t, []string{"ok", "unreachable", "skipped"}, statuses(batch("true; true").Exits(1)))
}
