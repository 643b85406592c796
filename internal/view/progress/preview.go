package progress

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"orch/proto"
)

// WritePreview writes what a run would do. It names every node, since the operator agrees to this.
func WritePreview(w io.Writer, preview *proto.RunPreview) {
	fmt.Fprintf(w, "Plan: %s, in the cluster %s\n", PlanName(&proto.RunSummary{Plan: preview.Plan, Release: preview.Release}), line(preview.Cluster))
	var due grouping
	for _, node := range preview.Due {
		due.add(whyDue(node), node.Node)
	}
	for _, why := range due.order {
		writeNames(w, "  "+why+":", due.nodes[why])
	}
	writeVersions(w, preview.Kubernetes.GetVersions())
	writeReplacement(w, preview.Replacement)
	fmt.Fprintln(w, "Steps:")
	for _, step := range preview.Steps {
		label := "  " + line(step.Id)
		if step.Window > 0 && int(step.Window) < len(step.Nodes) {
			label += fmt.Sprintf(" (%d at a time)", step.Window)
		}
		if len(step.Nodes) > 0 {
			label += ":"
		}
		writeNames(w, label, step.Nodes)
	}
	if len(preview.Migrations) > 0 {
		writeNames(w, "Migrations:", preview.Migrations)
	}
	writeList(w, "Add-ons:", preview.Kubernetes.GetAddons())
	var unmanaged []string
	for _, pod := range preview.Kubernetes.GetUnmanagedPods() {
		unmanaged = append(unmanaged, pod.Pod+" on "+pod.Node)
	}
	writeList(w, "Pods that no controller would bring back:", unmanaged)
	var disrupted grouping
	for _, disruption := range preview.Disruptions {
		what := "Will " + disruption.Action
		if disruption.IfNeeded {
			what += ", if the node turns out to need it"
		}
		disrupted.add(what, disruption.Node)
	}
	for _, what := range disrupted.order {
		writeNames(w, line(what)+":", disrupted.nodes[what])
		// The start of a long list has scrolled away by the time of the question.
		if count := len(disrupted.nodes[what]); count > 20 {
			fmt.Fprintf(w, "%s: those %d nodes\n", line(what), count)
		}
	}
	if len(preview.Held) > 0 {
		writeNames(w, "Held, and left alone for as long as they are:", preview.Held)
	}
	if len(preview.Unreachable) > 0 {
		writeNames(w, "Not connected:", preview.Unreachable)
	}
}

func writeVersions(w io.Writer, nodes []*proto.NodeVersion) {
	var moves grouping
	for _, node := range nodes {
		if node.Current == node.Wanted {
			moves.add("stays at "+node.Current, node.Node)
		} else {
			moves.add(node.Current+" -> "+node.Wanted, node.Node)
		}
	}
	if len(nodes) > 0 {
		fmt.Fprintln(w, "Kubernetes:")
	}
	for _, move := range moves.order {
		writeNames(w, "  "+line(move)+":", moves.nodes[move])
	}
}

// writeList writes a heading and a line for each item, or nothing if there is none.
func writeList(w io.Writer, heading string, items []string) {
	if len(items) > 0 {
		fmt.Fprintln(w, heading)
	}
	for _, item := range items {
		fmt.Fprintln(w, "  "+line(item))
	}
}

func writeReplacement(w io.Writer, replacement *proto.Replacement) {
	for _, tally := range replacement.GetTallies() {
		fmt.Fprintln(w, "  "+line(tally))
	}
	for _, slot := range replacement.GetSlots() {
		fmt.Fprintln(w, "  "+line(fmt.Sprintf("%s %d: %s -> %s", slot.Role, slot.Index, cmp.Or(slot.Old, "none"), slot.Name)))
	}
}

func whyDue(node *proto.DueNode) string {
	var reasons []string
	if node.Behind {
		reasons = append(reasons, "at "+node.Release)
	}
	if node.NeedsReboot {
		reasons = append(reasons, "needs a reboot")
	}
	if len(node.Migrations) > 0 {
		reasons = append(reasons, "to run "+strings.Join(node.Migrations, ", "))
	}
	return line(cmp.Or(strings.Join(reasons, "; "), "taken"))
}

// writeNames writes a label and a list, folded to fit 80 columns.
func writeNames(w io.Writer, label string, names []string) {
	text := label
	for _, name := range names {
		if name = line(name); len(text)+1+len(name) > 79 {
			fmt.Fprintln(w, text)
			text = "     "
		}
		text += " " + name
	}
	fmt.Fprintln(w, text)
}
