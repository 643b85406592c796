package pkg

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/glob"
	"orch/internal/salt/value"
	"orch/minion/internal/modules/debconf"
	"orch/minion/internal/state"
)

type installArgs struct {
	selection
	options
	Sources         []any  `arg:"sources" doc:"Package files, each as {name: salt://, http(s) or a path}. One is installed unless the package is at the file's version."`
	Debconf         string `arg:"debconf" doc:"apt: a file of answers to give before installing, as for debconf.set_file."`
	AllowUpdates    bool   `arg:"allow_updates" doc:"A version newer than the one asked for will do."`
	IgnoreEpoch     *bool  `arg:"ignore_epoch" doc:"Compare versions without their epochs. By default, only when the one asked for has none."`
	Hold            *bool  `arg:"hold" doc:"Hold the packages at their versions, or release them. By default holds are left as they are."`
	UpdateHolds     bool   `arg:"update_holds" doc:"dnf and zypper: change a package even if it is held, and hold it again. apt always does."`
	SkipSuggestions bool   `arg:"skip_suggestions" doc:"Has no effect."`
	Normalize       bool   `arg:"normalize" doc:"Has no effect: the native architecture is always dropped from a name."`
	Capabilities    bool   `arg:"resolve_capabilities" doc:"Has no effect: a virtual package is always understood."`
}

// installation is the packages that one state wants.
type installation struct {
	packages
	matcher
	args     installArgs
	requests []request
}

func newInstallation(ctx context.Context, env *function.Env, args installArgs, latest bool) (installation, *inventory, error) {
	requests, err := args.requests()
	if args.Sources != nil && args.Pkgs != nil {
		err = errors.New("give pkgs or sources, not both")
	} else if args.Sources != nil {
		requests, err = parseSources(args.Sources)
	}
	if err != nil {
		return installation{}, nil, err
	}
	p, installed, err := open(ctx, env)
	if err != nil {
		return installation{}, nil, err
	}
	for i, r := range requests {
		if glob.IsPattern(r.name) {
			return installation{}, nil, fmt.Errorf("%q is a pattern; name each package to install", r.name)
		}
		requests[i].name = installed.canonical(r.name)
		if latest && r.version == "" {
			requests[i].version = "latest"
		}
	}
	return installation{p, matcher{compare: p.compare, ignoreEpoch: args.IgnoreEpoch, allowUpdates: args.AllowUpdates}, args, requests}, installed, nil
}

// ask returns the offers for the requests that need one. With none, it runs nothing.
func (in installation) ask(ctx context.Context, requests []request, needs func(request) bool) (map[string]offer, error) {
	names := namesOf(slices.DeleteFunc(slices.Clone(requests), func(r request) bool { return !needs(r) }))
	if len(names) == 0 {
		return nil, nil
	}
	return in.offers(ctx, names, in.args.options)
}

// unmet returns the requests that are not satisfied, and Salt's prediction for them.
func (in installation) unmet(ctx context.Context, installed *inventory) ([]request, *value.Dict, error) {
	if err := in.pinToFiles(ctx, installed); err != nil {
		return nil, value.NewDict(), err
	}
	provided := func(r request) bool { return installed.versions[r.name] == nil && installed.providers[r.name] != nil }
	offers, err := in.ask(ctx, in.requests, func(r request) bool { return r.latest() || provided(r) })
	var unmet []request
	predicted := value.NewDict()
	for _, r := range in.requests {
		versions, candidate, next := installed.versions[r.name], offers[r.name].candidate, r.version
		switch {
		// A provider stands in only for a name that is not a real package as well, or is one that it replaces.
		case provided(r) && r.conditions == nil && (candidate == "" || in.isObsolete(installed, r.name, candidate)):
			continue
		case r.latest() && versions != nil && (candidate == "" || in.manager.compare(versions[len(versions)-1], candidate) >= 0):
			continue
		case !r.latest() && in.acceptsAny(r, versions):
			continue
		case r.latest() && candidate != "":
			next = candidate
		case next == "":
			next = "installed"
		}
		unmet = append(unmet, r)
		predicted.Set(r.name, oldAndNew(installed.version(r.name), next))
	}
	return unmet, predicted, err
}

func (in installation) isObsolete(installed *inventory, name, version string) bool {
	return slices.ContainsFunc(installed.obsoleted[name], func(versions string) bool {
		replaced, err := newRequest(name, versions)
		return err == nil && matcher{compare: in.manager.compare, ignoreEpoch: new(false)}.accepts(replaced, version)
	})
}

func installing(latest bool) func(context.Context, *function.Env, installArgs) (state.Change, error) {
	return func(ctx context.Context, env *function.Env, args installArgs) (state.Change, error) {
		in, installed, err := newInstallation(ctx, env, args, latest)
		if err != nil {
			return state.Change{}, err
		}
		if slices.ContainsFunc(in.requests, request.latest) {
			// There is no telling what is newest without the lists.
			if err := in.freshen(ctx, args.options); err != nil {
				return state.Change{}, err
			}
			in.args.Refresh = new(false)
		}
		unmet, predicted, err := in.unmet(ctx, installed)
		if err != nil && env.Test {
			// An earlier state may be about to add the repository. Until then, anything might change.
			return state.Change{Summary: "install " + listed(in.requests) + " if need be", Changes: predicted, Undo: in.subjects(installed, nil, args.options),
				Warnings: []string{"What is on offer is not known yet: " + err.Error()},
				Apply:    func(context.Context, *state.Outcome) error { return err }}, nil
		} else if err != nil {
			return state.Change{}, err
		}
		toggles, err := in.holdsToToggle(installed)
		if err != nil || len(unmet)+len(toggles) == 0 {
			return state.None("%s", alreadyInstalled(in.requests)), err
		}
		summary := flags(len(unmet) > 0, "install "+listed(unmet))
		if len(toggles) > 0 {
			summary = append(summary, holdVerb(*args.Hold)+" "+strings.Join(toggles, ", "))
			in.noteHolds(predicted, toggles, *args.Hold)
		}
		return state.Change{
			Summary: strings.Join(summary, ", and "),
			Changes: predicted,
			Undo:    in.subjects(installed, namesOf(unmet), args.options),
			Apply: func(ctx context.Context, done *state.Outcome) (err error) {
				if done.Changes, err = in.changing(ctx, func() error { return in.carryOut(ctx, unmet) }); err != nil || len(toggles) == 0 {
					return err
				}
				if err = in.setHolds(ctx, toggles, *args.Hold); err == nil {
					in.noteHolds(done.Changes, toggles, *args.Hold)
				}
				return err
			},
		}, nil
	}
}

func listed(requests []request) string {
	texts := make([]string, len(requests))
	for i, r := range requests {
		texts[i] = r.String()
	}
	return strings.Join(texts, ", ")
}

func alreadyInstalled(requests []request) string {
	if len(requests) == 0 {
		return "There are no packages to install"
	}
	return "Already installed: " + listed(requests)
}

func (in installation) holdsToToggle(installed *inventory) ([]string, error) {
	if in.args.Hold == nil {
		return nil, nil
	}
	return in.notYet(installed, namesOf(in.requests), *in.args.Hold)
}

// carryOut installs the requests in one transaction, and checks that they are then met.
func (in installation) carryOut(ctx context.Context, unmet []request) (err error) {
	if len(unmet) == 0 {
		return nil
	}
	if err := in.freshen(ctx, in.args.options); err != nil {
		return err
	}
	if in.args.Debconf != "" {
		if err := debconf.Preseed(ctx, in.env, in.args.Debconf); err != nil {
			return err
		}
	}
	lifted, err := in.liftHolds(ctx, namesOf(unmet))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, in.setHolds(context.WithoutCancel(ctx), lifted, true)) }()

	offers, err := in.ask(ctx, unmet, func(r request) bool { return r.version != "" && r.source == "" })
	if err != nil {
		return err
	}
	downloads := ""
	if in.args.Sources != nil {
		if downloads, err = os.MkdirTemp(in.env.Node.CacheDir(), "packages-"); err != nil {
			return err
		}
		defer os.RemoveAll(downloads)
	}
	targets := namesOf(unmet)
	for i, r := range unmet {
		if r.source != "" {
			targets[i], err = in.download(ctx, r, downloads)
		} else if r.conditions != nil || offers[r.name].candidate != "" {
			unmet[i].version, err = in.choose(r, offers[r.name])
			unmet[i].conditions = []condition{{"=", unmet[i].version}}
			targets[i] = in.pin(r.name, unmet[i].version)
		}
		if err != nil {
			return err
		}
	}
	if err := in.install(ctx, targets, in.args.options); err != nil {
		return err
	}
	return in.confirm(ctx, unmet)
}

func (in installation) confirm(ctx context.Context, requests []request) error {
	installed, err := in.installed(ctx)
	if err != nil {
		return err
	}
	requests = slices.DeleteFunc(requests, func(r request) bool {
		return in.acceptsAny(r, installed.versions[r.name]) || r.conditions == nil && installed.providers[r.name] != nil
	})
	if len(requests) > 0 {
		return fmt.Errorf("the package manager succeeded, but did not install %s; check the names", listed(requests))
	}
	return nil
}

// liftHolds releases those of names that are held, and returns them.
func (in installation) liftHolds(ctx context.Context, names []string) ([]string, error) {
	installed, err := in.installed(ctx)
	if err != nil {
		return nil, err
	}
	held, err := in.notYet(installed, names, false)
	if err != nil {
		return nil, err
	}
	if len(held) > 0 && !in.isApt() && !in.args.UpdateHolds && in.args.Hold == nil {
		return nil, fmt.Errorf("held at another version: %s; set update_holds to change that", strings.Join(held, ", "))
	}
	return held, in.setHolds(ctx, held, false)
}
