package file

import (
	"context"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/fetch"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

type cachedArgs struct {
	Name       string `arg:"name,required" doc:"A salt:// or http(s) URL, or a path on the node."`
	Hash       string `arg:"source_hash" doc:"Its hash, as HEX or TYPE=HEX, or where to find a file of hashes."`
	HashName   string `arg:"source_hash_name" doc:"The name to look for in the file of hashes."`
	SkipVerify bool   `arg:"skip_verify" doc:"Accept a download that has no hash."`
	UseETag    bool   `arg:"use_etag" doc:"Accept a download that has no hash, and read it again only when its ETag changes."`
}

func cached(ctx context.Context, env *function.Env, args cachedArgs) (state.Change, error) {
	request := fetch.Request{Source: []any{args.Name}, Hash: args.Hash, HashName: args.HashName, SkipVerify: args.SkipVerify, UseETag: args.UseETag}
	source, err := fetch.Find(ctx, env, request)
	if err != nil {
		return state.Change{}, err
	}
	verify := func(ctx context.Context) error {
		content, err := source.Open(ctx)
		if err != nil {
			return err
		}
		return content.Close()
	}
	due, err := source.NeedsDownload(ctx)
	if err != nil {
		return state.Change{}, err
	}
	if !due {
		return state.None("%s is on the node", source), verify(ctx)
	}
	return state.Change{Summary: "download " + source.String(), Changes: value.NewDict("cached", source.String()), Undo: undo.Nothing(),
		Apply: func(ctx context.Context, done *state.Outcome) error {
			before := source.CachedSum()
			if err := verify(ctx); err != nil {
				return err
			}
			if source.CachedSum() == before {
				done.Changes = value.NewDict()
			}
			return nil
		}}, nil
}
