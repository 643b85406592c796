package git

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

type clonedArgs struct {
	URL      string      `arg:"name,required" doc:"The repository's address."`
	Target   disk.Path   `arg:"target,required" doc:"The working copy's directory, which may be there if it is empty."`
	Branch   string      `arg:"branch" doc:"The branch to have checked out."`
	User     string      `arg:"user" doc:"The user that git runs as."`
	Identity []disk.Path `arg:"identity" doc:"The paths of SSH keys on the node."`
}

func cloned(ctx context.Context, env *function.Env, args clonedArgs) (state.Change, error) {
	if err := process.RefuseOptions(args.URL, args.Branch); err != nil {
		return state.Change{}, err
	}
	markPassword(env, args.URL)
	repository := latestArgs{Target: args.Target, User: args.User, Identity: args.Identity, Remote: "origin"}
	target := string(args.Target)
	if entries, _ := os.ReadDir(target); len(entries) == 0 {
		return state.Change{Summary: "clone into " + target, Changes: value.NewDict("new", args.URL+" => "+target),
			Apply: func(ctx context.Context, _ *state.Outcome) error {
				clone := append([]string{"clone", "--quiet"}, process.Flags("--branch", args.Branch)...)
				if _, err := repository.git(ctx, append(clone, "--", args.URL, target)...); err != nil || !env.Secrets.Holds(args.URL) {
					return err
				}
				return disk.Perms{}.ForOwner().Set(filepath.Join(target, ".git", "config")) // git keeps the URL there.
			}}, nil
	}
	if _, err := os.Stat(filepath.Join(target, ".git")); err != nil {
		return state.Change{}, fmt.Errorf("%s is not empty and not a repository", target)
	}
	have, err := repository.inspect(ctx)
	if err != nil || args.Branch == "" || args.Branch == have.branch {
		return state.None("%s is already cloned", target), err
	}
	if tag, _ := repository.inCopy(ctx, "rev-parse", "--quiet", "--verify", "refs/tags/"+args.Branch+"^{commit}"); tag != "" && tag == have.commit {
		return state.None("%s is at the tag %s", target, args.Branch), nil
	}
	return state.Change{Summary: "check out " + args.Branch + " in " + target,
		Changes: value.NewDict("branch", value.NewDict("old", have.branch, "new", args.Branch)),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			_, err := repository.inCopy(ctx, "checkout", "--quiet", args.Branch, "--")
			return err
		}}, nil
}

// markPassword has the password in an address masked.
func markPassword(env *function.Env, location string) {
	if address, err := url.Parse(location); err == nil {
		if password, given := address.User.Password(); given {
			_, written, _ := strings.Cut(address.User.String(), ":")
			env.Secrets.Add(password, written)
		}
	}
}
