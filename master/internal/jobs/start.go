package jobs

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/view/display"
	"orch/master/internal/store"
	"orch/proto"
)

const (
	// DefaultTimeout is how long a node may take over a job.
	DefaultTimeout = time.Hour
	// DefaultPatience is how long a node may take to say that it has a job.
	DefaultPatience = 1500 * time.Millisecond
)

// Spec is a job to start.
type Spec struct {
	// ID is chosen if empty.
	ID    string
	Call  *proto.Call
	Nodes []string // in the order that a batch takes them
	// Absent says why some of Nodes are not to be given the job. They are unreachable at once.
	Absent map[string]string
	// MaxFailures is how many other nodes of a batch may fail before the rest are skipped.
	MaxFailures int
	// Target is only shown.
	Target            string
	Batch             int
	BatchWait         time.Duration
	Timeout, Patience time.Duration
	Snapshot          string
	Trees             []*proto.Pinned
	Operator          string
	IdempotencyKey    string
	Run               string
	// Sealed keeps the arguments and returns from being shown, and stores them encrypted.
	Sealed bool
	// Review makes it the test of a review, or a part of the one that its run is. Reviewed is the review that it applies.
	Review   bool
	Reviewed string
}

// NeedsSnapshot reports whether a function may read the tree or pillar. Leaving
// out those that do not keeps a ping from costing a walk of the tree.
func NeedsSnapshot(function string) bool {
	return !strings.HasPrefix(function, "test.") && !strings.HasPrefix(function, "grains.") && function != UndoFunction
}

// NewID returns a name that is easy to read aloud and to type.
func NewID(length int) string { return rand.Text()[:length] }

// Start records a job, which goes out once tx is on disk. A job whose ID or
// idempotency key is known is not started again. Observers hear at once of the nodes that are absent or held.
func (b *Board) Start(tx *store.Tx, spec Spec) (id string, err error) {
	if known := cmp.Or(b.jobs[spec.ID], b.byKey[spec.IdempotencyKey]); known != nil {
		return known.spec.Id, nil
	}
	if len(spec.Nodes) == 0 || spec.Call.GetFunction() == "" {
		return "", errors.New("a job needs a function and a node")
	}
	if len(slices.Compact(slices.Sorted(slices.Values(spec.Nodes)))) != len(spec.Nodes) {
		return "", errors.New("a job names a node twice")
	}
	if err := b.store.RoomForJob(); err != nil {
		return "", err
	}
	call, err := protobuf.Marshal(spec.Call)
	if err != nil {
		return "", err
	}
	for id = spec.ID; id == "" || b.jobs[id] != nil; {
		id = NewID(10)
	}
	stored := &proto.Job{
		Id: id, Function: spec.Call.Function, SealedCall: b.sealer.Seal(call), Target: strings.ToValidUTF8(spec.Target, "?"), Nodes: spec.Nodes,
		Batch: uint32(spec.Batch), Snapshot: spec.Snapshot, Trees: spec.Trees, CreatedMs: time.Now().UnixMilli(),
		TimeoutMs: cmp.Or(spec.Timeout, DefaultTimeout).Milliseconds(), PatienceMs: cmp.Or(spec.Patience, DefaultPatience).Milliseconds(),
		Operator: spec.Operator, IdempotencyKey: spec.IdempotencyKey, Run: spec.Run, Sealed: spec.Sealed,
	}
	stored.Reviewed, stored.BatchWaitMs = spec.Reviewed, spec.BatchWait.Milliseconds()
	if spec.Review {
		stored.Review = cmp.Or(spec.Run, id)
	}
	if spec.Batch > 0 && spec.Batch < len(spec.Nodes) {
		stored.StopAfter = uint32(len(spec.Absent) + spec.MaxFailures + 1)
	}
	if !spec.Sealed {
		stored.Arguments = display.Arguments(spec.Call)
	}
	if !spec.Sealed && b.inUsualEnvironments(tx, stored) {
		stored.Highstate, stored.Test = isHighstate(spec.Call)
	}
	event := b.feed.Record(tx, &proto.Record{Kind: &proto.Record_Job{Job: stored}}, "")
	b.jobs[id].call = spec.Call
	var absences []func()
	for node, why := range spec.Absent {
		absences = append(absences, b.conclude(tx, b.task(id, node), &proto.Outcome{Status: proto.NodeStatus_NODE_STATUS_UNREACHABLE, Comment: why}))
	}
	b.advance(tx, b.jobs[id])
	b.forgetExcess(tx)
	b.feed.Tell(tx, event)
	for _, tell := range absences {
		tell()
	}
	return id, nil
}

// Recover takes up the jobs that were open when the master stopped. It follows the store's Load.
func (b *Board) Recover(tx *store.Tx) {
	for _, j := range b.history {
		if j.done() || b.held[j.spec.Run] {
			continue
		}
		j.restAfterRestart(b.clock.Now())
		if j.recovered = true; j.restored && j.spec.Run == "" {
			b.doubt(tx, j)
		}
		b.advance(tx, j)
	}
}

// Kill ends a job: nodes that have not started it never will, and the others are told to stop.
func (b *Board) Kill(tx *store.Tx, id string) error {
	j, err := b.find(id)
	if err != nil || j.done() && !slices.ContainsFunc(j.ended, (*task).abandoned) {
		return err
	}
	if b.held[j.spec.Run] {
		return fmt.Errorf("the job is held with run %s, which came from a backup; end both with `orchctl runs abort %[1]s`", j.spec.Run)
	}
	if !j.killed {
		tx.Record(&proto.Record{Kind: &proto.Record_JobKilled{JobKilled: j.spec.Id}})
	}
	for _, node := range j.spec.Nodes {
		t := j.tasks[node]
		if t.active || t.abandoned() {
			b.order(tx, t)
		}
		if t.status == proto.NodeStatus_NODE_STATUS_PENDING {
			b.settle(tx, t, &proto.Outcome{Status: proto.NodeStatus_NODE_STATUS_SKIPPED, Comment: "the job was killed before it started here"})
		}
	}
	return nil
}

func (b *Board) find(id string) (*job, error) {
	if j := cmp.Or(b.jobs[id], b.jobs[strings.ToUpper(id)]); j != nil {
		return j, nil
	}
	return nil, store.NotFound(fmt.Sprintf("there is no job %q; `orchctl jobs list` shows those that are kept", id))
}

// ErrOthersKey keeps one operator's request from being answered with what another started.
var ErrOthersKey = errors.New("another operator has used this idempotency key; choose a random one")

// StartedBy returns the job that an operator started with an idempotency key, or "".
func (b *Board) StartedBy(operator, key string) (id string, err error) {
	b.store.View(func(*store.Tx) {
		if j := b.byKey[key]; j != nil && j.spec.Operator == operator {
			id = j.spec.Id
		} else if j != nil {
			err = ErrOthersKey
		}
	})
	if id == "" {
		return "", err
	}
	// It may not be on disk yet.
	return id, b.store.Update(func(*store.Tx) error { return nil })
}
