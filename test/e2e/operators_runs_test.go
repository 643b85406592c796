package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/client"
	"orch/proto"
	"orch/test/harness"
)

const plansPastTheLimit = `
-- pillar/top.sls --
base: {db: [db]}
-- pillar/db.sls --
word: zebra-crossing
-- states/conf.sls --
conf:
  file.managed:
    - name: @DIR@/{{ grains.id }}.conf
    - contents: {{ pillar.get('word', 'none') }}
-- states/orch/own.sls --
conf: {salt.state: [{tgt: '*'}, {sls: conf}]}
-- states/orch/wide.sls --
conf: {salt.state: [{tgt: '*'}, {sls: conf}, {limit: false}]}
-- states/orch/nested.sls --
each: {orch.rolling: [{tgt: web}, {sls: orch.wide}]}
-- states/orch/gated.sls --
up: {orch.gate: [{tgt: db}, {function: test.ping}]}
-- states/orch/ask.sls --
step-of-the-administrator: {orch.approve: []}
`

func TestAPlanGivesAnOperatorNoHoldOnOtherNodes(t *testing.T) {
	t.Parallel()
	f := harness.New(t, plansPastTheLimit)
	f.Join("web", "w1")
	f.Join("db", "db1")
	ann := addOperator(t, f, "ann", "--target", "web", "--plan", "*", "--overrides")

	ann.isRefused("remove with --pillar on db1", "run", "remove", "--limit", "w1", "--pillar", "remove:nodes=db1")
	assert.Contains(t, f.Nodes(), "db1")
	for _, plan := range []string{"wide", "nested", "gated"} {
		ann.isRefused("with --pillar on db1", "run", plan, "--limit", "w1", "--pillar", "word=x")
		ann.isRefused("with --pillar on db1", "run", plan, "--limit", "w1", "--pillar", "word=x", "--test")
	}
	ann.ctl("run", "own", "--limit", "w1", "--pillar", "word=x").Exits(0)

	f.WriteFile("w1.conf", "old\n")
	f.WriteFile("db1.conf", "old\n")
	nodes := ann.ctl("-o", "json", "run", "wide", "--limit", "w1").Exits(0).Run().Step("conf").Nodes
	assert.Contains(t, f.Ctl("jobs", "show", nodes["db1"].Job).Exits(0).Stdout, "+zebra-crossing")
	assert.NotContains(t, ann.ctl("jobs", "show", nodes["db1"].Job).Exits(0).Stdout, "zebra-crossing")
	assert.Contains(t, ann.ctl("jobs", "show", nodes["w1"].Job).Exits(0).Stdout, "+none")
}

func TestARunKeepsTheNodesThatItsLimitMatchedAtItsStart(t *testing.T) {
	t.Parallel()
	f := harness.New(t, plansPastTheLimit)
	f.Join("web", "w1")
	f.Join("db", "db1")
	ann := addOperator(t, f, "ann", "--target", "web", "--plan", "ask")
	f.Ctl("exec", "*", "grains.setval", "wave", "first").Exits(0)
	wide := detachRun(f, "ask", "--limit", "G@wave:first")
	f.Ctl("exec", "db1", "grains.setval", "wave", "done").Exits(0)
	narrow := detachRun(f, "ask", "--limit", "G@wave:first")

	ann.isRefused("direct run", "runs", "abort", wide)
	assert.NotContains(t, ann.ctl("runs", "show", wide).Stdout, "step-of-the-administrator")
	f.Ctl("exec", "w1", "grains.setval", "wave", "done").Exits(0)
	assert.Contains(t, ann.ctl("runs", "show", narrow).Stdout, "step-of-the-administrator")
	ann.ctl("runs", "abort", narrow).Exits(0)
}

func TestAnIdempotencyKeyAnswersOnlyItsOwnOperator(t *testing.T) {
	t.Parallel()
	f := harness.New(t, plansPastTheLimit)
	f.Join("web", "w1")
	start := func(context string) (job, run error) {
		c, err := client.Open(context)
		require.NoError(t, err)
		defer c.Close()
		return c.Call(t.Context(), calls.JobsStart.Method, &proto.JobRequest{IdempotencyKey: "a", Target: "w1", Call: &proto.Call{Function: "test.ping"}}, &proto.JobRef{}),
			c.Call(t.Context(), calls.RunsStart.Method, &proto.RunRequest{IdempotencyKey: "b", Plan: "ask"}, &proto.RunStartResponse{})
	}
	for range 2 {
		job, run := start(f.Path("master/admin.yaml"))
		require.NoError(t, job)
		require.NoError(t, run)
	}
	job, run := start(addOperator(t, f, "ann", "--target", "web", "--plan", "ask").file)
	assert.ErrorContains(t, job, "another operator")
	assert.ErrorContains(t, run, "another operator")
}
