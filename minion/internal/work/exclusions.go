package work

import (
	"context"
	"sync"

	"orch/internal/rpc/wire"
	"orch/internal/salt/target"
	"orch/proto"
)

// exclusionsCheck returns a job's function.Env.CheckExclusions. It asks the master once about a target, and only if it must.
func (w *Worker) exclusionsCheck(ctx context.Context) func(*target.Expr) error {
	var sound sync.Map
	return func(expr *target.Expr) error {
		words, ids := expr.Excluded()
		if _, asked := sound.Load(expr.String()); asked || len(ids) == 0 && target.CheckWords(words, nil) == nil {
			return nil
		}
		err := w.Uplink.Call(ctx, wire.Exclusions, &proto.Name{Name: expr.String()}, &proto.Empty{})
		if err == nil {
			sound.Store(expr.String(), true)
		}
		return err
	}
}
