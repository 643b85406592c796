package pkg

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

type removeArgs struct {
	selection
	IgnoreEpoch *bool `arg:"ignore_epoch" doc:"Compare versions without their epochs."`
}

// removal is what has to go.
type removal struct {
	packages
	purge bool
	// targets are for the package manager: names, or pins where one name has several versions.
	targets   []string
	predicted *value.Dict
}

func (p packages) planRemoval(installed *inventory, args removeArgs, purge bool) (removal, error) {
	requests, err := args.requests()
	plan, m := removal{packages: p, purge: purge, predicted: value.NewDict()}, matcher{compare: p.compare, ignoreEpoch: args.IgnoreEpoch}
	add := func(r request, name string, versions ...string) {
		for _, version := range versions {
			if !m.accepts(r, version) {
				continue
			}
			target := name
			if len(versions) > 1 {
				target = p.pin(name, version)
			}
			plan.targets = append(plan.targets, target)
			plan.predicted.Set(name, oldAndNew(version, ""))
		}
	}
	for _, r := range requests {
		pattern := installed.canonical(r.name)
		for _, name := range matching(installed.versions, pattern) {
			add(r, name, installed.versions[name]...)
		}
		for _, name := range matching(installed.broken, pattern) {
			add(r, name, installed.broken[name])
		}
		for _, name := range flags(purge, matching(installed.leftover, pattern)...) {
			add(r, name, installed.leftover[name])
		}
	}
	return plan, err
}

// shape gives a purge on apt Salt's two parts: the packages that were installed, and those that were already removed.
func (r removal) shape(changes *value.Dict, before *inventory) *value.Dict {
	if !r.purge || !r.isApt() || changes.Len() == 0 {
		return changes
	}
	installed, removed := value.NewDict(), value.NewDict()
	for name, change := range changes.All() {
		if before.leftover[value.Str(name)] != "" {
			removed.Set(name, change)
		} else {
			installed.Set(name, change)
		}
	}
	return value.NewDict("removed", removed, "installed", installed)
}

func removing(purge bool) func(context.Context, *function.Env, removeArgs) (state.Change, error) {
	return func(ctx context.Context, env *function.Env, args removeArgs) (state.Change, error) {
		p, before, err := open(ctx, env)
		if err != nil {
			return state.Change{}, err
		}
		plan, err := p.planRemoval(before, args, purge)
		if err != nil || len(plan.targets) == 0 {
			return state.None("None of the packages is there"), err
		}
		var names []string
		for name := range plan.predicted.All() {
			names = append(names, value.Str(name))
		}
		verb, subjects := "remove ", p.subjects(before, names, options{Refresh: new(false)})
		if purge {
			verb, subjects = "purge ", append(subjects, undo.Lost("the configuration and data that a purge deletes are not kept"))
		}
		return state.Change{
			Summary: verb + strings.Join(plan.targets, ", "),
			Changes: plan.shape(plan.predicted, before),
			Undo:    subjects,
			Apply: func(ctx context.Context, done *state.Outcome) (err error) {
				if done.Changes, err = p.changing(ctx, func() error { return p.remove(ctx, plan.targets, purge) }); err != nil {
					return err
				}
				after, err := p.installed(ctx)
				if err != nil {
					return err
				}
				for _, name := range plan.targets {
					if before.leftover[name] != "" && after.leftover[name] == "" {
						done.Changes.Set(name, oldAndNew(before.leftover[name], ""))
					}
				}
				done.Changes = plan.shape(done.Changes, before)
				if left, _ := p.planRemoval(after, args, purge); len(left.targets) > 0 {
					return fmt.Errorf("the package manager succeeded, but left %s", strings.Join(slices.Compact(left.targets), ", "))
				}
				return nil
			},
		}, nil
	}
}
