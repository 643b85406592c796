package progress

import (
	"fmt"
	"slices"
	"strings"

	"orch/proto"
)

const barWidth = 20

// frame returns a run as at most height rows of at most width columns.
func frame(view *proto.RunView, width, height int, color bool) []string {
	run := view.Summary
	paint := func(status proto.NodeStatus, row string) string { return Paint(color, status, clip(row, width)) }
	rows := []string{clip(fmt.Sprintf("Run %s: %s, %s  %s", line(run.Run), PlanName(run), run.Status.Word(), Took(run.StartedMs, run.EndedMs)), width)}
	var footer []string
	if view.Reason != "" {
		footer = append(footer, clip(line(view.Reason), width))
	}
	if view.Next != "" && view.Summary.Status != proto.RunStatus_RUN_STATUS_RUNNING {
		footer = append(footer, clip("To go on: "+line(view.Next), width))
	}
	room := max(height-len(rows)-len(footer), 2)
	steps := aroundCurrent(view.Steps, max(room-min(busyNodes(view), room/2), 1))
	room -= len(steps)
	nameWidth := idWidth(steps)
	for _, step := range steps {
		rows = append(rows, paint(step.Status, stepRow(step, nameWidth)))
		if step.Status == running || wentWrong(step.Status) {
			nodes := nodeRows(step, room, paint)
			rows, room = append(rows, nodes...), room-len(nodes)
		}
	}
	return append(rows, footer...)
}

// idWidth is the width of the column of step IDs.
func idWidth(steps []*proto.StepView) (width int) {
	for _, step := range steps {
		width = max(width, min(len(step.Id), 28))
	}
	return width
}

func notable(node *proto.StepNode) bool { return node.Status == running || wentWrong(node.Status) }

func busyNodes(view *proto.RunView) (count int) {
	for _, step := range view.Steps {
		for _, node := range step.Nodes {
			if notable(node) {
				count++
			}
		}
	}
	return count
}

// aroundCurrent returns at most count steps, among them the first that has not ended.
func aroundCurrent(steps []*proto.StepView, count int) []*proto.StepView {
	if len(steps) <= count {
		return steps
	}
	current := slices.IndexFunc(steps, func(step *proto.StepView) bool { return step.Status != ok && step.Status != skipped })
	if current < 0 {
		current = len(steps)
	}
	first := min(max(current-count/2, 0), len(steps)-count)
	return steps[first : first+count]
}

func stepRow(step *proto.StepView, nameWidth int) string {
	row := fmt.Sprintf("  %s %-*s  ", mark(step.Status), nameWidth, clip(line(step.Id), nameWidth))
	var ended, total, wrong int
	for status, count := range step.Counts {
		if total += int(count); proto.NodeStatus(status).Final() {
			ended += int(count)
		}
		if wentWrong(proto.NodeStatus(status)) {
			wrong += int(count)
		}
	}
	switch {
	case step.Status == skipped:
		return row + line(step.Comment)
	case total == 0:
		return strings.TrimRight(row+strings.TrimSpace(Took(step.StartedMs, step.EndedMs)+"  "+line(step.Comment)), " ")
	}
	filled := barWidth * ended / total
	row += fmt.Sprintf("%s%s %d/%d", strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled), ended, total)
	if wrong > 0 {
		row += fmt.Sprintf(", %d failed", wrong)
	}
	return strings.TrimRight(row+"  "+Took(step.StartedMs, step.EndedMs), " ")
}

// nodeRows shows, in at most room rows, the nodes that went wrong and then those at work.
func nodeRows(step *proto.StepView, room int, paint func(proto.NodeStatus, string) string) []string {
	nodes := slices.DeleteFunc(slices.Clone(step.Nodes), func(node *proto.StepNode) bool { return !notable(node) })
	slices.SortStableFunc(nodes, func(a, b *proto.StepNode) int { return int(b.Status) - int(a.Status) })
	var rows []string
	for i, node := range nodes {
		if len(nodes) > room && i >= room-1 {
			if room > 0 {
				rows = append(rows, paint(pending, fmt.Sprintf("      and %d more", len(nodes)-i)))
			}
			break
		}
		text := node.Step
		if wentWrong(node.Status) {
			text = strings.TrimSpace(node.Step+" "+node.Status.Word()) + ": " + node.Comment
		}
		rows = append(rows, paint(node.Status, "      "+line(node.Node)+"  "+line(text)))
	}
	return rows
}

func clip(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:max(width-1, 0)]) + "…"
	}
	return text
}
