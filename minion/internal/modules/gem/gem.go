// Package gem manages Ruby's gems, with the node's own gem.
package gem

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// States returns the gem states.
func States() []state.Func {
	return state.Tentative(
		state.New("gem.installed", "Install a Ruby gem.", installed).Without("ruby"),
		state.New("gem.removed", "Remove every version of a Ruby gem.", removed).Without("ruby"),
	)
}

type gemArgs struct {
	Name    string `arg:"name,required" doc:"The gem."`
	Program string `arg:"gem_bin" default:"gem" doc:"The program gem of the Ruby that is meant."`
	User    string `arg:"user|runas" doc:"The user that it runs as."`
}

func (a gemArgs) command(verb string, arguments ...string) process.Command {
	return process.Command{Argv: slices.Concat([]string{a.Program, verb, a.Name}, arguments), User: process.WithHome(a.User), Dir: "/"}
}

// has reports whether a version is installed that meets the requirements, if there are any.
func (a gemArgs) has(ctx context.Context, requirements string) (bool, error) {
	if err := process.RefuseOptions(a.Name); err != nil {
		return false, err
	}
	out, err := a.command("list", append([]string{"--installed", "--exact"}, process.Flags("--version", requirements)...)...).Output(ctx)
	if strings.TrimSpace(out) == "false" {
		return false, nil
	}
	return err == nil, err
}

type installedArgs struct {
	gemArgs
	Version     string `arg:"version" doc:"A version, or requirements such as ~> 2.1."`
	Source      string `arg:"source" doc:"The URL of the one source to use."`
	Proxy       string `arg:"proxy" doc:"The proxy's URL."`
	PreReleases bool   `arg:"pre_releases" doc:"Take pre-releases too."`
	RDoc        bool   `arg:"rdoc" doc:"Make its documentation for rdoc."`
	RI          bool   `arg:"ri" doc:"Make its documentation for ri."`
}

func installed(ctx context.Context, _ *function.Env, args installedArgs) (state.Change, error) {
	if has, err := args.has(ctx, args.Version); has || err != nil {
		return state.None("%s is already installed", args.Name), err
	}
	return state.Change{Summary: "install " + args.Name, Changes: value.NewDict(args.Name, "Installed"), Apply: args.install}, nil
}

func (a installedArgs) install(ctx context.Context, _ *state.Outcome) error {
	documents := strings.Join(process.Flags("rdoc", a.RDoc, "ri", a.RI), ",")
	command := a.command("install", process.Flags(
		"--version", a.Version, "--prerelease", a.PreReleases, "--no-document", documents == "", "--document", documents)...)
	// These may hold passwords.
	command.Env = process.Flags("http_proxy", a.Proxy, "https_proxy", a.Proxy)
	if a.Source != "" {
		settings, err := process.TempFile(a.User, ":sources: ["+strconv.Quote(a.Source)+"]\n")
		if err != nil {
			return err
		}
		defer os.Remove(settings)
		command.Env = append(command.Env, "GEMRC="+settings)
	}
	_, err := command.Output(ctx)
	return err
}

func removed(ctx context.Context, _ *function.Env, args gemArgs) (state.Change, error) {
	if has, err := args.has(ctx, ""); !has {
		return state.None("%s is not installed", args.Name), err
	}
	return state.Change{Summary: "remove " + args.Name, Changes: value.NewDict(args.Name, "Removed"),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			out, err := args.command("uninstall", "--all", "--executables", "--abort-on-dependent").Output(ctx)
			if err != nil {
				return err
			}
			has, err := args.has(ctx, "")
			if has { // Such as one that came with Ruby.
				return fmt.Errorf("gem left %s in place: %s", args.Name, strings.TrimSpace(out))
			}
			return err
		}}, nil
}
