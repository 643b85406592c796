package work

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"orch/internal/rpc/wire"
	"orch/internal/salt/environment"
	"orch/internal/salt/function"
	"orch/internal/salt/mark/reported"
	"orch/internal/salt/value"
	"orch/proto"
)

const (
	// How long a call waits for a master that is away.
	masterWait = 15 * time.Second
	// How long states that are called for wait for a job that is running. It may be the very job that called.
	turnWait = 5 * time.Second
)

// Call runs a function for someone on this node, with the master's tree and this node's pillar, and passes on its result.
// It is no job: the master keeps only an entry in its audit log.
func (w *Worker) Call(ctx context.Context, call *proto.Call, reply func(*proto.CallResult)) {
	j := &job{offer: &proto.Offer{Job: "call-" + rand.Text()[:10]}}
	j.ctx, j.kill = context.WithCancel(w.ctx)
	defer j.kill()
	defer context.AfterFunc(ctx, j.kill)()
	defer j.survive(func(failed *proto.Result) { reply(&proto.CallResult{Result: failed, Errored: true}) })
	refuse := func(err error, noFunction bool) {
		reply(&proto.CallResult{Result: newResult(j, j.secrets.Mask(err.Error()), false), Errored: true, NoFunction: noFunction})
	}
	positional, keywords := wire.Arguments(call)
	if w.appliesStates(call.Function) {
		if err := w.awaitTurn(j.ctx, value.Truthy(keywords.At("queue"))); err != nil {
			refuse(err, false)
			return
		}
		defer func() { <-w.turn }()
	}
	host := &node{worker: w, offer: j.offer, treeTold: w.upkeep.told()}
	env, err := w.callEnv(j, host, call.Function)
	if err == nil {
		err = checkUsual(env, keywords)
	}
	if err != nil {
		refuse(err, false)
		return
	}
	w.Runner.Prepare(env)
	defer w.Runner.OpenPython(j.ctx, env)()
	err = host.useTreeGrains(j.ctx, env, call.Function, keywords, func() error {
		_, err := w.Cache.FillForCall(j.ctx, call.Function, env)
		return err
	})
	if err != nil {
		refuse(err, false)
		return
	}
	if _, err := env.Find(call.Function); err != nil {
		refuse(err, true)
		return
	}
	returned := w.run(j.ctx, env, call.Function, positional, keywords)
	if !w.Runner.ReadOnly(call.Function) {
		w.reportGrains(j.ctx, 0)
	}
	interrupted := j.ctx.Err() != nil
	answer := &proto.CallResult{Result: newResult(j, returned.Value, returned.OK && !interrupted), Errored: returned.Errored}
	if ending := host.ending(); ending != nil && !interrupted {
		answer.Result.Provisional = true
		reply(answer)
		if err := w.begin(j, ending); err != nil {
			answer.Result = spoil(j, answer.Result, err)
		} else {
			defer w.awaitEnd(ending)
		}
		answer.Result.Provisional = false
	}
	reply(answer)
}

// checkUsual refuses a call that names an environment. A node that could choose one could read the pillar of any.
func checkUsual(env *function.Env, keywords *value.Dict) error {
	named, err := environment.InCall(keywords)
	err = cmp.Or(err, environment.Exactly(env.Environment, environment.StatesArgument, named.States),
		environment.Exactly(env.Environment, environment.PillarArgument, named.Pillar))
	if err != nil {
		return fmt.Errorf("%w; a call on a node is in the one that the master has assigned, so use orchctl", err)
	}
	return nil
}

func (w *Worker) appliesStates(function string) bool {
	return strings.HasPrefix(function, "state.") && !w.Runner.ReadOnly(function)
}

func (w *Worker) awaitTurn(ctx context.Context, patient bool) error {
	var enough <-chan time.Time
	if !patient {
		enough = time.After(turnWait)
	}
	select {
	case w.turn <- struct{}{}:
		return nil
	case <-enough:
		return errors.New("a job or another call is changing this node; try again later, or add queue=True to wait, unless this call is part of that job")
	case <-w.stopping.Done():
		return errors.New("the minion is stopping")
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (w *Worker) callEnv(j *job, host *node, name string) (*function.Env, error) {
	waiting, cancel := context.WithTimeout(j.ctx, masterWait)
	defer cancel()
	if !w.Uplink.AwaitOnline(waiting) {
		return nil, fmt.Errorf("the minion has had no master for %s; see its log, or use --local with trees on this node", masterWait)
	}
	grains, _, err := w.gather(0)
	if err != nil {
		return nil, err
	}
	w.sendGrains(j.ctx)
	env := &function.Env{ID: w.ID, Job: j.offer.Job, Secrets: &j.secrets, Reported: &reported.Set{}, Log: w.Log.With().Str("job", j.offer.Job).Logger(), Mine: mine{w.Uplink}, Node: host}
	env.CheckExclusions = w.exclusionsCheck(j.ctx)
	if host.offer, err = w.Cache.FillForCall(j.ctx, name, env); err != nil {
		return nil, err
	}
	env.Grains = host.forJob(grains)
	return env, nil
}
