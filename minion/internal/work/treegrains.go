package work

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"orch/internal/rpc/wire"
	"orch/internal/salt/function"
	"orch/internal/salt/python"
	"orch/internal/salt/python/outline"
	"orch/internal/salt/value"
	"orch/minion/internal/runner"
)

// Master is what opts.master needs.
func (n *node) Master() string { return n.worker.Grains.Master }

// openTree lets a job use the Python of its tree until release is called, and gives it the grains of that.
func (w *Worker) openTree(j *job, host *node, env *function.Env) (release func(), _ error) {
	name := j.offer.Call.GetFunction()
	if j.offer.Snapshot == "" {
		return func() {}, nil
	}
	w.Runner.Prepare(env)
	closePython := w.Runner.OpenPython(j.ctx, env)
	release = func() {
		closePython()
		if env.Environment.GetChosen() {
			w.restoreUsualGrains()
		}
	}
	_, keywords := wire.Arguments(j.offer.Call)
	if err := host.useTreeGrains(j.ctx, env, name, keywords, func() error { return w.Cache.Fill(j.ctx, j.offer, env) }); err != nil {
		release()
		return nil, errors.New(env.Secrets.Mask(err.Error()))
	}
	return release, nil
}

// useTreeGrains runs the tree's _grains for a call, if they have changed or the function needs them.
// If they give other grains than before, the master is told, and refill has it render the pillar again.
func (n *node) useTreeGrains(ctx context.Context, env *function.Env, name string, keywords *value.Dict, refill func() error) error {
	w := n.worker
	isNeeded, isTest := runner.NeedsTreeGrains(name), w.Runner.OnlyLooks(name, keywords)
	err := n.runTreeGrains(ctx, env, isNeeded, isTest)
	if err != nil && isNeeded {
		return err
	} else if err != nil {
		env.Log.Error().Msg(env.Secrets.Mask(err.Error()))
	}
	if n.tellOfTree(ctx) {
		env.Grains, env.PillarErr = n.forJob(w.lastGrains()), nil
		if err := refill(); err != nil {
			return err
		}
	}
	if name != mineUpdate && !isTest && w.upkeep.hasNew(env.Pillar) {
		signal(w.upkeep.due)
	}
	n.reloadTree = func() error { return n.runTreeGrains(ctx, env, true, isTest) }
	assigned := value.Texts(env.Grains.At("roles"))
	env.UnassignedRoles = slices.DeleteFunc(value.Texts(w.lastGrains().At("roles")), func(role string) bool {
		return role == "" || slices.Contains(assigned, role)
	})
	return nil
}

func (n *node) runTreeGrains(ctx context.Context, env *function.Env, isNeeded, isTest bool) error {
	w := n.worker
	files, err := outline.Read(env.Files, outline.Grains)
	switch {
	case err != nil:
		return err
	case len(files) == 0 && (w.Grains.TreeDigest() == "" || outline.IsAway(env.Files)):
		return nil
	case len(files) == 0:
		return n.keepTree("", nil)
	}
	digest := python.Digest(env.Files, outline.Grains, outline.Utils)
	if !isNeeded && digest == w.Grains.TreeDigest() {
		return nil
	}
	own, err := w.Grains.WithoutTree()
	if err != nil {
		return err
	}
	grains, err := w.Runner.TreeGrains(ctx, env, n.forJob(own), isTest)
	if err != nil {
		return err
	}
	// The master would refuse every later hello.
	own.Update(grains)
	if encoded, err := wire.Marshal(own); err != nil {
		return err
	} else if len(encoded) > wire.MaxGrains {
		return fmt.Errorf("with those of _grains the grains would take %d bytes, and the limit is %d", len(encoded), wire.MaxGrains)
	}
	if err := n.keepTree(digest, grains); err != nil {
		env.Log.Warn().Err(err).Msg("the grains of _grains will not outlast the minion")
	}
	return nil
}
