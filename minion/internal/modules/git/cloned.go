package git

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

type clonedArgs struct {
	repository
	Branch string `arg:"branch" doc:"The branch to have checked out."`
}

func cloned(ctx context.Context, env *function.Env, args clonedArgs) (state.Change, error) {
	if err := cmp.Or(args.open(env), process.RefuseOptions(args.Branch)); err != nil {
		return state.Change{}, err
	}
	target := string(args.Target)
	if entries, _ := os.ReadDir(target); len(entries) == 0 {
		return state.Change{Summary: "clone into " + target, Changes: value.NewDict("new", args.public+" => "+target),
			Apply: func(ctx context.Context, _ *state.Outcome) error {
				clone := append([]string{"clone", "--quiet", "--origin=origin"}, process.Flags("--branch", args.Branch)...)
				if _, err := args.git(ctx, append(clone, "--", args.public, target)...); err != nil {
					return err
				}
				return args.keepLogin(ctx, env, "origin")
			}}, nil
	}
	if _, err := os.Stat(filepath.Join(target, ".git")); err != nil {
		return state.Change{}, fmt.Errorf("%s is not empty and not a repository", target)
	}
	have, err := latestArgs{repository: args.repository, Remote: "origin"}.inspect(ctx)
	if err != nil || args.Branch == "" || args.Branch == have.branch {
		return state.None("%s is already cloned", target), err
	}
	if tag, _ := args.inCopy(ctx, "rev-parse", "--quiet", "--verify", "refs/tags/"+args.Branch+"^{commit}"); tag != "" && tag == have.commit {
		return state.None("%s is at the tag %s", target, args.Branch), nil
	}
	return state.Change{Summary: "check out " + args.Branch + " in " + target,
		Changes: value.NewDict("branch", value.NewDict("old", have.branch, "new", args.Branch)),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			_, err := args.inCopy(ctx, "checkout", "--quiet", args.Branch, "--")
			return err
		}}, nil
}
