package git

import (
	"context"
	"errors"

	"orch/internal/salt/function"
	"orch/minion/internal/state"
)

type detachedArgs struct {
	repository
	Rev           string `arg:"rev,required" doc:"A branch, a tag or a commit."`
	Remote        string `arg:"remote" default:"origin" doc:"The remote's name."`
	Submodules    bool   `arg:"submodules" doc:"Update submodules too."`
	ForceClone    bool   `arg:"force_clone" doc:"Empty a target that is not a repository."`
	ForceCheckout bool   `arg:"force_checkout" doc:"Discard uncommitted changes when moving to another commit."`
	HardReset     bool   `arg:"hard_reset" doc:"The same as force_checkout."`
	Fetch         bool   `arg:"fetch_remote" default:"true" doc:"Only true is supported."`
}

func detached(ctx context.Context, env *function.Env, args detachedArgs) (state.Change, error) {
	if !args.Fetch {
		return state.Change{}, errors.New("fetch_remote can only be true; the remote is not asked while the copy is at a rev that is a whole commit ID")
	}
	wanted := latestArgs{
		repository: args.repository, Rev: args.Rev, Remote: args.Remote, Submodules: args.Submodules, ForceClone: args.ForceClone,
		FetchTags: true, ForceFetch: true, UpdateHead: true, detach: true,
	}
	if args.ForceCheckout || args.HardReset {
		wanted.ForceReset = "remote-changes"
	}
	return latest(ctx, env, wanted)
}
