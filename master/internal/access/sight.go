package access

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/master/internal/fleet"
	"orch/proto"
)

// Whatever a node or a template has written may hold pillar. These functions copy the
// fields that cannot, so a field that is added later stays hidden until it is listed here.

const withheld = "its details are not shown to this operator"

// ReadsJob reports whether the operator may see a job's arguments and returns.
func (g Grant) ReadsJob(job *proto.Job) bool {
	return g.Owns(job.Operator, job.CreatedMs) && (!g.readOnly() || isQuery(job.Function))
}

// OwnsRun reports whether the operator started a run under the rules that it has.
func (g Grant) OwnsRun(summary *proto.RunSummary) bool {
	return g.Owns(summary.Operator, summary.StartedMs) && g.HasPlans()
}

// BareJob is a job without its arguments and its target, which may quote pillar.
func BareJob(job *proto.Job) *proto.Job {
	if job == nil {
		return nil
	}
	return &proto.Job{Id: job.Id, Function: job.Function, Nodes: job.Nodes, Batch: job.Batch, CreatedMs: job.CreatedMs, Operator: job.Operator, Run: job.Run}
}

// BareProgress is a job's statuses alone.
func BareProgress(progress *proto.JobProgress) *proto.JobProgress {
	bare := &proto.JobProgress{Job: BareJob(progress.Job), More: progress.More, Done: progress.Done, Open: progress.Open}
	for _, outcome := range progress.Outcomes {
		bare.Outcomes = append(bare.Outcomes, bareOutcome(outcome))
	}
	return bare
}

// BareOutside leaves only the statuses of the nodes that are not among covered, which is sorted by ID.
func BareOutside(progress *proto.JobProgress, covered []*fleet.Node) {
	for i, outcome := range progress.Outcomes {
		if _, found := slices.BinarySearchFunc(covered, outcome.Node, func(node *fleet.Node, id string) int { return cmp.Compare(node.ID(), id) }); !found {
			progress.Outcomes[i] = bareOutcome(outcome)
		}
	}
}

func bareOutcome(outcome *proto.Outcome) *proto.Outcome {
	if outcome == nil {
		return nil
	}
	return &proto.Outcome{Node: outcome.Node, Status: outcome.Status, Comment: withheld, Late: bareOutcome(outcome.Late)}
}

// BareSummary is a run without its release and its limit.
func BareSummary(s *proto.RunSummary) *proto.RunSummary {
	return &proto.RunSummary{Run: s.Run, Plan: s.Plan, Cluster: s.Cluster, Status: s.Status, Test: s.Test, Operator: s.Operator, StartedMs: s.StartedMs, EndedMs: s.EndedMs}
}

// BareRun is a run's statuses alone. Its steps are numbered, since a template writes their IDs.
func BareRun(progress *proto.RunProgress) *proto.RunProgress {
	view := &proto.RunView{Summary: BareSummary(progress.View.Summary), Skipped: progress.View.Skipped}
	if progress.View.Reason != "" {
		view.Reason = withheld
	}
	for i, step := range progress.View.Steps {
		bare := &proto.StepView{Id: fmt.Sprintf("%d (%s)", i+1, step.Kind), Kind: step.Kind, Status: step.Status, Counts: step.Counts, StartedMs: step.StartedMs, EndedMs: step.EndedMs}
		for _, node := range step.Nodes {
			bare.Nodes = append(bare.Nodes, &proto.StepNode{Node: node.Node, Status: node.Status, Job: node.Job, RolledBack: node.RolledBack})
		}
		view.Steps = append(view.Steps, bare)
	}
	return &proto.RunProgress{Cursor: progress.Cursor, More: progress.More, View: view}
}

// IsMastersTag reports whether only the master can have written an event's tag.
func IsMastersTag(tag string) bool {
	return strings.HasPrefix(tag, "orch/") || strings.HasPrefix(tag, "salt/") && !strings.HasPrefix(tag, "salt/state_result/") && !strings.HasPrefix(tag, "salt/beacon/")
}

// BareEvent is one of the master's events with the keys that hold only names and statuses.
func BareEvent(event *proto.Event) (*proto.Event, error) {
	whole, kept := wire.DecodeDict(event.Data), value.NewDict()
	for _, key := range []string{"jid", "id", "fun", "minions", "user", "success", "retcode", "status", "act", "new", "lost", "run", "plan", "test"} {
		if v, found := whole.Get(key); found {
			kept.Set(key, v)
		}
	}
	data, err := wire.Encode(kept)
	return &proto.Event{Sequence: event.Sequence, Tag: event.Tag, TimeMs: event.TimeMs, Data: data}, err
}
