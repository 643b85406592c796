package cron

import (
	"context"
	"slices"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/fetch"
	"orch/minion/internal/lines"
	"orch/minion/internal/state"
)

type fileArgs struct {
	Source string `arg:"name,required" doc:"The crontab: a salt:// or http(s) URL, or a path on the node."`
	userArgs
	Hash     string `arg:"source_hash" doc:"The hash of a download."`
	HashName string `arg:"source_hash_name" doc:"The name to look for in a file of hashes."`
	Replace  bool   `arg:"replace" default:"true" doc:"With false, a user who has a crontab keeps it."`
	fetch.Template
}

func file(ctx context.Context, env *function.Env, args fileArgs) (state.Change, error) {
	source, err := fetch.Find(ctx, env, fetch.Request{Source: []any{args.Source}, Hash: args.Hash, HashName: args.HashName})
	if err != nil {
		return state.Change{}, err
	}
	defer source.Close()
	text, err := source.Render(ctx, args.Template, nil)
	if err != nil {
		return state.Change{}, err
	}
	current, err := read(ctx, args.User)
	wanted := lines.Split(text)
	if err == nil {
		err = noteSecret(env, args.User, wanted)
	}
	if err != nil || !args.Replace && current != "" || slices.Equal(split(current), wanted) {
		return unchanged(args.User), err
	}
	diff := disk.SafeDiff(env, place(args.User), current, lines.Join(wanted))
	disk.TellWitness(env, diff, current, lines.Join(wanted))
	return install(args.User, wanted, value.NewDict("diff", diff)), nil
}
