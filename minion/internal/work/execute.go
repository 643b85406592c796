package work

import (
	"fmt"
	"strings"
	"time"

	"orch/internal/rpc/wire"
	"orch/internal/salt/function"
	"orch/internal/salt/mark/reported"
	"orch/internal/salt/tree"
	"orch/internal/salt/value"
	"orch/internal/view/display"
	"orch/proto"
)

const (
	maxReturn = wire.MaxBody - 1<<20
	// How much of a larger return is kept, as text.
	keptOfReturn = 1 << 20
)

// execute runs a job's function, and returns its masked result and its ending, if it has one.
func (w *Worker) execute(j *job) (result *proto.Result, _ *ending) {
	defer j.survive(func(failed *proto.Result) { result = failed })
	w.mu.Lock()
	j.running = true
	w.mu.Unlock()
	began, host := time.Now(), &node{worker: w, offer: j.offer, recorder: j.recorder, treeTold: w.upkeep.told()}
	if env, err := w.env(j, host); err != nil {
		result = failure(j, err)
	} else if release, err := w.openTree(j, host, env); err != nil {
		result = failure(j, err)
	} else {
		positional, keywords := wire.Arguments(j.offer.Call)
		keywords = reported.Adopt(env.Reported, keywords, j.offer.Call.GetReported())
		returned := w.run(j.ctx, env, j.offer.Call.GetFunction(), positional, keywords)
		release()
		result = newResult(j, returned.Value, returned.OK)
		result.Reason = returned.Reason
		if changedNothing(returned.Value) {
			j.lookAge = sharedLook
		}
	}
	if err := j.recorder.Close(); err != nil {
		result = spoil(j, result, fmt.Errorf("the job's files may not be on disk: %w", err))
	}
	result.DurationMs = time.Since(began).Milliseconds()
	if j.ctx.Err() != nil {
		// A killed job must not go on to reboot the node.
		result.Status = proto.NodeStatus_NODE_STATUS_INTERRUPTED
		return result, nil
	}
	return result, host.ending()
}

// survive is deferred. A panic in the work around a function fails the job, as one in the function does.
func (j *job) survive(report func(*proto.Result)) {
	if cause := recover(); cause != nil {
		report(newResult(j, j.secrets.Mask(crashed(cause).Error()), false))
	}
}

func (w *Worker) env(j *job, host *node) (*function.Env, error) {
	offer := j.offer
	env := &function.Env{ID: w.ID, Job: offer.Job, Secrets: &j.secrets, Reported: &reported.Set{}, Node: host, Unmasked: len(offer.Seal) > 0}
	env.Secrets.Add(offer.Call.GetSecrets()...)
	if err := j.ctx.Err(); err != nil {
		return nil, err
	}
	name := offer.Call.GetFunction()
	// With a tree, its Python may replace the function, and the pillar says what to mask.
	if offer.Snapshot == "" && w.Runner.Pure(name) {
		return env, nil
	}
	env.Files, env.Log = tree.FS{Index: tree.NewIndex(nil)}, w.Log.With().Str("job", offer.Job).Logger()
	env.Mine, env.CheckExclusions = mine{w.Uplink}, w.exclusionsCheck(j.ctx)
	age := sharedLook
	if strings.HasPrefix(name, "grains.") {
		age = 0
	}
	grains, _, err := w.gather(age)
	if err != nil {
		return nil, err
	}
	// Pillar is rendered from the grains, so the master gets them first.
	w.sendGrains(j.ctx)
	env.Grains = host.forJob(grains)
	if offer.Snapshot == "" {
		return env, nil
	}
	return env, w.Cache.Fill(j.ctx, offer, env)
}

// changedNothing reports whether a return is that of states that all had nothing to do.
func changedNothing(returned any) bool {
	if !display.IsStateRun(returned) {
		return false
	}
	for _, state := range returned.(*value.Dict).All() {
		if result, _ := state.(*value.Dict); result.At("result") != true || value.Truthy(result.At("changes")) {
			return false
		}
	}
	return true
}

func failure(j *job, err error) *proto.Result { return newResult(j, err.Error(), false) }

func newResult(j *job, returned any, ok bool) *proto.Result {
	encoded, err := wire.Marshal(returned)
	switch {
	case err != nil:
		return failure(j, fmt.Errorf("the function ran, but its return cannot be sent: %w", err))
	case len(encoded) > maxReturn:
		text := value.Str(returned)
		note := fmt.Sprintf("\n[cut: the function ran, but its return took %d MiB, and the limit is %d]", len(encoded)>>20, maxReturn>>20)
		return newResult(j, text[:min(len(text), keptOfReturn)]+note, false)
	case ok:
		return &proto.Result{Job: j.offer.Job, Status: proto.NodeStatus_NODE_STATUS_OK, Return: encoded}
	}
	return &proto.Result{Job: j.offer.Job, Status: proto.NodeStatus_NODE_STATUS_FAILED, Return: encoded}
}
