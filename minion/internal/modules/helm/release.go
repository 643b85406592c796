package helm

import (
	"context"
	"errors"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
	"orch/minion/internal/userinfo"
)

type releaseArgs struct {
	Name string `arg:"name,required" doc:"The release."`
	client
}

type listed struct{ Status, Chart string }

// find returns nil for a release that is not installed.
func (a releaseArgs) find(ctx context.Context) (*listed, error) {
	if err := process.RefuseOptions(a.Name); err != nil {
		return nil, err
	}
	var found []listed
	err := a.ask(ctx, &found, "list", "--deployed", "--failed", "--pending", "--uninstalling", "--filter=^"+regexp.QuoteMeta(a.Name)+"$")
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], err
}

func releaseAbsent(ctx context.Context, _ *function.Env, args releaseArgs) (state.Change, error) {
	if have, err := args.find(ctx); have == nil {
		return state.None("The release %s is not installed", args.Name), err
	}
	return state.Change{Summary: "uninstall " + args.Name, Changes: value.NewDict("absent", args.Name),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			_, own := args.flags()
			_, err := args.command([]string{"uninstall", args.Name}, own).Output(ctx)
			return err
		}}, nil
}

type presentArgs struct {
	releaseArgs
	Chart   string   `arg:"chart,required" doc:"The chart: REPOSITORY/NAME, a URL or a path."`
	Version string   `arg:"version" doc:"The chart's version; by default the newest in the repository's list."`
	Values  []string `arg:"values" doc:"Files of values, each a path on the node or a URL."`
	Set     []string `arg:"set" doc:"Values, each as KEY=VALUE. One that holds a secret is always text."`
}

// release is the part of helm's description that tells whether an upgrade would change something.
type release struct {
	Config   map[string]any
	Manifest string
	Chart    struct {
		Metadata struct{ Name, Version string }
	}
}

func (r release) chart() string { return r.Chart.Metadata.Name + "-" + r.Chart.Metadata.Version }

func releasePresent(ctx context.Context, env *function.Env, args presentArgs) (state.Change, error) {
	if len(args.flag("password")) > 0 {
		return state.Change{}, errors.New("the flag password would be on helm's command line; give it to helm.repo_managed")
	}
	if err := userinfo.Refuse(env.Secrets, "add its repository with helm.repo_managed", append(args.flag("repo"), args.Chart)...); err != nil {
		return state.Change{}, err
	}
	if slices.ContainsFunc(args.flag("set-json"), env.Secrets.Holds) {
		return state.Change{}, errors.New("the secret in set-json would be on helm's command line; give it in set or in a file of values")
	}
	have, err := args.find(ctx)
	if err = errors.Join(err, process.RefuseOptions(args.Chart)); err != nil {
		return state.Change{}, err
	}
	change := state.Change{Summary: "install " + args.Name, Changes: value.NewDict("installed", args.Chart),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			_, err := args.upgrade(ctx, env, false)
			return err
		}}
	if have == nil {
		return change, nil
	}
	change.Summary = "upgrade " + args.Name
	if change.Changes, err = args.differences(ctx, env, *have); change.Changes.Len() == 0 {
		return state.None("The release %s is at %s", args.Name, have.Chart), err
	}
	return change, nil
}

// differences names no value, since any may be a password.
func (a presentArgs) differences(ctx context.Context, env *function.Env, have listed) (*value.Dict, error) {
	var old release
	if err := a.ask(ctx, &old, "status", a.Name); err != nil {
		return nil, err
	}
	next, err := a.upgrade(ctx, env, true)
	if err != nil {
		return nil, err
	}
	changes := value.NewDict()
	if have.Status != "deployed" {
		changes.Set("status", value.NewDict("old", have.Status, "new", "deployed"))
	}
	if next.chart() != have.Chart {
		changes.Set("chart", value.NewDict("old", have.Chart, "new", next.chart()))
	}
	if len(old.Config)+len(next.Config) > 0 && !reflect.DeepEqual(old.Config, next.Config) {
		changes.Set("values", "changed")
	}
	// A repository's chart is fixed by its version, and may draw a new password each time that it is rendered.
	if _, err := os.Stat(a.Chart); err == nil && old.Manifest != next.Manifest {
		changes.Set("manifest", "changed")
	}
	return changes, nil
}

func (a presentArgs) upgrade(ctx context.Context, env *function.Env, dryRun bool) (next release, _ error) {
	_, own := a.flags()
	if env.Test {
		own = slices.DeleteFunc(own, func(flag string) bool { return flag == "--dependency-update" }) // It writes into the chart.
	}
	// Without this, helm keeps the old values when it is given none.
	keeps := slices.ContainsFunc(own, func(flag string) bool { return strings.Contains(flag, "reuse-values") })
	files := &valueFiles{}
	defer files.remove()
	values, err := a.valueFlags(ctx, env, files)
	if err != nil {
		return next, err
	}
	err = a.ask(ctx, &next, slices.Concat([]string{"upgrade", "--install", a.Name, a.Chart}, own, values,
		process.Flags("--version", a.Version, "--reset-values", !keeps, "--dry-run", dryRun))...)
	if exit, failed := errors.AsType[*process.ExitError](err); failed {
		exit.Argv, exit.Stdout = exit.Argv[:5], ""
	}
	return next, err
}
