package work

import (
	"context"
	"crypto/sha256"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"orch/internal/daemon/idle"
	"orch/internal/salt/function"
	"orch/internal/salt/mark/reported"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/value"
	"orch/proto"
)

const (
	// mineInterval is Salt's.
	mineInterval = time.Hour
	// The master may answer an upkeep from a look at the trees that is a second old.
	upkeepDelay = time.Second
	// upkeepLimit keeps a function that hangs from ending all upkeep.
	upkeepLimit = 10 * time.Minute
	mineUpdate  = "mine.update"
)

// upkeep is what a node does with no job: it runs the tree's _grains, and publishes the pillar's mine_functions.
type upkeep struct {
	due chan struct{} // holds at most one signal

	mu sync.Mutex
	// published is the digest of the mine_functions that were last seen.
	published [sha256.Size]byte
	// usualTree is the digest of the _grains that an upkeep ran last, and jobKept when a job last kept what they gave.
	usualTree string
	jobKept   time.Time
	// treeChanges counts the changes to the grains of _grains, and treeTold those that the master has been told of.
	treeChanges, treeTold int
}

func (u *upkeep) told() int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.treeTold
}

// tellOfTree reports the grains of _grains if they have changed since the call began, whether it or another changed them.
func (n *node) tellOfTree(ctx context.Context) (changed bool) {
	u := &n.worker.upkeep
	u.mu.Lock()
	changes := u.treeChanges
	u.mu.Unlock()
	if changes == n.treeTold {
		return false
	}
	n.worker.reportGrains(ctx, sharedLook)
	u.mu.Lock()
	defer u.mu.Unlock()
	u.treeTold = max(u.treeTold, changes)
	return true
}

// keepTree is that of the grains' store. An upkeep gives way to a job that came meanwhile, whose tree may be newer.
func (n *node) keepTree(digest string, grains *value.Dict) error {
	u := &n.worker.upkeep
	u.mu.Lock()
	defer u.mu.Unlock()
	switch {
	case n.upkeepBegan.IsZero():
		u.jobKept = time.Now()
	case u.jobKept.After(n.upkeepBegan):
		return nil
	default:
		u.usualTree = digest
	}
	changed, err := n.worker.Grains.KeepTree(digest, grains)
	if changed {
		u.treeChanges++
	}
	return err
}

// restoreUsualGrains follows a job that may have been in another environment, whose grains must not stay for targets to match.
func (w *Worker) restoreUsualGrains() {
	w.upkeep.mu.Lock()
	defer w.upkeep.mu.Unlock()
	if w.Grains.TreeDigest() != w.upkeep.usualTree {
		signal(w.upkeep.due)
	}
}

// hasNew reports whether a pillar has other mine_functions than the last one that it was given.
func (u *upkeep) hasNew(pillar *value.Dict) bool {
	functions := pillar.At("mine_functions")
	if !value.Truthy(functions) {
		return false
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	earlier := u.published
	u.published = sha256.Sum256([]byte(value.Repr(functions)))
	return u.published != earlier
}

// wantedUpkeep returns a function if there is known to be something to do, and otherwise "".
func (w *Worker) wantedUpkeep() string {
	w.upkeep.mu.Lock()
	defer w.upkeep.mu.Unlock()
	if w.upkeep.published == [sha256.Size]byte{} && w.Grains.TreeDigest() == "" {
		return ""
	}
	return mineUpdate
}

// KeepUp does the upkeep until ctx ends: once the master answers, about every hour, and when a job has seen new mine_functions.
func (w *Worker) KeepUp(ctx context.Context) {
	for w.Uplink.AwaitOnline(ctx) {
		if err := w.keepUpOnce(ctx); err != nil && ctx.Err() == nil {
			w.Log.Error().Err(err).Msg("the grains of _grains or the mine may be out of date")
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(mineInterval - rand.N(mineInterval/10)):
		case <-w.upkeep.due:
			idle.Pause(ctx, upkeepDelay)
		}
	}
}

func (w *Worker) keepUpOnce(ctx context.Context) (err error) {
	secrets := &secret.Set{}
	defer func() {
		if cause := recover(); cause != nil {
			err = crashed(cause)
		}
		if err != nil {
			err = errors.New(secrets.Mask(err.Error()))
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, upkeepLimit)
	defer cancel()
	host := &node{worker: w, upkeepBegan: time.Now(), treeTold: w.upkeep.told()}
	env := &function.Env{ID: w.ID, Secrets: secrets, Reported: &reported.Set{}, Log: w.Log, Mine: mine{w.Uplink}, Node: host}
	fill := func() (err error) {
		var offer *proto.Offer
		if offer, err = w.Cache.FillForUpkeep(ctx, w.wantedUpkeep(), env); offer != nil {
			host.offer = offer
		}
		return err
	}
	if err := fill(); err != nil || host.offer == nil {
		return err
	}
	env.Grains, env.CheckExclusions = host.forJob(w.lastGrains()), w.exclusionsCheck(ctx)
	w.Runner.Prepare(env)
	defer w.Runner.OpenPython(ctx, env)()
	if err := host.useTreeGrains(ctx, env, mineUpdate, nil, fill); err != nil {
		return err
	}
	w.upkeep.hasNew(env.Pillar) // It is published now.
	_, err = env.Call(ctx, mineUpdate, nil, nil)
	return err
}
