package work

import (
	"fmt"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/proto"
)

// executeOnce is execute, but a migration's hook that has succeeded here does not run again.
func (w *Worker) executeOnce(j *job) (*proto.Result, *ending) {
	for _, undone := range j.offer.Call.GetForgets() {
		if err := w.Hooks.Remove(undone); err != nil {
			return failure(j, fmt.Errorf("nothing was undone, because the minion cannot write its record of migration hooks: %w", err)), nil
		}
	}
	hook := j.offer.Call.GetHook()
	if hook == nil {
		return w.execute(j)
	}
	if w.Hooks.Find(hook) != nil {
		return newResult(j, value.NewDict(), true), nil
	}
	result, ending := w.execute(j)
	if result.Status == proto.NodeStatus_NODE_STATUS_OK {
		j.keptHook = w.keepHooks(&proto.HookRecord{Done: []*proto.HookRun{hook}})
	}
	return result, ending
}

// dropHook is for a job whose ending has failed. Its hook was kept before that, since a reboot leaves no time afterwards.
func (w *Worker) dropHook(j *job) {
	if !j.keptHook {
		return
	}
	if err := w.Hooks.Remove(j.offer.Call.Hook); err != nil {
		w.Log.Error().Err(err).Msg("a migration's hook whose last action failed stays recorded as done")
	}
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
