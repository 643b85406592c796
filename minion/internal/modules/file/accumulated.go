package file

import (
	"context"
	"slices"
	"sync"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/state"
)

// accumulatorsOf is the key, in the job's memo, of a file's [accumulators].
type accumulatorsOf disk.Path

type accumulators struct {
	mu    sync.Mutex
	lists *value.Dict // Of *value.List, by the accumulator's name.
}

type accumulatedArgs struct {
	Name     string    `arg:"name,required" doc:"The accumulator's name."`
	Filename disk.Path `arg:"filename,required" doc:"The file of the file.managed or file.blockreplace that uses it."`
	Text     []any     `arg:"text,required" doc:"A line, or a list of lines."`
}

func accumulated(_ context.Context, env *function.Env, args accumulatedArgs) (state.Change, error) {
	stored, _ := env.Memo.LoadOrStore(accumulatorsOf(args.Filename), &accumulators{lists: value.NewDict()})
	all := stored.(*accumulators)
	all.mu.Lock()
	defer all.mu.Unlock()
	if !all.lists.Has(args.Name) {
		all.lists.Set(args.Name, value.NewList())
	}
	list := all.lists.At(args.Name).(*value.List)
	for _, item := range args.Text {
		if !slices.ContainsFunc(list.Items, func(other any) bool { return value.Equal(item, other) }) {
			list.Append(item)
		}
	}
	return state.None("the accumulator %s of %s holds the text", args.Name, args.Filename), nil
}

// accumulatedFor returns a copy of what has been accumulated for a file, or nil.
func accumulatedFor(env *function.Env, name disk.Path) *value.Dict {
	stored, found := env.Memo.Load(accumulatorsOf(name))
	if !found {
		return nil
	}
	all := stored.(*accumulators)
	all.mu.Lock()
	defer all.mu.Unlock()
	return value.DeepCopy(all.lists)
}

func accumulatorVars(env *function.Env, name disk.Path, vars *value.Dict) *value.Dict {
	if lists := accumulatedFor(env, name); lists != nil {
		vars.Set("accumulator", lists)
	}
	return vars
}
