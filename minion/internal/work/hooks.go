package work

import (
	"context"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/proto"
)

// executeOnce is execute, but a migration's hook that has succeeded here does not run again.
func (w *Worker) executeOnce(j *job) (*proto.Result, []func(context.Context) error) {
	hook := j.offer.Call.GetHook()
	if hook == nil {
		return w.execute(j)
	}
	if w.Hooks.Find(hook) != nil {
		return newResult(j, value.NewDict(), true), nil
	}
	result, afterwards := w.execute(j)
	if result.Status == proto.NodeStatus_NODE_STATUS_OK {
		j.keptHook = w.keepHooks(&proto.HookRecord{Done: []*proto.HookRun{hook}})
	}
	return result, afterwards
}

// keepHooks reports whether the record has changed.
func (w *Worker) keepHooks(more *proto.HookRecord) bool {
	added, err := w.Hooks.Add(more)
	if err != nil {
		w.Log.Error().Err(err).Msg("finished migration hooks cannot be recorded here, so only the master knows of them")
	}
	return added
}

// learnHooks keeps what the master has done for this node, such as a hook that is a plan.
func (w *Worker) learnHooks(told *proto.HookRecord) {
	if w.keepHooks(told) {
		w.reportHooks()
	}
}

func (w *Worker) reportHooks() {
	if err := w.Uplink.Call(w.ctx, wire.Hooks, w.Hooks.Record(), &proto.Empty{}); wire.IsRefusal(err) {
		w.Log.Error().Err(err).Msg("the master refused the record of migration hooks")
	}
}
