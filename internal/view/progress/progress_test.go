package progress

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"

	"orch/proto"
)

const failed = proto.NodeStatus_NODE_STATUS_FAILED

func stepOf(id string, status proto.NodeStatus, nodes ...*proto.StepNode) *proto.StepView {
	step := &proto.StepView{Id: id, Status: status, Nodes: nodes, Counts: make([]uint32, len(proto.NodeStatus_name)), StartedMs: 1000, EndedMs: 2500}
	for _, node := range nodes {
		step.Counts[node.Status]++
	}
	return step
}

func TestTheReportSaysWhatChangedWhatFailedAndHowToGoOn(t *testing.T) {
	var out strings.Builder
	WriteReport(&out, &proto.RunView{
		Summary: &proto.RunSummary{Run: "7K2M9Q", Plan: "orch.update", Release: "v2", Status: proto.RunStatus_RUN_STATUS_FAILED, StartedMs: 1000, EndedMs: 4000},
		Steps: []*proto.StepView{
			stepOf("masters", ok, &proto.StepNode{Node: "m1", Status: ok, Changes: []string{"file.managed conf", "release v2"}}),
			stepOf("workers", failed,
				&proto.StepNode{Node: "w1", Status: ok, Changes: []string{"file.managed conf", "release v2"}},
				&proto.StepNode{Node: "w2", Status: failed, Step: "highstate", Comment: "no space\n\x1b[2J", Job: "J1"},
				&proto.StepNode{Node: "w3"}),
		},
		Skipped: []string{"w4"}, Next: "orchctl runs resume 7K2M9Q",
	}, false)
	assert.Equal(t, `Run 7K2M9Q: update to v2, failed after 3.0s
  ✓ masters    1.5s  1 ok
  ✗ workers    1.5s  1 ok, 1 failed, 1 pending
Changed on m1, w1:
  file.managed conf
  release v2
w2: failed in workers / highstate
  no space
  \x1b[2J
  Details: orchctl jobs show J1
Skipped, and left for the next run: w4
To go on: orchctl runs resume 7K2M9Q
`, out.String())
}

func TestAFrameFitsTheTerminalAndShowsFailuresFirst(t *testing.T) {
	var nodes []*proto.StepNode
	for i := range 500 {
		nodes = append(nodes, &proto.StepNode{Node: fmt.Sprint("w", i), Status: running, Step: strings.Repeat("long ", 30)})
	}
	nodes[499].Status, nodes[499].Step, nodes[499].Comment = failed, "init", "broke\n\x1b[2J"
	view := &proto.RunView{Summary: &proto.RunSummary{Run: "R", Plan: "update"}, Reason: "stopping"}
	for i := range 40 {
		view.Steps = append(view.Steps, stepOf(fmt.Sprint("done-", i), ok))
	}
	view.Steps = append(view.Steps, stepOf("workers", running, nodes...), stepOf("after", pending))

	for _, size := range [][2]int{{80, 23}, {40, 8}} {
		rows := frame(view, size[0], size[1], false)
		assert.LessOrEqual(t, len(rows), size[1])
		for _, row := range rows {
			assert.LessOrEqual(t, utf8.RuneCountInString(row), size[0], row)
			assert.False(t, strings.ContainsAny(row, "\x1b\n"), row)
		}
		assert.Contains(t, strings.Join(rows, "\n"), "w499  init failed: broke")
	}
	assert.Contains(t, strings.Join(frame(view, 80, 23, false), "\n"), "1/500, 1 failed")
}

func TestTheLiveViewTellsEachFailureOnce(t *testing.T) {
	var out strings.Builder
	live := NewLive(&out, false)
	live.Show([]*proto.RunEvent{
		{Text: "all is well", Step: "workers", Node: "w0"},
		{Text: "first", Step: "workers", Node: "w1", Failure: true},
		{Text: "again", Step: "workers", Node: "w1", Failure: true},
		{Text: "again", Step: "workers", Failure: true},
		{Text: "second", Step: "gate", Failure: true},
		{Text: "again", Failure: true},
	}, nil)
	live.Close()
	assert.Regexp(t, `first\n.*second\n`, out.String())
	assert.NotRegexp(t, "again|well", out.String())
}

func TestWhatOneStepOnlyPredictedIsNotCalledChanged(t *testing.T) {
	var out strings.Builder
	WriteReport(&out, &proto.RunView{Summary: &proto.RunSummary{}, Steps: []*proto.StepView{
		{Test: true, Nodes: []*proto.StepNode{{Node: "w1", Changes: []string{"hold kubelet"}}}},
		{Nodes: []*proto.StepNode{{Node: "w1", Changes: []string{"ran grains.setval"}}}},
	}}, false)
	assert.Contains(t, out.String(), "Would change on w1:\n  hold kubelet\nChanged on w1:\n  ran grains.setval\n")
}

func TestAChangeThatSeveralStepsMakeNamesEachNodeOnce(t *testing.T) {
	step := &proto.StepView{Nodes: []*proto.StepNode{{Node: "w1", Changes: []string{"ran cmd.run"}}, {Node: "w2", Changes: []string{"ran cmd.run"}}}}
	var out strings.Builder
	WriteReport(&out, &proto.RunView{Summary: &proto.RunSummary{}, Steps: []*proto.StepView{step, step}}, false)
	assert.Contains(t, out.String(), "Changed on w1, w2:\n")
}
