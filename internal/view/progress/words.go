// Package progress shows a run to a person: before it starts, as it goes, and afterwards.
package progress

import (
	"fmt"
	"strings"
	"time"

	"orch/internal/view/display"
	"orch/proto"
)

const (
	pending = proto.NodeStatus_NODE_STATUS_PENDING
	running = proto.NodeStatus_NODE_STATUS_RUNNING
	ok      = proto.NodeStatus_NODE_STATUS_OK
	skipped = proto.NodeStatus_NODE_STATUS_SKIPPED
)

// A list of nodes names this many, and counts the rest.
const namedNodes = 8

func wentWrong(status proto.NodeStatus) bool {
	return status.Final() && status != ok && status != skipped
}

// Ended reports whether nothing more happens in a run unless it is resumed.
func Ended(run *proto.RunSummary) bool {
	return run.GetStatus() != proto.RunStatus_RUN_STATUS_RUNNING && run.GetStatus() != proto.RunStatus_RUN_STATUS_PAUSED
}

// Tally turns a count for each status into words, such as "4 ok, 1 unreachable".
func Tally(counts []uint32) string {
	var parts []string
	for i := range counts {
		// What has ended comes first.
		if status := (i + int(ok)) % len(counts); counts[status] > 0 {
			parts = append(parts, fmt.Sprint(counts[status], " ", proto.NodeStatus(status).Word()))
		}
	}
	return strings.Join(parts, ", ")
}

// Paint gives text the color of a status.
func Paint(color bool, status proto.NodeStatus, text string) string {
	if !color {
		return text
	}
	code := "31"
	switch status {
	case ok:
		code = "32"
	case running:
		code = "36"
	case pending, skipped:
		code = "2"
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func mark(status proto.NodeStatus) string {
	switch status {
	case ok:
		return "✓"
	case running:
		return "▸"
	case pending:
		return "·"
	case skipped:
		return "-"
	}
	return "✗"
}

// Took is the time from started to ended, or to now if that is 0.
func Took(startedMs, endedMs int64) string {
	if startedMs == 0 {
		return ""
	} else if endedMs == 0 {
		endedMs = time.Now().UnixMilli()
	}
	took := time.Duration(max(endedMs-startedMs, 0)) * time.Millisecond
	if took < time.Minute {
		return fmt.Sprintf("%.1fs", took.Seconds())
	}
	return took.Round(time.Second).String()
}

// PlanName says what a run does, such as "update to v2".
func PlanName(run *proto.RunSummary) string {
	name := strings.TrimPrefix(run.GetPlan(), "orch.")
	if run.GetRelease() != "" {
		name += " to " + run.GetRelease()
	}
	if run.GetTest() {
		name += " (test)"
	}
	return line(name)
}

// some names the first few of a list.
func some(names []string) string {
	if len(names) > namedNodes+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:namedNodes], ", "), len(names)-namedNodes)
	}
	return strings.Join(names, ", ")
}

// line makes any text safe to show on one line.
func line(text string) string { return display.Text(strings.Join(strings.Fields(text), " ")) }

// indented makes any text safe to show, with each line behind prefix.
func indented(prefix, text string) string {
	return prefix + strings.ReplaceAll(display.Text(strings.TrimRight(text, "\n")), "\n", "\n"+prefix)
}

// grouping collects the nodes that have the same thing said of them, in the order first said.
type grouping struct {
	order []string
	nodes map[string][]string
}

func (g *grouping) add(text, node string) {
	if g.nodes == nil {
		g.nodes = map[string][]string{}
	}
	if g.nodes[text] == nil {
		g.order = append(g.order, text)
	}
	g.nodes[text] = append(g.nodes[text], node)
}
