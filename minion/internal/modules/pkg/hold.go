package pkg

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/state"
)

func holdVerb(held bool) string {
	if held {
		return "hold"
	}
	return "unhold"
}

func (p packages) isApt() bool { return p.manager == manager(apt{}) }

// notYet returns those of names that would have to be held, or released.
func (p packages) notYet(installed *inventory, names []string, held bool) ([]string, error) {
	holds, err := p.holds(installed)
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(holds, name) == held }), err
}

// setHolds holds or releases packages, and checks that it took.
func (p packages) setHolds(ctx context.Context, names []string, held bool) error {
	if len(names) == 0 {
		return nil
	}
	if err := p.hold(ctx, names, held); err != nil {
		return err
	}
	installed, err := p.installed(ctx)
	if err != nil {
		return err
	}
	if names, err = p.notYet(installed, names, held); len(names) > 0 {
		return fmt.Errorf("could not %s %s; is there such a package?", holdVerb(held), strings.Join(names, ", "))
	}
	return err
}

// noteHolds adds holds to changes, on a line after any change of version.
func (p packages) noteHolds(changes *value.Dict, names []string, held bool) {
	before, after := "", "hold"
	if p.isApt() {
		before = "install"
	}
	if !held {
		before, after = after, before
	}
	for _, name := range names {
		entry := oldAndNew(before, after)
		if versions, changed := changes.At(name).(*value.Dict); changed {
			for side, hold := range entry.All() {
				entry.Set(side, strings.TrimSpace(value.Str(versions.At(side))+"\n"+value.Str(hold)))
			}
		}
		changes.Set(name, entry)
	}
}

type holdArgs struct {
	Name string `arg:"name" doc:"The package, unless there is a list."`
	Pkgs []any  `arg:"pkgs" doc:"Several packages."`
}

func (a holdArgs) names(installed *inventory) ([]string, error) {
	requests, err := selection{Name: a.Name, Pkgs: a.Pkgs}.requests()
	names := make([]string, len(requests))
	for i, r := range requests {
		if r.version != "" {
			return nil, fmt.Errorf("%s: a package is held at the version that it has; use pkg.installed with version and hold", r)
		}
		names[i] = installed.canonical(r.name)
	}
	return names, err
}

type heldArgs struct {
	holdArgs
	Replace bool `arg:"replace" doc:"Release every other package."`
}

func held(ctx context.Context, env *function.Env, args heldArgs) (state.Change, error) {
	return holding(ctx, env, args.holdArgs, true, args.Replace)
}

type unheldArgs struct {
	holdArgs
	All bool `arg:"all" doc:"Release every package."`
}

func unheld(ctx context.Context, env *function.Env, args unheldArgs) (state.Change, error) {
	return holding(ctx, env, args.holdArgs, false, args.All)
}

func holding(ctx context.Context, env *function.Env, args holdArgs, hold, releaseOthers bool) (state.Change, error) {
	p, installed, err := open(ctx, env)
	if err != nil {
		return state.Change{}, err
	}
	var names []string
	if hold || !releaseOthers {
		if names, err = args.names(installed); err != nil {
			return state.Change{}, err
		}
	}
	holds, err := p.holds(installed)
	if err != nil {
		return state.Change{}, err
	}
	toHold := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !hold || slices.Contains(holds, name) })
	toRelease := slices.DeleteFunc(slices.Clone(holds), func(name string) bool {
		if slices.Contains(names, name) {
			return hold
		}
		return !releaseOthers
	})
	if len(toHold)+len(toRelease) == 0 {
		return state.None("The holds are already as they should be"), nil
	}
	changes := value.NewDict()
	p.noteHolds(changes, toHold, true)
	p.noteHolds(changes, toRelease, false)
	return state.Change{
		Summary: strings.Join(slices.Concat(
			flags(len(toHold) > 0, "hold "+strings.Join(toHold, ", ")),
			flags(len(toRelease) > 0, "unhold "+strings.Join(toRelease, ", "))), ", and "),
		Changes: changes,
		Undo:    p.subjects(installed, nil, options{}),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			if err := p.setHolds(ctx, toHold, true); err != nil {
				return err
			}
			return p.setHolds(ctx, toRelease, false)
		},
	}, nil
}
