package step

import (
	"context"
	"reflect"
	"sync"

	"orch/internal/plan"
)

// Operation is a kind of step as one type: its fields are the arguments, and its methods the conduct and the work.
type Operation interface {
	plan.Operation
	Do(context.Context, *Env) (Result, error)
}

// KindOf returns the kind that A declares.
func KindOf[A any, P interface {
	*A
	Operation
}]() plan.Kind {
	return plan.KindOf[A, P]()
}

// Extension is all that the master knows of a system that runs on its nodes. Its functions change nothing, and may be unset.
type Extension struct {
	plan.Extension
	// Select answers an orch.select with its word: it sets the Due or the Replacement of the run's preview, leaving out spared.
	Select func(ctx context.Context, env *Env, spared []string) error
	// CheckStart may refuse a run of these steps, and add to its preview.
	CheckStart func(ctx context.Context, env *Env, steps []*plan.Step) error
	// CheckResume may refuse to go on. Of the nodes that are skipped, leaving are those that were not before.
	CheckResume func(ctx context.Context, env *Env, steps []*plan.Step, leaving []string) error
}

// Shared is what all the steps in one cluster share, for as long as the master runs.
type Shared struct {
	// Minions make their calls outside any run.
	Minions Minions
	kept    sync.Map
}

// Keep returns the cluster's one T, such as a client. The first call creates it.
func Keep[T any](shared *Shared, create func(Minions) T) T {
	kept, found := shared.kept.Load(reflect.TypeFor[T]())
	if !found {
		kept, _ = shared.kept.LoadOrStore(reflect.TypeFor[T](), create(shared.Minions))
	}
	return kept.(T)
}

// Sharing returns a [Shared] that has its T already.
func Sharing[T any](kept T) *Shared {
	shared := &Shared{}
	Keep(shared, func(Minions) T { return kept })
	return shared
}
