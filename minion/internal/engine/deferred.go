package engine

import (
	"context"
	"slices"
	"time"

	"orch/internal/salt/function"
	"orch/internal/salt/function/catalog"
	"orch/internal/salt/sls"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

// deferred holds the changes of consecutive states, each to a path of its own, which are then made with shared syncs.
// They are made before anything could tell that they had waited: see [function.Deferred].
type deferred struct {
	ctx     context.Context
	env     *function.Env
	members []member
	paths   disk.Pending
}

// member is a state that has looked, and whose change is still to be made.
type member struct {
	*call
	ctx    context.Context
	change state.Change
}

// mayDefer reports whether a state can look while earlier changes wait. It cannot with a guard or anything else that the engine acts on.
func (e *Engine) mayDefer(chunk *sls.Chunk) bool {
	if !e.states[chunk.Module+"."+chunk.Function].Defers {
		return false
	}
	for key := range chunk.Args.All() {
		if catalog.IsGlobal(value.Str(key)) {
			return false
		}
	}
	looksAhead := slices.ContainsFunc(chunk.Requisites, func(r sls.Requisite) bool { return r.Kind == "prereq" })
	// A name that starts with ~ is looked up among the node's users.
	return !looksAhead && len(chunk.Name) > 0 && chunk.Name[0] == '/'
}

// add reports whether the change can wait. If it cannot, the earlier ones have been made.
func (d *deferred) add(ctx context.Context, c *call, change state.Change) bool {
	if len(d.members) == disk.MaxTogether {
		d.flush()
	}
	if change.Only == "" || !d.paths.Add(change.Only) {
		d.flush()
		return false
	}
	c.turn.isDeferred = true
	d.members = append(d.members, member{c, ctx, change})
	return true
}

// Await implements [function.Deferred].
func (d *deferred) Await(path string) {
	if d.paths.Affects(path) {
		d.flush()
	}
}

// AwaitAll implements [function.Deferred].
func (d *deferred) AwaitAll() {
	d.flush()
	state.Forget(d.ctx) // What follows may be a command.
}

func (d *deferred) flush() {
	members := d.members
	d.members, d.paths = nil, disk.Pending{}
	if len(members) == 0 {
		return
	}
	began := time.Now()
	results := d.apply(members)
	share := time.Since(began) / time.Duration(len(members))
	for i, m := range members {
		looked := m.turn.result.duration
		m.turn.result, m.turn.isDeferred = m.finish(results[i]), false
		m.turn.result.duration = looked + share
	}
}

// apply syncs the ways back, then the new contents, makes the changes in their order, and then has their folders synced.
func (d *deferred) apply(members []member) (results []result) {
	if d.ctx.Err() != nil {
		return slices.Repeat([]result{*interrupted(d.ctx)}, len(members))
	}
	defer members[0].survive(func(crash result) {
		results = append(results, slices.Repeat([]result{crash}, len(members)-len(results))...)
	})
	described := make([]undo.Change, len(members))
	var drafts []*disk.Draft
	for i, m := range members {
		described[i] = m.undoOf(m.ctx, m.change)
		if m.change.Draft != nil {
			drafts = append(drafts, m.change.Draft)
		}
	}
	undo.Ahead(d.ctx, d.env, described)
	unsynced := disk.Together(d.ctx, drafts, func() {
		for i, m := range members {
			results = append(results, m.applyUndoably(m.ctx, m.change, described[i]))
		}
	}, func(folder string) error { return undo.SyncLater(d.env, folder) })
	for i, m := range members {
		if err := unsynced[m.change.Draft]; err != nil {
			results[i].status, results[i].comment = failed, joinLines(results[i].comment, err.Error())
		}
	}
	return results
}
