// Package orchestrate decides what a run of a plan does next. It does no I/O.
//
// A run is a journal of facts. [Prepare] makes the first one. [Run.Apply] takes each
// fact in turn, and returns what to record with it and what to ask for; the answers
// come back as further facts. The caller records first, and only then acts. After a
// crash it calls [Replay], and makes the [Run.Open] asks again.
package orchestrate

import (
	"errors"
	"fmt"

	"orch/internal/plan"
	"orch/orchestrate/internal/machine"
	"orch/orchestrate/internal/preflight"
	"orch/proto"
)

// What a run asks for, and what it is started from.
type (
	// Output is what follows from a fact.
	Output = machine.Output
	// Ask is something that a run needs done.
	Ask = machine.Ask
	// Job asks for a call on nodes.
	Job = machine.Job
	// Render asks for a plan.
	Render = machine.Render
	// Resolve asks which nodes match a target.
	Resolve = machine.Resolve
	// Sleep asks to be told when a time has elapsed.
	Sleep = machine.Sleep
	// Await asks to be told when a node is back from a reboot.
	Await = machine.Await
	// Opening asks to be told when a maintenance window is open.
	Opening = machine.Opening
	// Query asks whether a Prometheus has a sample.
	Query = machine.Query
	// Action asks for a function to be run on the master.
	Action = machine.Action
	// Operation asks for a step to be done from the master.
	Operation = machine.Operation
	// Window is the orch.rolling step that an operation is part of.
	Window = machine.Window

	// World is the fleet, tree, pillar and ledger at one moment.
	World = preflight.World
	// Fleet is the nodes of one cluster.
	Fleet = preflight.Fleet
	// Node is a node as the master knows it.
	Node = preflight.Node
)

// Prepare checks a plan and all its sub-plans. It returns the fact that starts the run,
// for the caller to give an ID, and the nodes that the run would change.
func Prepare(world World, request *proto.RunRequest) (started *proto.RunStarted, locks []string, err error) {
	return preflight.Prepare(world, request)
}

// CheckConsent refuses to start a run that deletes something, unless the operator has agreed.
func CheckConsent(started *proto.RunStarted) error { return preflight.CheckConsent(started) }

// Migrations returns how each migration stands on the nodes of the world's cluster.
func Migrations(world World) *proto.MigrationList { return preflight.Migrations(world) }

// Run is the state of one run. It is for one goroutine at a time.
type Run struct{ machine machine.Machine }

// New returns a run that is ready for the fact that starts it.
func New(vocabulary *plan.Vocabulary) *Run { return &Run{machine.Machine{Vocabulary: vocabulary}} }

// Replay returns the run that a journal leads to.
func Replay(vocabulary *plan.Vocabulary, journal []*proto.RunEntry) (*Run, error) {
	if len(journal) == 0 {
		return nil, errors.New("the journal is empty")
	} else if journal[0].GetStarted().GetFormat() > machine.Format {
		return nil, errors.New("a newer version of orch started it; upgrade this master")
	}
	run := New(vocabulary)
	for i, entry := range journal {
		if _, taken := run.Apply(entry); !taken {
			return nil, fmt.Errorf("entry %d of the journal does not follow from those before it", i+1)
		}
	}
	return run, nil
}

// Apply takes one fact. If the run has no use for it, as with a second answer to one
// ask, it reports false, and the fact is not to be recorded.
func (r *Run) Apply(entry *proto.RunEntry) (Output, bool) { return r.machine.Apply(entry) }

// Check returns why the run would not take an operator's order, or nil.
func (r *Run) Check(order *proto.RunEntry) error { return r.machine.Check(order) }

// Approval returns the order that passes a gate, or with no name the run's first.
func (r *Run) Approval(gate string) (*proto.RunEntry, error) { return r.machine.Approval(gate) }

// Gate returns the name of the gate that has waited longest for approval, or "".
func (r *Run) Gate() string { return r.machine.Gate() }

// Digest returns what the journal keeps of a node's result of a job, or of an action's.
func (r *Run) Digest(ask, node string, status proto.NodeStatus, returned any, comment string) *proto.StepResult {
	return r.machine.Digest(ask, node, status, returned, comment)
}

// Revision returns a function that checks the plan against the world as it now is, and
// makes the fact that resumes the run. That function no longer touches r, and may take its time.
func (r *Run) Revision(order *proto.RunOrder) func(World) (resumed *proto.RunResumed, locks []string, err error) {
	frozen := r.machine.Scope().Clone()
	return func(world World) (*proto.RunResumed, []string, error) { return preflight.Revise(world, frozen, order) }
}

// Watches reports whether a step may wait for an event with this tag.
func (r *Run) Watches(tag string) bool { return r.machine.Watches(tag) }

// Open returns the asks that have not been answered.
func (r *Run) Open() []Ask { return r.machine.Open() }

// Window returns how the window around an open operation stands.
func (r *Run) Window(ask string) Window { return r.machine.Window(ask) }

// Started returns the run's first fact.
func (r *Run) Started() *proto.RunStarted { return r.machine.Scope().Started }

// Snapshot returns the name of the tree that the run uses now.
func (r *Run) Snapshot() string { return r.machine.Snapshot() }

// Summary returns the run in one line's worth.
func (r *Run) Summary() *proto.RunSummary { return r.machine.Summary() }

// View returns how the run stands.
func (r *Run) View(detail proto.RunWaitRequest_Detail) *proto.RunView { return r.machine.View(detail) }

// Events returns every line of progress so far.
func (r *Run) Events() []*proto.RunEvent { return r.machine.Events() }
