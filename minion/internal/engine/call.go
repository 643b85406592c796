package engine

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"syscall"
	"time"

	"orch/internal/salt/function"
	"orch/internal/salt/function/args"
	"orch/internal/salt/function/catalog"
	"orch/internal/salt/sls"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

// call is one state whose requisites let it run.
type call struct {
	env        *function.Env
	chunk      *sls.Chunk
	function   state.Func
	requisites [][]state.Ref
	// turn is set if its change may be deferred.
	turn *turn
	// notified is set when something that it watches has changed.
	notified bool
	// admitted is set when the guards have been asked for the next attempt.
	admitted bool
	// afterPending is set under test when an earlier state would have changed the node.
	afterPending bool
	// refusal is set when an argument forbids the function to be called.
	refusal  error
	warnings []string
	started  time.Time
}

// newCall returns a call, or else the result that says why there is none.
func (e *Engine) newCall(ctx context.Context, env *function.Env, chunk *sls.Chunk) (*call, *result) {
	if ctx.Err() != nil {
		return nil, interrupted(ctx)
	}
	f, err := e.find(env, chunk.Module+"."+chunk.Function)
	if err != nil {
		return nil, new(failure(chunk.Position.Errorf("%w", err)))
	}
	c := &call{env: env, chunk: chunk, function: f, started: time.Now()}
	slipped := false
	for _, finding := range f.Entry().Review(chunk.Args, env.Environment) {
		slipped = slipped || finding.Slip
		if finding.Fatal {
			c.refusal = errors.Join(c.refusal, c.errorf(finding.Argument, "%s", finding.Message))
		} else {
			c.warn(finding.Argument, "%s", finding.Message)
		}
	}
	if slipped {
		return nil, new(c.finish(failure(c.refusal)))
	}
	return c, nil
}

func interrupted(ctx context.Context) *result {
	return notRun(failed, "Not run: "+context.Cause(ctx).Error())
}

func (c *call) errorf(argument, format string, a ...any) error {
	return c.chunk.ArgPosition(argument).Errorf(format, a...)
}

func (c *call) warn(argument, format string, a ...any) {
	if warning := c.errorf(argument, format, a...).Error(); !slices.Contains(c.warnings, warning) {
		c.warnings = append(c.warnings, warning)
	}
}

// takes reports whether the function handles a global argument itself.
func (c *call) takes(argument string) bool {
	return args.Takes(c.function.Params(), argument)
}

// execute runs the state, and its reaction to a watch when it made no change of its own.
func (c *call) execute(ctx context.Context) result {
	r := c.persist(ctx, c.function.Look)
	if c.notified && c.function.OnWatch != nil && r.status != failed && !r.guarded && (!r.changed() || r.stillWatch) {
		own := r
		c.admitted = true
		r = c.persist(ctx, c.function.OnWatch)
		if own.changed() {
			changes := own.changes.Clone()
			changes.Update(r.changes)
			r.changes, r.comment = changes, joinLines(own.comment, r.comment)
			if r.status == succeeded {
				r.status = own.status
			}
		}
	}
	return c.finish(r)
}

func (c *call) finish(r result) result {
	r.warnings, r.started, r.duration = c.warnings, c.started, time.Since(c.started)
	return r
}

// attempt is one try: the guards, the function, and then check_cmd.
func (c *call) attempt(ctx context.Context, look state.Look) result {
	if !c.admitted {
		if skipped := c.guard(ctx); skipped != nil {
			if skipped.status == failed {
				return *skipped
			}
			return c.check(ctx, *skipped)
		}
	}
	c.admitted = false
	if c.refusal != nil {
		return failure(c.refusal)
	}
	ctx, denials := function.WithDenials(ctx)
	defer func() { c.warnings = append(c.warnings, deniedWarnings(denials)...) }()
	keywords, err := c.keywords(ctx)
	if err != nil {
		return failure(err)
	}
	restore, err := c.setUmask()
	if err != nil {
		return failure(err)
	}
	defer restore()
	return c.check(ctx, c.converge(state.WithRequisites(ctx, c.requisites), c.underReview(ctx, look), keywords))
}

// keywords returns the arguments that are the function's own.
func (c *call) keywords(ctx context.Context) (*value.Dict, error) {
	keywords := value.NewDictFor(c.chunk.Args.Len())
	for key, v := range c.chunk.Args.All() {
		name := value.Str(key)
		if catalog.IsGlobal(name) && !c.takes(name) {
			continue
		}
		v, err := c.fillSlots(ctx, v, 0)
		if err != nil {
			return nil, c.errorf(name, "%w", err)
		}
		keywords.Set(key, v)
	}
	c.function.Entry().MoveVariables(keywords)
	return keywords, nil
}

// setUmask applies the argument umask for a function that does not do so itself.
func (c *call) setUmask() (restore func(), err error) {
	given := c.chunk.Args.At("umask")
	if given == nil || c.takes("umask") {
		return func() {}, nil
	}
	mask, err := strconv.ParseUint(value.Str(given), 8, 9)
	if err != nil {
		return nil, c.errorf("umask", "want an octal umask such as 027, not %s", value.Repr(given))
	}
	if isParallel(c.chunk) {
		return nil, c.errorf("umask", "%s cannot have both umask and parallel, because all states share the minion's umask", c.function.Name)
	}
	old := syscall.Umask(int(mask))
	return func() { syscall.Umask(old) }, nil
}

// converge calls the function's two halves, or under test only the first.
func (c *call) converge(ctx context.Context, look state.Look, keywords *value.Dict) result {
	change, err := look(ctx, c.env, keywords)
	c.warnings = append(c.warnings, change.Warnings...)
	if bad, ok := errors.AsType[*args.Error](err); ok && !errors.As(err, new(*source.Error)) {
		err = c.errorf(bad.Argument, "%w", err)
	}
	switch {
	case err != nil:
		return failure(err)
	case change.Apply == nil:
		return result{comment: change.Summary, changes: change.Changes}
	case c.env.Test:
		c.warnings = append(c.warnings, undo.Warnings(c.env, c.undoOf(ctx, change))...)
		return result{status: pending, comment: "Would " + change.Summary, changes: change.Changes, stillWatch: change.StillWatch}
	case c.turn != nil && c.turn.deferred.add(ctx, c, change):
		return result{} // The turn gets the real one when the change is made.
	}
	return c.applyUndoably(ctx, change, c.undoOf(ctx, change))
}

func apply(ctx context.Context, change state.Change) result {
	prediction := value.DeepCopy(change.Changes.Clone())
	done := state.Outcome{Comment: change.Summary, Changes: prediction}
	err := change.Apply(ctx, &done)
	r := result{comment: done.Comment, changes: done.Changes, stillWatch: change.StillWatch}
	if done.Comment == change.Summary {
		r.comment = "Done: " + change.Summary
	}
	if err != nil {
		if done.Comment == change.Summary {
			r.comment = ""
		}
		if done.Changes == prediction && value.Equal(prediction, change.Changes) {
			r.changes = nil
		}
		r.status, r.comment = failed, joinLines(r.comment, err.Error())
	}
	return r
}
