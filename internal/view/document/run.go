package document

import (
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/proto"
)

// RunSummary is an entry of `runs list`.
func RunSummary(run *proto.RunSummary) *value.Dict {
	return WithAny(value.NewDict("run", run.Run, "status", run.Status.Word(), "plan", run.Plan, "cluster", run.Cluster, "started", Stamp(run.StartedMs)),
		"ended", Stamp(run.EndedMs), "test", run.Test, "release", run.Release, "limit", run.Limit, "operator", run.Operator, "trees", trees(run.Trees))
}

// RunStarted is what `run --detach` prints.
func RunStarted(run string) *value.Dict {
	return value.NewDict("run", run, "status", "running", "steps", value.NewList())
}

// RunOrder is the answer to a pause, a resume, an approval or an abort.
func RunOrder(run string, answer *proto.RunOrderResponse) *value.Dict {
	return WithAny(value.NewDict("run", run, "message", answer.Message), "tree_changes", value.ListOf(answer.TreeChanges))
}

// Run is what `runs show` prints.
func Run(view *proto.RunView) *value.Dict {
	steps := value.NewList()
	for _, step := range view.Steps {
		steps.Append(Step(step))
	}
	document := WithAny(RunSummary(view.Summary), "reason", view.Reason, "next", view.Next, "gate", view.Gate,
		"skipped", value.ListOf(view.Skipped), "migrations", value.ListOf(view.Preview.GetMigrations()))
	if view.Review {
		document.Set("review", view.Summary.Run)
	}
	WithAny(document, "reviewed", view.Reviewed)
	if preview := view.Preview.GetKubernetes(); preview != nil {
		document.Set("kubernetes", kubernetesDocument(preview, view.Preview.Disruptions))
	}
	document.Set("steps", steps)
	return document
}

func kubernetesDocument(preview *proto.KubernetesPreview, disruptions []*proto.Disruption) *value.Dict {
	versions, order, pods := value.NewDict(), value.NewList(), value.NewList()
	for _, node := range preview.Versions {
		versions.Set(node.Node, value.NewDict("current", node.Current, "wanted", node.Wanted))
	}
	seen := map[string]bool{}
	for _, disruption := range disruptions {
		if !seen[disruption.Node] {
			order.Append(disruption.Node)
		}
		seen[disruption.Node] = true
	}
	for _, pod := range preview.UnmanagedPods {
		pods.Append(value.NewDict("pod", pod.Pod, "node", pod.Node))
	}
	return value.NewDict("versions", versions, "order", order, "addons", value.ListOf(preview.Addons), "unmanaged_pods", pods)
}

// Step is one of the steps of a Run.
func Step(step *proto.StepView) *value.Dict {
	nodes := value.NewDict()
	for _, node := range step.Nodes {
		document := WithAny(value.NewDict("status", node.Status.Word()),
			"step", node.Step, "comment", node.Comment, "changes", value.ListOf(node.Changes), "job", node.Job, "rolled_back", node.RolledBack)
		if node.Return != nil {
			document.Set("return", wire.Decode(node.Return))
		}
		nodes.Set(node.Node, document)
	}
	document := WithAny(value.NewDict("id", step.Id, "kind", step.Kind, "status", step.Status.Word()),
		"comment", step.Comment, "started", Stamp(step.StartedMs), "ended", Stamp(step.EndedMs))
	if step.Return != nil {
		document.Set("return", wire.Decode(step.Return))
	}
	document.Set("nodes", nodes)
	return document
}
