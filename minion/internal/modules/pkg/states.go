// Package pkg manages packages and their repositories, with apt, dnf or zypper.
package pkg

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/state"
)

// States returns the pkg and pkgrepo states.
func States() []state.Func {
	lacking := []string{"pkg_verify", "reinstall", "downloadonly", "download_only", "only_upgrade", "env", "root", "provider"}
	return []state.Func{
		state.New("pkg.installed", "Install packages, in one transaction.", installing(false)).Without(lacking...),
		state.New("pkg.latest", "Install packages, and keep them at the newest version on offer.", installing(true)).Without(lacking...),
		state.New("pkg.removed", "Remove packages. A name may be a glob, and a version limits it to that version.", removing(false)).Without(lacking...).Without("debconf"),
		state.New("pkg.purged", "Remove packages with their configuration files.", removing(true)).Without(lacking...).Without("debconf"),
		state.New("pkg.held", "Hold packages at the versions that they have.", held).Without("version"),
		state.New("pkg.unheld", "Release held packages.", unheld).Without("version"),
		state.New("pkg.uptodate", "Upgrade every package that is not held.", uptodate).Without(lacking...).Without("debconf", "exclude", "security", "minimal"),
		state.New("pkgrepo.managed", "Configure a package repository, and its key.", repoManaged).Without("ppa_auth", "copr", "consolidate", "repo"),
		state.New("pkgrepo.absent", "Remove a package repository.", repoAbsent).Without("ppa_auth", "copr"),
	}
}

type upgradeArgs struct {
	Name string `arg:"name" doc:"Has no effect."`
	options
	Pkgs []string `arg:"pkgs" doc:"Upgrade only these."`
}

func uptodate(ctx context.Context, env *function.Env, args upgradeArgs) (state.Change, error) {
	p, installed, err := open(ctx, env)
	if err == nil {
		err = p.freshen(ctx, args.options)
	}
	if err != nil {
		return state.Change{}, err
	}
	trial := args.options
	if args.Pkgs != nil { // Otherwise dnf fails over any other package that cannot be upgraded.
		trial.SetOpt = append([]string{"best=False"}, trial.SetOpt...)
	}
	due, err := p.upgrades(ctx, trial)
	maps.DeleteFunc(due, func(name, _ string) bool { return args.Pkgs != nil && !slices.Contains(args.Pkgs, name) })
	if err != nil || len(due) == 0 {
		return state.None("There is nothing to upgrade"), err
	}
	names, predicted := slices.Sorted(maps.Keys(due)), value.NewDict()
	var pins []string
	for _, name := range names {
		predicted.Set(name, oldAndNew(installed.version(name), due[name]))
		pins = append(pins, p.pin(name, due[name]))
	}
	return state.Change{
		Summary: "upgrade " + strings.Join(names, ", "),
		Changes: predicted,
		Undo:    p.subjects(installed, names, args.options),
		Apply: func(ctx context.Context, done *state.Outcome) (err error) {
			done.Changes, err = p.changing(ctx, func() error {
				if args.Pkgs != nil {
					return p.install(ctx, pins, args.options)
				}
				return p.upgrade(ctx, args.options)
			})
			left := slices.DeleteFunc(names, func(name string) bool { return done.Changes.Has(name) })
			if err == nil && len(left) > 0 {
				return fmt.Errorf("the package manager succeeded, but did not upgrade %s", strings.Join(left, ", "))
			}
			return err
		},
	}, nil
}
