package state

import (
	"context"
	"slices"
	"strings"

	"orch/minion/internal/undo"
)

// Ref is a state that the current one names in a requisite.
type Ref struct {
	Module, Function, Name, ID string
	// Kind is the requisite: "require", "watch_any" and so on.
	Kind    string
	Changed bool
}

type refsKey struct{}

// WithRequisites returns a context for a state with these requisites. Many states may share the targets of one.
func WithRequisites(ctx context.Context, refs [][]Ref) context.Context {
	return context.WithValue(ctx, refsKey{}, refs)
}

// Requisites returns the states that the one being run names, or that name it in an _in form.
func Requisites(ctx context.Context) []Ref {
	refs, _ := ctx.Value(refsKey{}).([][]Ref)
	return slices.Concat(refs...)
}

// Required returns those of [Requisites] that are required.
func Required(ctx context.Context) []Ref {
	var required []Ref
	for _, ref := range Requisites(ctx) {
		if ref.Kind == "require" {
			required = append(required, ref)
		}
	}
	return required
}

// Watched returns those of [Requisites] whose changes the state reacts to.
func Watched(ctx context.Context) []undo.State {
	refs, _ := ctx.Value(refsKey{}).([][]Ref)
	var watched []undo.State
	for _, targets := range refs {
		if len(targets) == 0 || !slices.Contains([]string{"watch", "onchanges", "listen"}, strings.TrimSuffix(targets[0].Kind, "_any")) {
			continue
		}
		for _, ref := range targets {
			if ref.Changed {
				watched = append(watched, undo.State{Module: ref.Module, Function: ref.Function, ID: ref.ID, Name: ref.Name})
			}
		}
	}
	return watched
}
