// Package machine is a run as a function of its journal. It reads no clock, file or
// network, and never ranges over a map where the order would show.
package machine

import (
	"fmt"

	"orch/internal/plan"
	"orch/internal/salt/mark/reported"
	"orch/internal/salt/mark/secret"
	"orch/orchestrate/internal/scope"
	"orch/proto"
)

// Format is the version of the rules by which new journals are read. Every earlier one is read too, so a
// change that would lead an old journal to other asks raises it, and holds only where Started.Format is as high.
//
// In 2, a run may lack leave to delete, an approval names its gate, and a resume may settle hooks.
const Format = 2

const (
	pending     = proto.NodeStatus_NODE_STATUS_PENDING
	running     = proto.NodeStatus_NODE_STATUS_RUNNING
	ok          = proto.NodeStatus_NODE_STATUS_OK
	failed      = proto.NodeStatus_NODE_STATUS_FAILED
	unreachable = proto.NodeStatus_NODE_STATUS_UNREACHABLE
	timeout     = proto.NodeStatus_NODE_STATUS_TIMEOUT
	interrupted = proto.NodeStatus_NODE_STATUS_INTERRUPTED
	skipped     = proto.NodeStatus_NODE_STATUS_SKIPPED
)

// Output is what follows from a fact. The fact and Ledger are recorded first, in
// one commit; only then may the asks have any effect.
type Output struct {
	Asks   []Ask
	Ledger []*proto.LedgerEntry
	// Kill holds the IDs of jobs and operations to end.
	Kill []string
}

// Machine is the state of one run. With its Vocabulary set, it is ready for the fact that starts it.
type Machine struct {
	Vocabulary *plan.Vocabulary

	scope    *scope.Scope
	root     *frame
	snapshot string
	trees    *proto.Pinned
	secrets  secret.Set
	reported reported.Texts
	operator string

	now, startedMs int64
	endedMs        int64 // 0 until the run ends
	outcome        proto.RunStatus
	reason         string
	paused         bool
	aborted        bool
	resumes        int
	mayNotDelete   bool
	heldAndSkipped []string // they keep the run from succeeding, until an operator skips them by name

	open      map[string]*open
	asked     int
	inFlight  int     // how many of open are not idle
	approval  []*open // may hold closed ones
	firstGate *open
	opening   *open               // the latest wait for a maintenance window; it may be closed
	adopted   map[scope.Debt]bool // hooks that a resume found to be done already
	seen      eventLog
	answered  map[string]bool // nodes that have returned a result in this run
	rebooted  map[string]bool // nodes that an orch.reboot step has seen come back
	firstRan  map[string]bool // migrations whose first hook this run has put in the ledger

	events []*proto.RunEvent
	output Output
	queue  []func() // what is still to follow from the present fact
}

// Apply takes one fact. If the run has no use for it, as with a second answer to
// one ask, it reports false, and the fact is not to be recorded.
func (m *Machine) Apply(entry *proto.RunEntry) (Output, bool) {
	if !m.wants(entry) {
		return Output{}, false
	}
	m.now, m.output = entry.TimeMs, Output{}
	was := m.Status()
	switch fact := entry.Fact.(type) {
	case *proto.RunEntry_Started:
		m.start(fact.Started, entry.Operator)
	case *proto.RunEntry_Resumed:
		m.resume(fact.Resumed, entry.Operator)
	case *proto.RunEntry_Paused:
		m.paused = true
		m.say(nil, "", false, "pausing%s: the nodes in flight finish, and no other starts", by(entry.Operator))
		m.callOffOpenings()
	case *proto.RunEntry_Approved:
		o := m.approved(entry)
		o.close()
		o.answer(entry)
	case *proto.RunEntry_Aborted:
		m.abort(entry.Operator)
	case *proto.RunEntry_Event:
		m.seen.add(fact.Event)
	case *proto.RunEntry_Progress:
		m.open[entry.Ask].told(fact.Progress)
	default:
		m.open[entry.Ask].deliver(entry)
	}
	for i := 0; i < len(m.queue); i++ {
		m.queue[i]()
	}
	m.queue = nil
	if m.Status() == proto.RunStatus_RUN_STATUS_PAUSED && was != m.Status() {
		m.say(nil, "", false, "paused; to go on: %s", m.next())
	}
	return m.output, true
}

func (m *Machine) wants(entry *proto.RunEntry) bool {
	if m.scope == nil || entry.GetStarted() != nil {
		format := entry.GetStarted().GetFormat()
		return m.scope == nil && format >= 1 && format <= Format
	}
	switch fact := entry.Fact.(type) {
	case *proto.RunEntry_Resumed, *proto.RunEntry_Paused, *proto.RunEntry_Approved, *proto.RunEntry_Aborted:
		return m.Check(entry) == nil
	case *proto.RunEntry_Event:
		return m.endedMs == 0 && m.seen.wants(fact.Event)
	}
	o := m.open[entry.Ask]
	return o != nil && o.expects(entry)
}

// later puts off work until the present call has unwound, which keeps the stack
// shallow however many nodes finish at once.
func (m *Machine) later(work func()) { m.queue = append(m.queue, work) }

// Open returns the asks that have not been answered, in the order that they were made.
func (m *Machine) Open() []Ask {
	var asks []Ask
	for _, o := range inOrder(m.open) {
		if o.What != nil {
			asks = append(asks, o.Ask)
		}
	}
	return asks
}

// Scope returns what the run has frozen.
func (m *Machine) Scope() *scope.Scope { return m.scope }

// Snapshot returns the tree that the run uses now.
func (m *Machine) Snapshot() string { return m.snapshot }

func (m *Machine) test() bool { return m.scope.Started.Request.Test }

func (m *Machine) start(started *proto.RunStarted, operator string) {
	m.scope, m.snapshot, m.operator, m.startedMs = scope.New(started), started.Snapshot, operator, m.now
	m.trees = started.Trees
	m.open, m.answered, m.rebooted, m.firstRan = map[string]*open{}, map[string]bool{}, map[string]bool{}, map[string]bool{}
	m.mayNotDelete, m.adopted = started.MayNotDelete, map[scope.Debt]bool{}
	m.secrets.Add(started.Request.Secrets...)
	m.reported.Add(started.Request.Reported...)
	m.seen.watch(started.EventTags)
	m.root = &frame{machine: m, done: m.end}
	m.say(nil, "", false, "run %s of %s started", started.Run, started.Preview.Plan)
	if err := m.root.load(started.Plan); err != nil {
		m.end(ending{status: failed, comment: err.Error()})
		return
	}
	for i, expected := range started.Preview.Steps {
		m.root.steps[i].seat(expected.Nodes)
	}
	for _, node := range started.Nodes {
		for _, owed := range node.Owed {
			m.record(scope.Debt{Node: node.Id, Migration: owed.Migration, Hook: owed.Hook}, proto.HookStatus_HOOK_STATUS_PENDING)
		}
	}
	m.admit(started.Unreachable, started.Request.SkipUnreachable)
}

// admit lets the run go on, unless it would have to take a silent node out of service.
func (m *Machine) admit(silent []string, skip bool) {
	var stopping []string
	for _, id := range silent {
		for _, s := range m.root.steps {
			seat := s.seats[id]
			if seat == nil || seat.finished() || seat.status == running || s.status == ok || m.scope.Skips(id) {
				continue
			}
			if skip && s.changesNodes() {
				m.skipSilent(id)
			} else if s.needsEveryNode() && m.inFlight == 0 && len(m.open) == 0 {
				seat.status, seat.comment = unreachable, "it is not connected"
				s.status, s.comment = failed, "a node is unreachable, so nothing was started"
				m.say(s, id, true, "unreachable")
				if len(stopping) == 0 || stopping[len(stopping)-1] != id {
					stopping = append(stopping, id)
				}
			}
		}
	}
	if len(stopping) == 0 {
		m.later(m.root.advance)
		return
	}
	m.end(ending{status: failed, comment: fmt.Sprintf("unreachable: %s. Nothing was started; to go on without, resume with --skip %s",
		names(stopping), stopping[0])})
}

func (m *Machine) skip(id, why string) {
	m.scope.Skip(id)
	m.say(nil, id, false, "skipped: %s", why)
	for _, s := range m.root.steps {
		if seat := s.seats[id]; seat != nil && !seat.finished() && seat.status != running {
			seat.status, seat.comment = skipped, why
		}
	}
}

func (m *Machine) end(result ending) {
	m.endedMs, m.paused, m.reason = m.now, false, ""
	switch {
	case m.aborted:
		m.outcome = proto.RunStatus_RUN_STATUS_ABORTED
	case result.status == ok && len(m.heldAndSkipped) > 0:
		m.outcome, m.reason = proto.RunStatus_RUN_STATUS_FAILED, m.describeHeldAndSkipped()
	case result.status == ok:
		m.outcome = proto.RunStatus_RUN_STATUS_SUCCEEDED
	default:
		m.outcome, m.reason = proto.RunStatus_RUN_STATUS_FAILED, result.describe()
	}
	text := "run " + m.scope.Started.Run + " " + m.outcome.Word()
	if left := m.scope.Skipped(); len(left) > 0 {
		text += ", without " + names(left)
	}
	m.say(nil, "", m.outcome != proto.RunStatus_RUN_STATUS_SUCCEEDED, "%s", join(text, m.reason))
}

// Status returns how the run stands.
func (m *Machine) Status() proto.RunStatus {
	switch {
	case m.endedMs != 0:
		return m.outcome
	case m.inFlight == 0 && (m.paused || m.awaitedApproval() != nil):
		return proto.RunStatus_RUN_STATUS_PAUSED
	}
	return proto.RunStatus_RUN_STATUS_RUNNING
}
