// Package reviews remembers which tests can be applied, who has approved them, and which have been applied.
//
// A method that takes a *store.Tx is called inside it.
package reviews

import (
	"fmt"
	"maps"
	"slices"
	"time"

	protobuf "google.golang.org/protobuf/proto"

	"orch/master/internal/events"
	"orch/master/internal/fleet"
	"orch/master/internal/jobs"
	"orch/master/internal/store"
	"orch/proto"
)

const (
	listedFor = 7 * 24 * time.Hour
	// The latest tests are kept up to this many nodes in all. One on fewer than leastNodes counts as that many.
	keptNodes, leastNodes = 500_000, 100
)

// Book is every review that the master knows. It is a store.Part, and follows those of jobs and runs.
type Book struct {
	fleet   *fleet.Fleet
	jobs    *jobs.Board
	feed    *events.Feed
	byID    map[string]*entry
	history []*entry // oldest first
}

type entry struct {
	*proto.Review
	looked map[string]bool
}

// New returns an empty book, for the store to load.
func New(nodes *fleet.Fleet, board *jobs.Board, feed *events.Feed) *Book {
	b := &Book{fleet: nodes, jobs: board, feed: feed, byID: map[string]*entry{}}
	board.ReviewKeeps = b.Keeps
	feed.Observe(b.announce)
	return b
}

// Apply implements store.Part. Most of a review follows from the records of its jobs and runs.
func (b *Book) Apply(tx *store.Tx, record *proto.Record, _ store.Ref) {
	switch kind := record.Kind.(type) {
	case *proto.Record_Review:
		b.add(protobuf.CloneOf(kind.Review))
	case *proto.Record_ReviewChange:
		b.change(kind.ReviewChange)
	case *proto.Record_Job:
		b.jobStarted(kind.Job)
	case *proto.Record_JobOutcome:
		b.jobEnded(b.jobs.Spec(tx, kind.JobOutcome.Job), kind.JobOutcome.Outcome)
	case *proto.Record_Run:
		b.runChanged(kind.Run)
	case *proto.Record_Restored:
		for _, e := range b.history {
			e.fail("the master has been restored from a backup, which cannot know whether it was applied")
		}
	}
}

func (b *Book) add(review *proto.Review) {
	e := &entry{Review: review, looked: map[string]bool{}}
	for _, node := range review.Looked {
		e.looked[node] = true
	}
	e.Looked = nil
	b.byID[e.Id] = e
	b.history = append(b.history, e)
}

func (b *Book) change(change *proto.ReviewChange) {
	switch e := b.byID[change.Id]; {
	case e == nil:
	case change.Approval != nil:
		e.Approvals = slices.DeleteFunc(e.Approvals, func(old *proto.Approval) bool { return old.Operator == change.Approval.Operator })
		e.Approvals = append(e.Approvals, change.Approval)
	case change.Applied != "":
		e.Applied, e.AppliedBy = change.Applied, change.AppliedBy
	default:
		e.looked[change.Looked] = true
	}
}

func (b *Book) jobStarted(job *proto.Job) {
	switch {
	case job.Run != "":
	case job.Review != "":
		b.add(&proto.Review{Id: job.Id, Function: job.Function, Arguments: job.Arguments, Target: job.Target, Operator: job.Operator,
			CreatedMs: job.CreatedMs, Snapshot: job.Snapshot, Nodes: job.Nodes, NodeCount: uint32(len(job.Nodes))})
	case job.Reviewed != "":
		b.change(&proto.ReviewChange{Id: job.Reviewed, Applied: job.Id, AppliedBy: job.Operator})
	}
}

func (b *Book) jobEnded(job *proto.Job, outcome *proto.Outcome) {
	switch e, succeeded := b.byID[job.GetReview()], outcome.Status == proto.NodeStatus_NODE_STATUS_OK; {
	case e == nil:
	case succeeded && outcome.Prediction == nil:
		e.fail(fmt.Sprintf("the minion of %s is too old to look again before it acts; upgrade it, or leave it out", outcome.Node))
	case !succeeded && job.Run == "":
		e.fail(fmt.Sprintf("its test has the status %s on %s; fix that, or leave the node out", outcome.Status.Word(), outcome.Node))
	}
}

func (b *Book) runChanged(change *proto.RunRecord) {
	summary, test := change.Summary, b.byID[change.Run]
	if test != nil && test.Testing && len(change.Snapshots) > 0 {
		test.fail("its test was resumed, so it may have skipped a node or seen two trees")
	}
	if summary == nil {
		return
	}
	active := summary.EndedMs == 0
	if test != nil {
		test.Testing = active
		if !active && summary.Status != proto.RunStatus_RUN_STATUS_SUCCEEDED {
			test.fail("its test has the status " + summary.Status.Word())
		}
	}
	for _, e := range b.history {
		if e.Applied == change.Run {
			e.Applying = active
		}
	}
}

func (e *entry) fail(why string) {
	if e.Fault == "" {
		e.Fault = why
	}
}

func (e *entry) expires() time.Time { return time.UnixMilli(e.CreatedMs).Add(proto.ReviewLifetime) }

// isDropped reports whether the review has let go of its test.
func (e *entry) isDropped() bool { return len(e.Nodes) < int(e.NodeCount) }

// dropSurplus keeps a script that tests all day from filling the master. It spares what has been approved.
func (b *Book) dropSurplus(tx *store.Tx) {
	nodes := 0
	for _, e := range slices.Backward(b.history) {
		nodes += max(int(e.NodeCount), leastNodes)
		if nodes > keptNodes && time.Now().Before(e.expires()) && len(e.Approvals) == 0 && !b.inUse(tx, e) {
			e.Nodes = nil
			e.fail("so many tests have followed it that the master no longer keeps it")
		}
	}
}

func (b *Book) inUse(tx *store.Tx, e *entry) bool {
	return e.Testing || e.Applying || b.jobs.UnderWay(tx, e.Id) || b.jobs.UnderWay(tx, e.Applied)
}

// Checkpoint implements store.Part. It also drops what is too old, or too much.
func (b *Book) Checkpoint(tx *store.Tx, emit func(*proto.Record)) uint64 {
	b.dropSurplus(tx)
	b.history = slices.DeleteFunc(b.history, func(e *entry) bool {
		if b.Keeps(tx, e.Id) {
			return false
		}
		e.Nodes = nil
		clear(e.looked)
		old := time.Since(time.UnixMilli(e.CreatedMs)) > listedFor
		if old {
			delete(b.byID, e.Id)
		}
		return old
	})
	for _, e := range b.history {
		saved := protobuf.CloneOf(e.Review)
		saved.Looked = slices.Collect(maps.Keys(e.looked))
		emit(&proto.Record{Kind: &proto.Record_Review{Review: saved}})
	}
	return 0
}

// Keeps reports whether a review still needs the jobs, the run and the tree of its test.
func (b *Book) Keeps(tx *store.Tx, id string) bool {
	e := b.byID[id]
	return e != nil && !e.isDropped() && (time.Now().Before(e.expires()) || b.inUse(tx, e))
}

// Snapshots returns those that reviews hold.
func (b *Book) Snapshots(tx *store.Tx) (held []string) {
	for _, e := range b.history {
		if !b.Keeps(tx, e.Id) {
			continue
		}
		held = append(held, e.Snapshot)
		for _, trees := range b.jobs.Spec(tx, e.Id).GetTrees() {
			held = append(held, trees.Snapshot)
		}
	}
	return held
}
