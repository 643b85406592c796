package notify

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"orch/internal/salt/value"
	"orch/master/internal/events"
	"orch/master/internal/store"
	"orch/proto"
)

// eventSeen goes by tags under orch/, which no node can send.
func (n *Notifier) eventSeen(tx *store.Tx, event events.Event) {
	switch tag := event.Tag; {
	case strings.HasPrefix(tag, "orch/approval/"):
		n.tellOfRun(tx, runWaiting, value.Str(event.Data().At("run")))
	case strings.HasPrefix(tag, "orch/run/"):
		if kind := "run." + value.Str(event.Data().At("status")); slices.Contains(types(), kind) {
			n.tellOfRun(tx, kind, value.Str(event.Data().At("run")))
		}
	case strings.HasPrefix(tag, "orch/review/") && strings.HasSuffix(tag, "/waiting"):
		id, operator := value.Str(event.Data().At("review")), value.Str(event.Data().At("operator"))
		text := fmt.Sprintf("Review %s of %s waits for another operator's approval.\nDetails: orchctl reviews show %[1]s", id, operator)
		n.tell(tx, reviewWaiting, text, value.NewDict("review", id, "operator", operator))
	}
}

func (n *Notifier) tellOfRun(tx *store.Tx, kind, id string) {
	if view := n.Runs.Brief(tx, id); !view.Summary.Test {
		text, data := describeRun(kind, view)
		n.tell(tx, kind, text, data)
	}
}

func describeRun(kind string, view *proto.RunView) (text string, data *value.Dict) {
	run := view.Summary
	data = value.NewDict("run", run.Run, "plan", run.Plan, "cluster", run.Cluster, "status", run.Status.Word(), "operator", run.Operator)
	subject := fmt.Sprintf("Run %s of %s in the cluster %s, started by %s,", run.Run, strings.TrimPrefix(run.Plan, "orch."), run.Cluster, run.Operator)
	lines := []string{subject + " " + map[string]string{
		runSucceeded: "succeeded.", runFailed: "failed.", runAborted: "was aborted.", runWaiting: "waits for approval.",
	}[kind]}
	nodes, byStatus := value.NewDict(), troubledNodes(view)
	for _, status := range slices.Sorted(maps.Keys(byStatus)) {
		ids := slices.Compact(slices.Sorted(slices.Values(byStatus[status])))
		nodes.Set(status.Word(), value.ListOf(ids))
		lines = append(lines, status.Word()+": "+some(ids))
	}
	data.Set("nodes", nodes)
	lines = append(lines, "Details: orchctl runs show "+run.Run)
	if kind == runWaiting {
		data.Set("gate", view.Gate)
		lines = append(lines, "To go on: orchctl runs approve "+run.Run+" --gate "+view.Gate)
	}
	return strings.Join(lines, "\n"), data
}

// troubledNodes returns those that some step did not succeed on, and those that the run went on without.
func troubledNodes(view *proto.RunView) map[proto.NodeStatus][]string {
	byStatus := map[proto.NodeStatus][]string{}
	if len(view.Skipped) > 0 {
		byStatus[proto.NodeStatus_NODE_STATUS_SKIPPED] = view.Skipped
	}
	for _, step := range view.Steps {
		// The IDs that such a step waits for are a template's text, and need not be those of nodes.
		if step.Kind == "salt.wait_for_event" {
			continue
		}
		for _, node := range step.Nodes {
			if node.Status.Final() {
				byStatus[node.Status] = append(byStatus[node.Status], node.Node)
			}
		}
	}
	return byStatus
}
