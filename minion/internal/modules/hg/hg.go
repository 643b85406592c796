// Package hg keeps a working copy of Mercurial at a revision, with the node's own hg.
package hg

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/kballard/go-shellquote"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
	"orch/minion/internal/userinfo"
)

// States returns the hg states.
func States() []state.Func {
	return state.Tentative(state.New("hg.latest", "Clone a repository, and keep the working copy at a revision.", latest).Without("force", "opts"))
}

type latestArgs struct {
	URL        string    `arg:"name,required" doc:"The repository's address."`
	Target     disk.Path `arg:"target,required" doc:"The working copy's directory."`
	Rev        string    `arg:"rev" default:"tip" doc:"A branch, a tag, a bookmark or a changeset."`
	User       string    `arg:"user|runas" doc:"The user that hg runs as."`
	Identity   disk.Path `arg:"identity" doc:"The path of an SSH key on the node."`
	Clean      bool      `arg:"clean" doc:"Discard uncommitted changes when moving to another revision."`
	UpdateHead bool      `arg:"update_head" default:"true" doc:"With false, an existing working copy stays at its revision."`

	login *userinfo.Login
}

func (a latestArgs) hg(ctx context.Context, arguments ...string) (string, error) {
	argv := []string{"hg", "--noninteractive"}
	if a.Identity != "" {
		argv = append(argv, "--config=ui.ssh="+shellquote.Join("ssh", "-o", "BatchMode=yes", "-i", string(a.Identity)))
	}
	command := process.Command{Argv: append(argv, arguments...), User: process.WithHome(a.User), Dir: "/", Env: []string{"HGPLAIN=1"}}
	if l := a.login; l != nil {
		const section = "[auth]\norch.prefix = %s://%s%s\norch.username = %s\norch.password = %s\n"
		settings, err := process.TempFile(a.User, fmt.Sprintf(section, l.Scheme, l.Host, strings.TrimRight(l.Path, "/"), l.User, l.Password))
		if err != nil {
			return "", err
		}
		defer os.Remove(settings)
		const usual = "/etc/mercurial/hgrc:/etc/mercurial/hgrc.d:~/.hgrc:~/.config/hg/hgrc"
		command.Env = append(command.Env, "HGRCPATH="+cmp.Or(os.Getenv("HGRCPATH"), usual)+":"+settings)
	}
	out, err := command.Output(ctx)
	return strings.TrimSpace(out), err
}

func latest(ctx context.Context, env *function.Env, args latestArgs) (state.Change, error) {
	if public, login := userinfo.Cut(env.Secrets, args.URL); login != nil && login.Password != "" {
		args.URL, args.login = public, login
	}
	target := string(args.Target)
	wanted, err := args.hg(ctx, "identify", "--id", "--rev="+args.Rev, "--", args.URL)
	if err != nil {
		return state.Change{}, err
	}
	if _, err := os.Stat(filepath.Join(target, ".hg")); err != nil {
		return state.Change{Summary: "clone into " + target, Changes: value.NewDict("new", args.URL),
			Apply: func(ctx context.Context, _ *state.Outcome) error {
				_, err := args.hg(ctx, "clone", "--updaterev="+wanted, "--", args.URL, target)
				return err
			}}, nil
	}
	have, err := args.hg(ctx, "--cwd="+target, "log", "--rev=.", "--template={node|short}")
	if err != nil || have == wanted || !args.UpdateHead {
		return state.None("%s is at %s", target, have), err
	}
	return state.Change{Summary: "bring " + target + " to " + args.Rev, Changes: value.NewDict("revision", have+" => "+wanted),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			if _, err := args.hg(ctx, "--cwd="+target, "pull", "--", args.URL); err != nil {
				return err
			}
			_, err := args.hg(ctx, append([]string{"--cwd=" + target, "update", "--rev=" + wanted}, process.Flags("--clean", args.Clean, "--check", !args.Clean)...)...)
			return err
		}}, nil
}
