package grains

import (
	"context"

	"orch/internal/rpc/wire"
	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/undo"
)

// UndoKind is a top-level grain.
func UndoKind() *undo.Kind {
	return &undo.Kind{
		Name: "grain",
		Look: func(_ context.Context, env *function.Env, name string) (undo.Facts, error) {
			v, found := env.Grains.Get(name)
			if !found {
				return nil, nil
			}
			encoded, err := wire.Marshal(value.NewList(v)) // None by itself has no bytes.
			return undo.Facts{"the grain " + name: string(encoded)}, err
		},
		Describe: func(r undo.Restoration) string { return "restore the grain " + r.Name },
		Put: func(_ context.Context, env *function.Env, r undo.Restoration) error {
			decoded, err := wire.Unmarshal([]byte(r.Facts["the grain "+r.Name]))
			if err != nil {
				return err
			}
			if kept, _ := value.Items(decoded); len(kept) == 1 {
				env.Grains.Set(r.Name, kept[0])
				return env.Node.SetGrain(r.Name, kept[0])
			}
			env.Grains.Delete(r.Name)
			return env.Node.DeleteGrain(r.Name)
		},
	}
}
