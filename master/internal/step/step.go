// Package step is what a step that acts from the master is given, and what it gives back.
//
// A crash can repeat such a step, so it is idempotent. Its context ends at its deadline,
// at an abort and when the master stops.
package step

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/orchestrate"
	"orch/proto"
)

const tidyTimeout = time.Minute

// ErrSilent is the error of a minion that did not answer.
var ErrSilent = errors.New("it did not answer")

// Minions is the nodes of one cluster.
type Minions interface {
	// Nodes returns them as they are now, sorted by ID. A node's grains are as new as its latest result.
	Nodes() []orchestrate.Node
	// Call runs a function on a minion as a job, and returns what it did. The error of one that did not answer is [ErrSilent].
	Call(ctx context.Context, minion, function string, keywords *value.Dict) (any, error)
	// CallSealed is Call for a function whose arguments or return are secret.
	CallSealed(ctx context.Context, minion, function string, keywords *value.Dict) (any, error)
	// Carry is CallSealed for data in bulk. The function sees no pillar, so nothing is masked, and the job is not kept.
	Carry(ctx context.Context, minion, function string, keywords *value.Dict) (any, error)
}

// Fleet is the nodes of every cluster, for the steps that reach past their own.
type Fleet interface {
	Nodes() []orchestrate.Node
	// Call is that of [Minions], with texts among the arguments marked secret.
	Call(ctx context.Context, minion, function string, keywords *value.Dict, secrets ...string) (any, error)
	CreateToken(*proto.TokenCreateRequest) (*proto.TokenCreateResponse, error)
}

// Env is what a step can see and reach.
type Env struct {
	Cluster string
	Shared  *Shared
	Minions Minions
	Fleet   Fleet
	// Pillar is the run's, and must not be changed.
	Pillar *value.Dict
	Tree   fs.FS
	// Templates returns what a template sees, with a node's grains or with nil.
	Templates func(grains *value.Dict) *function.Env
	// PillarOf renders a node's own pillar, and returns the texts in it that are secret.
	PillarOf func(ctx context.Context, node orchestrate.Node) (pillar *value.Dict, secrets []string, err error)
	// DeleteKey forgets a node, if it still has that enrolment, and reports whether it did.
	DeleteKey func(id, enrolment string) (bool, error)

	// Run is how the run began. It is nil outside a run.
	Run *proto.RunStarted
	// Skipped are the nodes that the run goes on without.
	Skipped []string
	// Node is the minion that the step is about, if it is about one.
	Node string
	// Test is set where nothing may be changed.
	Test bool
	// Confirms is set where the step succeeded before a resume, and need only see that it still holds.
	Confirms bool
	// Window returns how the window around the step stands now.
	Window func() orchestrate.Window
	// Progress, if set, takes each line that is said.
	Progress func(line string)
	// Lifetime ends when the master stops.
	Lifetime context.Context
}

// Say adds a line to the run's progress. Each one is stored.
func (e *Env) Say(format string, args ...any) {
	if e.Progress != nil {
		e.Progress(fmt.Sprintf(format, args...))
	}
}

// Tidying returns a context in which to undo things after the deadline or an abort.
// If the master is stopping it is over already, since the step will be repeated.
func (e *Env) Tidying() (context.Context, context.CancelFunc) {
	return context.WithTimeout(e.Lifetime, tidyTimeout)
}

// Result is how a step came out. Its Changes count even beside an error.
type Result struct {
	// Changes says what changed, or would under test, in one short line each.
	Changes []string
	Comment string
	// Return is a value as package value has them. It is kept only if it is small.
	Return any
}

// Changed returns a result with one change.
func Changed(format string, args ...any) Result {
	return Result{Changes: []string{fmt.Sprintf(format, args...)}}
}
