package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/environment"
	"orch/internal/salt/function"
	"orch/internal/salt/function/args"
	"orch/internal/salt/function/catalog"
	"orch/internal/salt/sls"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
)

type slsArgs struct {
	Mods nameList `arg:"mods,required" doc:"SLS names, as a list or with commas between."`
	options
}

type applyArgs struct {
	Mods nameList `arg:"mods" doc:"SLS names, as a list or with commas between. Without any, those of the top file."`
	options
}

type idArgs struct {
	ID string `arg:"id_|id,required"`
	slsArgs
}

type singleArgs struct {
	Function  string      `arg:"fun,required" doc:"A state function, such as file.managed."`
	Name      string      `arg:"name,required"`
	Arguments *value.Dict `arg:"**kwargs"`
	options
}

// Functions returns the execution functions state.*.
func (e *Engine) Functions() []function.Func {
	return []function.Func{
		function.HeedsTest("state.apply", "Apply SLS files, or the highstate.", scoped(e.apply)),
		function.HeedsTest("state.highstate", "Apply the SLS files that the top file gives this node.", scoped(
			func(ctx context.Context, env *function.Env, o options) (any, error) {
				return e.apply(ctx, env, applyArgs{options: o})
			})),
		function.HeedsTest("state.sls", "Apply SLS files.", scoped(func(ctx context.Context, env *function.Env, a slsArgs) (any, error) {
			return e.applyNamed(ctx, env, a.Mods, a.options)
		})),
		function.HeedsTest("state.test", "Show what state.apply would change.", scoped(func(ctx context.Context, env *function.Env, a applyArgs) (any, error) {
			env.Test = true
			return e.apply(ctx, env, a)
		})),
		function.HeedsTest("state.sls_id", "Apply one ID of some SLS files, with its requisites.", scoped(e.applyID)),
		function.HeedsTest("state.single", "Apply one state function, with no SLS file.", scoped(e.single)),
		function.Reads("state.show_top", "Return the SLS names that the top file gives this node.", shown(showTop)),
		function.Reads("state.show_sls", "Return SLS files as they render, by ID.", named(showHigh)),
		function.Reads("state.show_highstate", "Return the highstate as it renders, by ID.", fromTop(showHigh)),
		function.Reads("state.show_low_sls", "Return the states of SLS files, in the order that they run.", named(
			func(ctx context.Context, env *function.Env, names []string) (any, error) {
				return sls.LowOfPart(ctx, env, names)
			})),
		function.Reads("state.show_lowstate", "Return the states of the highstate, in the order that they run.", fromTop(showLow)),
		function.Reads("state.show_states", "Return the SLS files that the highstate's states come from.", fromTop(showFiles)),
		function.Reads("state.sls_exists", "Report whether SLS files exist and compile.", named(
			func(ctx context.Context, env *function.Env, names []string) (any, error) {
				_, err := sls.High(ctx, env, names)
				if errors.Is(err, function.ErrDeclined) {
					return nil, err
				}
				return err == nil, ctx.Err()
			})),
	}
}

func (e *Engine) apply(ctx context.Context, env *function.Env, a applyArgs) (any, error) {
	names := a.Mods
	ctx, denials := function.WithDenials(ctx)
	if len(names) == 0 {
		var err error
		if names, err = sls.Top(ctx, env); err != nil {
			return nil, err
		}
	}
	if len(names) == 0 {
		// Salt's shape for this, which scripts look for.
		nothing := &sls.Chunk{Module: "no", ID: "states", Name: "states", Function: "None"}
		why := fmt.Errorf("no entry of top.sls matches %s, or there is no top.sls; add one, or name an SLS", env.ID)
		return report([]*turn{{chunk: nothing, result: failure(why)}}, deniedWarnings(denials))
	}
	program, err := compile(ctx, env, names, a.options)
	if err == nil && len(a.Mods) == 0 {
		err = program.CheckSchedule(env)
	}
	if err != nil {
		return nil, err
	}
	program.Warnings = append(deniedWarnings(denials), program.Warnings...)
	return e.runAll(ctx, env, program)
}

func (e *Engine) applyNamed(ctx context.Context, env *function.Env, names []string, o options) (any, error) {
	program, err := compile(ctx, env, names, o)
	if err != nil {
		return nil, err
	}
	return e.runAll(ctx, env, program)
}

// compile tells, with the program or the error, what a test kept the templates from doing.
func compile(ctx context.Context, env *function.Env, names []string, o options) (*sls.Program, error) {
	ctx, denials := function.WithDenials(ctx)
	program, err := sls.CompileExcluding(ctx, env, names, o.Exclude)
	if err == nil {
		program.Warnings = append(program.Warnings, deniedWarnings(denials)...)
	} else if notes := denials.Notes(); len(notes) > 0 && !errors.Is(err, function.ErrDeclined) {
		err = errors.Join(err, errors.New("the test "+strings.Join(notes, ", and ")))
	}
	return program, err
}

func (e *Engine) applyID(ctx context.Context, env *function.Env, a idArgs) (any, error) {
	program, err := compile(ctx, env, a.Mods, a.options)
	if err != nil {
		return nil, err
	}
	chosen := newGraph(program.Chunks).needed(a.ID)
	if len(chosen) == 0 {
		var ids []string
		for _, chunk := range program.Chunks {
			ids = append(ids, chunk.ID)
		}
		return nil, fmt.Errorf("there is no ID %q in %s%s", a.ID, a.Mods, suggest.Hint(a.ID, ids))
	}
	return e.run(ctx, env, program, chosen)
}

func (e *Engine) single(ctx context.Context, env *function.Env, a singleArgs) (any, error) {
	f, err := e.find(env, a.Function)
	if err != nil {
		return nil, err
	}
	// The state would only warn of these, and run with a pillar or a tree that was not meant.
	for _, name := range args.Unknown(f.Params(), a.Arguments) {
		if meant := catalog.NearMiss(name, []string{"pillar", "saltenv", "pillarenv"}); meant != "" {
			return nil, fmt.Errorf("state.single has no argument %q; did you mean %q?", name, meant)
		}
	}
	program, err := sls.Single(a.Function, a.Name, a.Arguments)
	if err != nil {
		return nil, err
	}
	return e.runAll(ctx, env, program)
}

// show is a view of some SLS files.
type show func(ctx context.Context, env *function.Env, names []string) (any, error)

func named(view show) func(context.Context, *function.Env, slsArgs) (any, error) {
	return shown(func(ctx context.Context, env *function.Env, a slsArgs) (any, error) { return view(ctx, env, a.Mods) })
}

func fromTop(view show) func(context.Context, *function.Env, options) (any, error) {
	return shown(func(ctx context.Context, env *function.Env, _ options) (any, error) {
		names, err := sls.Top(ctx, env)
		if err != nil {
			return nil, err
		}
		return view(ctx, env, names)
	})
}

func showTop(ctx context.Context, env *function.Env, _ options) (any, error) {
	names, err := sls.Top(ctx, env)
	if len(names) == 0 {
		return value.NewDict(), err
	}
	return value.NewDict(environment.Of(env.Environment), value.ListOf(names)), err
}

func showHigh(ctx context.Context, env *function.Env, names []string) (any, error) {
	return sls.High(ctx, env, names)
}

func showLow(ctx context.Context, env *function.Env, names []string) (any, error) {
	program, err := sls.Compile(ctx, env, names, nil)
	if err != nil {
		return nil, err
	}
	return program.Lowstate(), nil
}

func showFiles(ctx context.Context, env *function.Env, names []string) (any, error) {
	program, err := sls.Compile(ctx, env, names, nil)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, chunk := range program.Chunks {
		if !slices.Contains(files, chunk.SLS) {
			files = append(files, chunk.SLS)
		}
	}
	return value.ListOf(files), nil
}
