package engine

import (
	"context"

	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

func (c *call) undoOf(ctx context.Context, change state.Change) undo.Change {
	own := undo.State{Module: c.chunk.Module, Function: c.chunk.Function, ID: c.chunk.ID, Name: c.chunk.Name}
	return undo.Change{State: own, Watched: state.Watched(ctx), Subjects: change.Undo}
}

// applyUndoably makes a change once the way back is kept.
func (c *call) applyUndoably(ctx context.Context, change state.Change, described undo.Change) (r result) {
	defer c.survive(func(crash result) { r = crash })
	state.Forget(ctx)
	warnings, err := undo.Around(ctx, c.env, described, func() bool {
		// A deferred change has its way back long before its turn, and the job may have been killed since.
		if ctx.Err() != nil {
			r = *interrupted(ctx)
			return false
		}
		r = apply(ctx, change)
		return r.changed()
	})
	if err != nil {
		return failure(err)
	}
	if c.warnings = append(c.warnings, warnings...); r.changed() {
		c.warnings = append(c.warnings, undo.Warnings(c.env, described)...)
	}
	return r
}

// listenedTo returns the states that a chunk listens to, as its requisites.
func (r *run) listenedTo(ctx context.Context, index int) (refs [][]state.Ref) {
	for _, requisite := range r.graph.chunks[index].Requisites {
		if requisite.Kind == "listen" {
			refs = append(refs, r.survey(ctx, requisite).refs)
		}
	}
	return refs
}
