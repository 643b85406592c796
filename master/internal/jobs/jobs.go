// Package jobs takes each job to its nodes, and sees that every one ends with a status.
//
// A method that takes a *store.Tx is called inside it. Any other takes the
// store's lock itself.
package jobs

import (
	"slices"
	"sync"
	"time"

	"orch/internal/salt/function/catalog"
	"orch/master/internal/events"
	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/proto"
)

// Board is every job that the master knows. It is a store.Part.
type Board struct {
	// ReviewKeeps reports whether a review still needs its test. It is set before the master serves.
	ReviewKeeps func(tx *store.Tx, review string) bool

	store     *store.Store
	sealer    *store.Sealer
	clock     *store.Clock
	fleet     *fleet.Fleet
	feed      *events.Feed
	catalog   func() (catalog.Catalog, error)
	observers []func(*store.Tx, *proto.Job, *proto.Outcome)

	jobs     map[string]*job
	history  []*job // oldest first
	outcomes int    // how many nodes those have in all
	spared   spared
	tests    map[testsOn][]*job // the jobs of runs that are reviews, oldest first
	byKey    map[string]*job
	open     map[string]*job
	offered  map[string][]*task // by node: what it has been given, and has not ended
	held     map[string]bool    // runs whose jobs wait for Release
}

type job struct {
	spec     *proto.Job
	killed   bool
	lineup   []task // in the order of spec.Nodes
	tasks    map[string]*task
	ended    []*task // in the order that they did
	failures int     // how many of those went wrong; a node that was skipped or held tells nothing of the job

	// The rest is not stored, and starts afresh with the master.
	pace
	call       *proto.Call // nil until needed, and once the job is over
	next       int         // the first of spec.Nodes that has not had its turn
	first      int         // no task of the lineup before it is active
	active     int         // how many are
	packed     packedOffer
	recovered  bool
	restored   bool          // it was open in a backup
	lastAnswer time.Duration // when a node last answered for the first time
	checkedAt  time.Duration // for deadlines
	news       chan struct{} // closed when a task ends; nil while nobody waits
}

func (j *job) done() bool { return len(j.ended) == len(j.tasks) }

// activeTasks yields those that are active. They may end meanwhile.
func (j *job) activeTasks(yield func(*task) bool) {
	for j.first < j.next && !j.lineup[j.first].active {
		j.first++
	}
	for at := j.first; at < j.next; at++ {
		if t := &j.lineup[at]; t.active && !yield(t) {
			return
		}
	}
}

// task is a job on one node.
type task struct {
	job    *job
	node   string
	status proto.NodeStatus
	// session is the minion that has the go-ahead, or that is running a job that needs none.
	session       string
	granted       bool
	outcome, late store.Ref
	// provisional stands if the minion goes away before it has said more. Its journal has the same.
	provisional *proto.Outcome
	forgotten   bool // it is held, and its minion has said that it does not have it

	active                 bool // it has had its turn, and has not ended
	answered               bool // the minion has said that it has the job
	since, sentAt, heardAt time.Duration
}

// abandoned reports whether the master has stopped waiting for a task that may still be running.
func (t *task) abandoned() bool {
	return t.status == proto.NodeStatus_NODE_STATUS_TIMEOUT && t.late == store.Ref{}
}

// New returns a board with no jobs, for the store to load.
func New(st *store.Store, sealer *store.Sealer, clock *store.Clock, nodes *fleet.Fleet, feed *events.Feed) *Board {
	b := &Board{
		store: st, sealer: sealer, clock: clock, fleet: nodes, feed: feed, catalog: sync.OnceValues(catalog.Load),
		jobs: map[string]*job{}, byKey: map[string]*job{}, open: map[string]*job{}, offered: map[string][]*task{},
		held: map[string]bool{}, tests: map[testsOn][]*job{}, ReviewKeeps: func(*store.Tx, string) bool { return false },
	}
	nodes.Observe(fleet.Observer{Removed: b.nodeRemoved, Held: b.nodeHeld})
	return b
}

// Observe has observer called once for each node of each job, inside the
// transaction that records its final status. The return of a sealed job is in the
// clear. observer may Start and Kill jobs. Observe comes before the master serves.
func (b *Board) Observe(observer func(*store.Tx, *proto.Job, *proto.Outcome)) {
	b.observers = append(b.observers, observer)
}

// Apply implements store.Part.
func (b *Board) Apply(_ *store.Tx, record *proto.Record, at store.Ref) {
	switch kind := record.Kind.(type) {
	case *proto.Record_Job:
		b.add(kind.Job)
	case *proto.Record_JobStarted:
		if t := b.task(kind.JobStarted.Job, kind.JobStarted.Node); t != nil {
			t.grant(kind.JobStarted.Session)
		}
	case *proto.Record_JobOutcome:
		outcome := kind.JobOutcome.Outcome
		if t := b.task(kind.JobOutcome.Job, outcome.Node); t != nil && t.status.Final() {
			t.late = at
		} else if t != nil {
			b.end(t, outcome.Status, at)
		}
	case *proto.Record_JobKilled:
		b.jobs[kind.JobKilled].killed = true
	case *proto.Record_JobForgotten:
		b.remove(b.jobs[kind.JobForgotten])
	case *proto.Record_JobCheckpoint:
		b.restore(kind.JobCheckpoint)
	case *proto.Record_Restored:
		for _, j := range b.open {
			j.restored = true
		}
	}
}

func (b *Board) task(id, node string) *task {
	if j := b.jobs[id]; j != nil {
		return j.tasks[node]
	}
	return nil
}

func (t *task) grant(session string) {
	t.status, t.session, t.granted, t.answered = proto.NodeStatus_NODE_STATUS_RUNNING, session, true, true
}

func (b *Board) add(spec *proto.Job) *job {
	count := len(spec.Nodes)
	j := &job{spec: spec, lineup: make([]task, count), tasks: make(map[string]*task, count), ended: make([]*task, 0, count)}
	for at, node := range spec.Nodes {
		j.lineup[at] = task{job: j, node: node}
		j.tasks[node] = &j.lineup[at]
	}
	b.jobs[spec.Id], b.open[spec.Id] = j, j
	b.history, b.outcomes = append(b.history, j), b.outcomes+len(j.tasks)
	if spec.IdempotencyKey != "" {
		b.byKey[spec.IdempotencyKey] = j
	}
	for _, key := range j.testKeys() {
		b.tests[key] = append(b.tests[key], j)
	}
	return j
}

func (b *Board) end(t *task, status proto.NodeStatus, at store.Ref) {
	j := t.job
	t.status, t.outcome, t.session, t.provisional = status, at, "", nil
	j.ended = append(j.ended, t)
	if status != proto.NodeStatus_NODE_STATUS_OK && status != proto.NodeStatus_NODE_STATUS_SKIPPED && status != proto.NodeStatus_NODE_STATUS_HELD {
		j.failures++
	}
	if t.active {
		t.active, j.active = false, j.active-1
		b.offered[t.node] = slices.DeleteFunc(b.offered[t.node], func(other *task) bool { return other == t })
	}
	if j.done() {
		j.call, j.packed = nil, packedOffer{}
		delete(b.open, j.spec.Id)
	}
	if j.news != nil {
		close(j.news)
		j.news = nil
	}
}

func (b *Board) remove(j *job) {
	at := slices.Index(b.history, j)
	// It is nearly always the first, which this drops without moving the rest.
	copy(b.history[1:at+1], b.history[:at])
	b.history[0] = nil
	b.history, b.outcomes = b.history[1:], b.outcomes-len(j.tasks)
	delete(b.jobs, j.spec.Id)
	delete(b.byKey, j.spec.IdempotencyKey)
	if at < b.spared.passed {
		b.spared = spared{}
	}
	for _, key := range j.testKeys() {
		b.tests[key] = without(b.tests[key], j)
		if len(b.tests[key]) == 0 {
			delete(b.tests, key)
		}
	}
}

// without moves the jobs before the one that goes, since that is nearly always the oldest.
func without(jobs []*job, gone *job) []*job {
	at := slices.Index(jobs, gone)
	if at < 0 {
		return jobs
	}
	copy(jobs[1:], jobs[:at])
	jobs[0] = nil
	return jobs[1:]
}

// Checkpoint implements store.Part.
func (b *Board) Checkpoint(_ *store.Tx, emit func(*proto.Record)) (oldest uint64) {
	for _, j := range b.history {
		saved := &proto.JobCheckpoint{Job: j.spec, Killed: j.killed}
		for _, t := range j.ended {
			saved.Tasks = append(saved.Tasks, &proto.JobCheckpoint_Task{Node: t.node, Status: t.status, Outcome: t.outcome.Location(), Late: t.late.Location()})
			if oldest == 0 || t.outcome.Sequence < oldest {
				oldest = t.outcome.Sequence
			}
		}
		for at := range j.lineup {
			if t := &j.lineup[at]; t.granted && !t.status.Final() {
				saved.Tasks = append(saved.Tasks, &proto.JobCheckpoint_Task{Node: t.node, Status: t.status, Session: t.session})
			}
		}
		emit(&proto.Record{Kind: &proto.Record_JobCheckpoint{JobCheckpoint: saved}})
	}
	return oldest
}

func (b *Board) restore(saved *proto.JobCheckpoint) {
	j := b.add(saved.Job)
	j.killed = saved.Killed
	for _, state := range saved.Tasks {
		if t := j.tasks[state.Node]; state.Status.Final() {
			t.late = store.RefOf(state.Late)
			b.end(t, state.Status, store.RefOf(state.Outcome))
		} else {
			t.grant(state.Session)
		}
	}
}

// Snapshots returns those that unfinished jobs hold.
func (b *Board) Snapshots(*store.Tx) []string {
	var held []string
	for _, j := range b.open {
		if j.spec.Snapshot != "" {
			held = append(held, j.spec.Snapshot)
		}
		for _, trees := range j.spec.Trees {
			held = append(held, trees.Snapshot)
		}
	}
	return held
}
