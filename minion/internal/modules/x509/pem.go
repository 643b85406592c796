package x509

import (
	"context"
	"fmt"
	"slices"

	"orch/internal/salt/function"
	"orch/minion/internal/pemfile"
	"orch/minion/internal/state"
)

type pemArgs struct {
	placement
	Text string `arg:"text,required" doc:"One or more PEM entries. Their line breaks may be missing."`
}

func pemManaged(ctx context.Context, env *function.Env, args pemArgs) (state.Change, error) {
	blocks, err := pemfile.Parse(args.Text)
	if err != nil {
		return state.Change{}, fmt.Errorf("text: %w", err)
	}
	if slices.ContainsFunc(blocks, pemfile.IsKey) {
		args.placement = args.private()
	}
	return args.keep(ctx, env, pemfile.Encode(blocks))
}
