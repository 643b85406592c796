package progress

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"orch/internal/view/display"
	"orch/proto"
)

// The report lists this many different changes; -o json has them all.
const listedChanges = 40

// WriteReport writes how a run stands: its steps, what changed, what failed and why, and how to go on.
func WriteReport(w io.Writer, view *proto.RunView, color bool) {
	run := view.Summary
	fmt.Fprintf(w, "Run %s: %s, %s\n", line(run.Run), PlanName(run), Paint(color, tone(run), verdict(run)))
	for _, said := range display.Trees(run.Trees, true) {
		fmt.Fprintln(w, said)
	}
	width := idWidth(view.Steps)
	for _, step := range view.Steps {
		took, summary := Took(step.StartedMs, step.EndedMs), Tally(step.Counts)
		// A step that failed has its say below.
		if summary == "" && !wentWrong(step.Status) {
			summary = line(step.Comment)
		}
		if step.Status == skipped || step.Status == pending {
			took = ""
		}
		fmt.Fprintln(w, strings.TrimRight(fmt.Sprintf("  %s %-*s  %6s  %s", Paint(color, step.Status, mark(step.Status)), width, line(step.Id), took, summary), " "))
	}
	writeChanges(w, view)
	writeFailures(w, view, color)
	if len(view.Skipped) > 0 {
		writeNames(w, "Skipped, and left for the next run:", view.Skipped)
	}
	if view.Reason != "" && !repeatsAFailure(view) {
		fmt.Fprintln(w, indented("", view.Reason))
	}
	if view.Next != "" {
		fmt.Fprintln(w, "To go on:", line(view.Next))
	}
}

// repeatsAFailure reports whether the run's reason is that of a step whose failed nodes the report lists.
func repeatsAFailure(view *proto.RunView) bool {
	return slices.ContainsFunc(view.Steps, func(step *proto.StepView) bool {
		listed := slices.ContainsFunc(step.Nodes, func(node *proto.StepNode) bool { return wentWrong(node.Status) })
		return listed && view.Reason == step.Id+": "+step.Comment
	})
}

func verdict(run *proto.RunSummary) string {
	if run.Status == proto.RunStatus_RUN_STATUS_SUCCEEDED {
		return "succeeded in " + Took(run.StartedMs, run.EndedMs)
	}
	return run.Status.Word() + " after " + Took(run.StartedMs, run.EndedMs)
}

func tone(run *proto.RunSummary) proto.NodeStatus {
	switch {
	case run.GetStatus() == proto.RunStatus_RUN_STATUS_SUCCEEDED:
		return ok
	case Ended(run):
		return proto.NodeStatus_NODE_STATUS_FAILED
	}
	return running
}

// writeChanges keeps what was only predicted apart from what was done.
func writeChanges(w io.Writer, view *proto.RunView) {
	var predicted, done []*proto.StepView
	for _, step := range view.Steps {
		if view.Summary.Test || step.Test {
			predicted = append(predicted, step)
		} else {
			done = append(done, step)
		}
	}
	found, none := listChanges(w, "Would change", view.Summary.Run, predicted), "Nothing would change."
	if !view.Summary.Test {
		found, none = listChanges(w, "Changed", view.Summary.Run, done), "Nothing changed."
	}
	// A job that failed or was cut off may have changed things without saying so.
	if !found && view.Summary.Status == proto.RunStatus_RUN_STATUS_SUCCEEDED {
		fmt.Fprintln(w, none)
	}
}

// listChanges says each change once, with the nodes that had it. It reports whether there was any.
func listChanges(w io.Writer, heading, run string, steps []*proto.StepView) bool {
	var byChange, byNodes grouping
	listed := map[[2]string]bool{}
	for _, step := range steps {
		for _, node := range step.Nodes {
			for _, change := range node.Changes {
				if had := [2]string{change, node.Node}; !listed[had] {
					listed[had] = true
					byChange.add(change, node.Node)
				}
			}
		}
	}
	for _, change := range byChange.order[:min(len(byChange.order), listedChanges)] {
		byNodes.add(some(byChange.nodes[change]), change)
	}
	for _, nodes := range byNodes.order {
		fmt.Fprintf(w, "%s on %s:\n", heading, line(nodes))
		for _, change := range byNodes.nodes[nodes] {
			fmt.Fprintln(w, indented("  ", change))
		}
	}
	if rest := len(byChange.order) - listedChanges; rest > 0 {
		fmt.Fprintf(w, "  and %d more: orchctl -o yaml runs show %s\n", rest, line(run))
	}
	return len(byChange.order) > 0
}

func writeFailures(w io.Writer, view *proto.RunView, color bool) {
	for _, step := range view.Steps {
		var failures grouping
		first := map[string]*proto.StepNode{}
		for _, node := range step.Nodes {
			if wentWrong(node.Status) {
				alike := strings.Join([]string{node.Status.Word(), node.Step, node.Comment}, "\x00")
				if failures.add(alike, node.Node); first[alike] == nil {
					first[alike] = node
				}
			}
		}
		for _, alike := range failures.order {
			node, where := first[alike], step.Id
			if node.Step != "" {
				where += " / " + node.Step
			}
			fmt.Fprintf(w, "%s: %s in %s\n", line(some(failures.nodes[alike])), Paint(color, node.Status, node.Status.Word()), line(where))
			if node.Comment != "" {
				fmt.Fprintln(w, indented("  ", node.Comment))
			}
			if node.Status == proto.NodeStatus_NODE_STATUS_HELD {
				fmt.Fprintln(w, "  To end the hold: orchctl nodes release", line(node.Node))
			} else if node.Job != "" && node.Status != proto.NodeStatus_NODE_STATUS_UNREACHABLE {
				fmt.Fprintln(w, "  Details: orchctl jobs show", line(node.Job))
			}
		}
		if wentWrong(step.Status) && len(failures.order) == 0 && !strings.Contains(view.Reason, step.Comment) {
			fmt.Fprintf(w, "%s: %s\n%s\n", line(step.Id), Paint(color, step.Status, step.Status.Word()), indented("  ", step.Comment))
		}
	}
}
