// Package pip manages Python's packages and virtual environments, with the node's own pip.
package pip

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// States returns the pip and virtualenv states.
func States() []state.Func {
	retired := []string{"use_wheel", "no_use_wheel", "process_dependency_links"}
	return state.Tentative(
		state.New("pip.installed", "Install Python packages.", installed).Without(retired...).Without(
			"repo", "mirrors", "build", "target", "download", "download_cache", "no_install", "no_download",
			"install_options", "global_options", "allow_all_external", "allow_external", "allow_unverified"),
		state.New("pip.removed", "Remove a Python package.", removed).Without("requirements", "log", "proxy"),
		state.New("virtualenv.managed", "Create a Python virtual environment, and install packages in it.", managed).
			Without(retired...).Without("distribute", "pip_download", "pip_download_cache"),
	)
}

type environmentArgs struct {
	BinEnv string `arg:"bin_env|pip_bin" doc:"A virtual environment, a Python or a pip. By default, the node's python3."`
	runner
}

type installedArgs struct {
	Name         string   `arg:"name,required" doc:"A requirement, such as django>=4,<5, or a URL or a path. It is not used if pkgs, requirements or editable is."`
	Pkgs         []any    `arg:"pkgs" doc:"Several requirements."`
	Editable     []string `arg:"editable" doc:"Paths or URLs to install as editable."`
	Upgrade      bool     `arg:"upgrade" doc:"Take the newest versions that the requirements allow."`
	Force        bool     `arg:"force_reinstall" doc:"Install in every run. It counts as a change only if some file then differs."`
	Ignore       bool     `arg:"ignore_installed" doc:"Install over what is there, in every run."`
	ExistsAction string   `arg:"exists_action" doc:"What to do with a checkout that is in the way: s, i, w or b."`
	NoCache      bool     `arg:"no_cache_dir" doc:"Use no cache."`
	CacheDir     string   `arg:"cache_dir" doc:"Where the cache is."`
	Source       string   `arg:"source" doc:"Where editable checkouts go."`
	Log          string   `arg:"log" doc:"A file for pip's log."`
	environmentArgs
	sources
}

func installed(ctx context.Context, env *function.Env, args installedArgs) (state.Change, error) {
	in := installation{
		environment: environment{args.runner, args.BinEnv}, sources: args.sources,
		upgrade: args.Upgrade, always: args.Force || args.Ignore,
		flags: process.Flags("--force-reinstall", args.Force, "--ignore-installed", args.Ignore, "--exists-action", args.ExistsAction,
			"--no-cache-dir", args.NoCache, "--cache-dir", args.CacheDir, "--src", args.Source),
		log: args.Log,
	}
	for _, entry := range args.Pkgs {
		in.wanted = append(in.wanted, strings.Join(value.Texts(entry), " ")) // {name: clauses} too
	}
	if args.Pkgs == nil && args.Requirements == nil && args.Editable == nil {
		in.wanted = []string{args.Name}
	}
	if err := process.RefuseOptions(in.wanted...); err != nil {
		return state.Change{}, err
	}
	for _, location := range args.Editable {
		in.wanted = append(in.wanted, editableMark+location)
	}
	return in.look(ctx, env)
}

type removedArgs struct {
	Name string `arg:"name,required" doc:"The package."`
	environmentArgs
}

func removed(ctx context.Context, _ *function.Env, args removedArgs) (state.Change, error) {
	e := environment{args.runner, args.BinEnv}
	have, err := e.installed(ctx)
	name, clauses, _ := named(args.Name)
	d, found := have[cmp.Or(name, args.Name)]
	if !found || !meetsAll(d.Version, clauses) {
		return state.None("%s is not installed", args.Name), err
	}
	return state.Change{Summary: "remove " + d.Name, Changes: value.NewDict(d.Name, "Removed"),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			out, err := e.pip(ctx, "uninstall", "--yes", d.Name)
			if err == nil && !strings.Contains(out, "Successfully uninstalled") { // Such as one of the system's.
				return fmt.Errorf("pip left %s in place: %s", d.Name, strings.TrimSpace(out))
			}
			return err
		}}, nil
}
