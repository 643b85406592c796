package pip

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

type managedArgs struct {
	Name         disk.Path `arg:"name,required" doc:"The environment's directory."`
	Program      string    `arg:"venv_bin" doc:"What creates it: by default the setting virtualenv.venv_bin, or virtualenv. With venv, it is Python's own module."`
	Python       string    `arg:"python" doc:"The Python of a new environment."`
	SystemSite   bool      `arg:"system_site_packages" doc:"Let a new environment see the system's packages."`
	Prompt       string    `arg:"prompt" doc:"The shell's prompt in a new environment."`
	SearchDirs   []string  `arg:"extra_search_dir" doc:"Where virtualenv looks for the wheels that it starts with."`
	NoDownload   bool      `arg:"never_download" doc:"virtualenv does not download those."`
	Clear        bool      `arg:"clear" doc:"Create it anew in every run."`
	Pkgs         []string  `arg:"pip_pkgs" doc:"Requirements to install."`
	Upgrade      bool      `arg:"pip_upgrade" doc:"Take the newest versions that the requirements allow."`
	Ignore       bool      `arg:"pip_ignore_installed" doc:"Install over what is there, in every run."`
	ExistsAction string    `arg:"pip_exists_action" doc:"What to do with a checkout that is in the way: s, i, w or b."`
	NoCache      bool      `arg:"pip_no_cache_dir" doc:"Use no cache."`
	CacheDir     string    `arg:"pip_cache_dir" doc:"Where the cache is."`
	runner
	sources
}

func managed(ctx context.Context, env *function.Env, args managedArgs) (state.Change, error) {
	if err := process.RefuseOptions(args.Pkgs...); err != nil {
		return state.Change{}, err
	}
	name := string(args.Name)
	in := installation{
		environment: environment{args.runner, name}, sources: args.sources, wanted: args.Pkgs, upgrade: args.Upgrade, always: args.Ignore,
		flags: process.Flags("--ignore-installed", args.Ignore, "--exists-action", args.ExistsAction, "--no-cache-dir", args.NoCache, "--cache-dir", args.CacheDir),
	}
	python := filepath.Join(name, "bin", "python")
	if _, err := os.Stat(python); err == nil && !args.Clear {
		return in.look(ctx, env)
	}
	if err := state.FillFromSettings(ctx, env, map[string]*string{"virtualenv.venv_bin": &args.Program}); err != nil {
		return state.Change{}, err
	}
	return state.Change{Summary: "create the virtual environment " + name, Changes: value.NewDict("new", name),
		Apply: func(ctx context.Context, done *state.Outcome) error {
			if _, err := args.run(ctx, args.creation()...); err != nil {
				return err
			}
			done.Changes = done.Changes.Clone() // It stands, even if the packages cannot be installed.
			packages, err := in.look(ctx, env)
			if err != nil || packages.Apply == nil {
				return err
			}
			var installed state.Outcome
			err = packages.Apply(ctx, &installed)
			done.Changes.Update(installed.Changes)
			return err
		}}, nil
}

func (a managedArgs) creation() []string {
	program := append([]string{cmp.Or(a.Program, "virtualenv")}, process.Flags("--python", a.Python)...)
	if a.Program == "venv" || strings.Contains(a.Program, "pyvenv") {
		program = []string{cmp.Or(a.Python, "python3"), "-m", "venv"}
	}
	return slices.Concat(program, process.Flags("--system-site-packages", a.SystemSite, "--clear", a.Clear, "--prompt", a.Prompt,
		"--extra-search-dir", a.SearchDirs, "--never-download", a.NoDownload), []string{string(a.Name)})
}
