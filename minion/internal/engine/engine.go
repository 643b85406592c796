// Package engine runs compiled states: it honours their requisites and guards, calls
// the two halves of each state function, and reports in Salt's shape.
package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"orch/internal/salt/function"
	"orch/internal/salt/sls"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
	"orch/minion/internal/state"
)

// Engine holds the state functions. Many goroutines may use one.
type Engine struct {
	states map[string]state.Func
	// own finds the functions of a tree, which come before those in states. It may be nil.
	own func(env *function.Env, name string) (state.Func, bool, error)
}

// New returns an engine with the given state functions. own, unless nil, is asked for each name first.
func New(states []state.Func, own func(env *function.Env, name string) (state.Func, bool, error)) *Engine {
	e := &Engine{states: make(map[string]state.Func, len(states)), own: own}
	for _, f := range states {
		e.states[f.Name] = f
	}
	return e
}

func (e *Engine) find(env *function.Env, name string) (state.Func, error) {
	if e.own != nil {
		if f, found, err := e.own(env, name); found || err != nil {
			return f, err
		}
	}
	if f, found := e.states[name]; found {
		return f, nil
	}
	return state.Func{}, fmt.Errorf("there is no state function %q%s", name, suggest.Hint(name, slices.Collect(maps.Keys(e.states))))
}

// run is one pass through a program. Only its own goroutine touches it.
type run struct {
	engine *Engine
	env    *function.Env
	graph  graph
	// started is by index of chunk, and nil for one that has not had its turn.
	started   []*turn
	order     []*turn
	predicted map[int]result
	// surveyed holds the groups whose members all have a result.
	surveyed map[group]survey
	// anyPending is set once a state has only been predicted to change the node.
	anyPending bool
	deferred   *deferred
	// left holds the chunks that come after the current one.
	left []int
}

// turn is a state that has started. result may be read once done is closed, or if done is nil and it is not deferred.
type turn struct {
	chunk  *sls.Chunk
	done   chan struct{}
	result result
	// deferred is the run's, and isDeferred is set while this state's change waits there.
	deferred   *deferred
	isDeferred bool
}

func (t *turn) wait() result {
	// A parallel state may itself be waiting for a file.
	if t.isDeferred || t.done != nil {
		t.deferred.flush()
	}
	if t.done != nil {
		<-t.done
	}
	return t.result
}

func (e *Engine) runAll(ctx context.Context, env *function.Env, program *sls.Program) (any, error) {
	all := make([]int, len(program.Chunks))
	for index := range all {
		all[index] = index
	}
	return e.run(ctx, env, program, all)
}

// run goes through the chosen chunks, which are in an order that suits their requisites.
// The error is a [function.Failed] with the report when a state failed.
func (e *Engine) run(ctx context.Context, env *function.Env, program *sls.Program, chosen []int) (any, error) {
	program.ExpectSources(env, chosen)
	own := *env
	r := &run{
		engine: e, env: &own, graph: newGraph(program.Chunks),
		started: make([]*turn, len(program.Chunks)), predicted: map[int]result{}, surveyed: map[group]survey{},
	}
	var foresight *state.Foresight
	// A parallel state may change the node at any moment.
	if !slices.ContainsFunc(program.Chunks, isParallel) {
		foresight = &state.Foresight{Upcoming: r.upcoming}
	}
	ctx = state.WithForesight(ctx, foresight)
	r.deferred = &deferred{ctx: ctx, env: r.env}
	own.Deferred = r.deferred
	for i, index := range chosen {
		r.left = chosen[i+1:]
		r.started[index] = r.start(ctx, index)
		r.order = append(r.order, r.started[index])
		r.followUp(ctx, r.started[index])
		if r.failsHard(r.started[index]) {
			break
		}
	}
	for _, t := range r.order {
		t.wait()
	}
	r.notifyListeners(ctx, chosen)
	return report(r.order, program.Warnings)
}

func isParallel(chunk *sls.Chunk) bool { return value.Truthy(chunk.Args.At("parallel")) }

func (r *run) failsHard(t *turn) bool {
	return !r.env.Test && value.Truthy(t.chunk.Args.At("failhard")) && t.wait().status == failed
}

func (r *run) start(ctx context.Context, index int) *turn {
	t := &turn{chunk: r.graph.chunks[index], deferred: r.deferred}
	mayDefer := r.engine.mayDefer(t.chunk)
	if !mayDefer {
		r.deferred.flush()
	}
	c, stop := r.prepare(ctx, r.env, index)
	if stop != nil {
		t.result = *stop
		return t
	}
	// The tree may have a function of its own by that name.
	if mayDefer && c.function.Defers && c.function.OnWatch == nil {
		c.turn = t
	} else {
		r.deferred.flush()
	}
	if !isParallel(t.chunk) {
		t.result = c.execute(ctx)
		r.anyPending = r.anyPending || t.result.status == pending
		return t
	}
	// The guards are asked in the state's turn, before later states change what they see.
	if skipped := c.guard(ctx); skipped != nil {
		t.result = c.finish(*skipped)
		return t
	}
	r.anyPending = r.anyPending || r.env.Test
	own := *r.env
	own.Grains, own.Pillar, own.Deferred = value.DeepCopy(own.Grains), value.DeepCopy(own.Pillar), nil
	c.env, c.admitted, t.done = &own, true, make(chan struct{})
	go func() {
		defer close(t.done)
		t.result = c.execute(ctx)
	}()
	return t
}

// prepare returns the call that a chunk is due, or else the result that says why it does not run.
func (r *run) prepare(ctx context.Context, env *function.Env, index int) (*call, *result) {
	chunk := r.graph.chunks[index]
	var refs [][]state.Ref
	var doubts []string
	verdict := r.graph.judge(index, func(requisite sls.Requisite) tally {
		found := r.survey(ctx, requisite)
		refs, doubts = append(refs, found.refs), append(doubts, found.doubts...)
		return found.tally
	})
	if verdict.stop != nil {
		verdict.stop.warnings = doubts
		return nil, verdict.stop
	}
	c, stop := r.engine.newCall(ctx, env, chunk)
	if c != nil {
		c.requisites, c.notified, c.warnings = refs, verdict.notified, append(c.warnings, doubts...)
		// A prereq looks ahead, past states that have yet to run.
		c.afterPending = r.anyPending || env.Test != r.env.Test
	}
	return c, stop
}

// survey is how the targets of a requisite went.
type survey struct {
	tally  tally
	refs   []state.Ref
	doubts []string
}

func (r *run) survey(ctx context.Context, requisite sls.Requisite) survey {
	found, known := r.surveyed[groupOf(requisite)]
	if known {
		return found
	}
	for _, target := range requisite.Targets {
		var outcome result
		other := r.graph.chunks[target]
		switch {
		case requisite.Kind == "prereq":
			outcome = r.predict(ctx, target)
			for _, warning := range outcome.warnings {
				found.doubts = append(found.doubts, "in looking ahead to "+other.ID+": "+warning)
			}
		case r.started[target] != nil:
			outcome = r.started[target].wait()
		default:
			continue
		}
		found.tally.add(other, outcome)
		found.refs = append(found.refs, state.Ref{
			Module: other.Module, Function: other.Function, Name: other.Name, ID: other.ID, Kind: requisite.Kind, Changed: outcome.changed(),
		})
	}
	if found.tally.count == len(requisite.Targets) {
		r.surveyed[groupOf(requisite)] = found
	}
	return found
}

// predict returns what a chunk that has not had its turn would do, for a prereq on it.
func (r *run) predict(ctx context.Context, index int) result {
	if _, known := r.predicted[index]; !known {
		testing := *r.env
		testing.Test = true
		if c, stop := r.prepare(ctx, &testing, index); stop != nil {
			r.predicted[index] = *stop
		} else {
			prediction := c.execute(ctx)
			if prediction.declined { // In its turn it will make that call, and may change things.
				prediction = result{status: pending, warnings: prediction.warnings}
			}
			r.predicted[index] = prediction
		}
	}
	return r.predicted[index]
}

// notifyListeners lets each state that listens to a changed one react, once, after all others.
func (r *run) notifyListeners(ctx context.Context, chosen []int) {
	changed := func(index int) bool { return r.started[index] != nil && r.started[index].result.changed() }
	for _, index := range r.graph.listeners(chosen, changed) {
		chunk := r.graph.chunks[index]
		listener := *chunk
		listener.ID, listener.Function = "listener_"+chunk.ID, "mod_watch"
		t := &turn{chunk: &listener}
		c, stop := r.engine.newCall(ctx, r.env, chunk)
		switch {
		case stop != nil:
			t.result = *stop
		case c.function.OnWatch == nil:
			t.result = failure(chunk.Position.Errorf("%s cannot react to listen; use onchanges", c.function.Name))
		default:
			c.requisites = r.listenedTo(ctx, index)
			t.result = c.finish(c.persist(ctx, c.function.OnWatch))
		}
		if r.order = append(r.order, t); r.failsHard(t) {
			return
		}
	}
	for _, index := range chosen {
		for _, requisite := range r.graph.chunks[index].Requisites {
			if requisite.Err != nil {
				dangling := *r.graph.chunks[index]
				dangling.ID, dangling.Function = "listener_"+dangling.ID, "listen"
				r.order = append(r.order, &turn{chunk: &dangling, result: failure(requisite.Err)})
				break
			}
		}
	}
}
