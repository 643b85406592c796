package document

import (
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/proto"
)

// Job is what `exec` prints, given each node's Outcome and how many of them are ok.
func Job(job *proto.Job, nodes map[string]any, succeeded int) *value.Dict {
	document := jobDocument(job)
	document.Update(value.NewDict("ok", succeeded == len(job.Nodes), "nodes", value.FromMap(nodes)))
	return document
}

func jobDocument(job *proto.Job) *value.Dict {
	return WithAny(value.NewDict("job", job.Id, "function", job.Function, "target", job.Target, "started", Stamp(job.CreatedMs)),
		"arguments", job.Arguments, "operator", job.Operator, "run", job.Run, "review", job.Review, "reviewed", job.Reviewed, "trees", trees(job.Trees...))
}

// JobSummary is an entry of `jobs list`.
func JobSummary(summary *proto.JobSummary) *value.Dict {
	counts := value.NewDict()
	for status, count := range summary.Counts {
		WithAny(counts, proto.NodeStatus(status).Word(), int(count))
	}
	document := jobDocument(summary.Job)
	document.Update(value.NewDict("ok", counts.Len() == 1 && counts.Has("ok"), "counts", counts))
	if summary.NodeStatus != nil {
		document.Set("node_status", summary.NodeStatus.Word())
	}
	return document
}

// Return decodes what a node sent, which the master has not looked at.
func Return(outcome *proto.Outcome) any {
	returned, err := wire.Unmarshal(outcome.Return)
	if err != nil {
		return err.Error()
	}
	return returned
}

// HasReturn tells a function that returned None from one that returned nothing.
func HasReturn(outcome *proto.Outcome) bool {
	return len(outcome.Return) > 0 || outcome.Status == proto.NodeStatus_NODE_STATUS_OK && outcome.Comment == ""
}

// Outcome is one node's part of a job.
func Outcome(outcome *proto.Outcome) *value.Dict {
	document := value.NewDict("status", outcome.Status.Word())
	if HasReturn(outcome) {
		document.Set("return", Return(outcome))
		document.Set("duration_ms", int(outcome.DurationMs))
	}
	if outcome.Late != nil {
		document.Set("late", Outcome(outcome.Late))
	}
	return WithAny(document, "comment", outcome.Comment, "reason", outcome.Reason)
}

// BriefOutcome is an Outcome without its return.
func BriefOutcome(outcome *proto.Outcome) *value.Dict {
	document := value.NewDict("status", outcome.Status.Word())
	if outcome.Late != nil {
		document.Set("late", BriefOutcome(outcome.Late))
	}
	return WithAny(document, "comment", outcome.Comment, "reason", outcome.Reason)
}
