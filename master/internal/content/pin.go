package content

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"orch/internal/salt/source"
	"orch/internal/salt/tree"
	"orch/proto"
)

// Highstate is a function that needs both trees.
const Highstate = "state.apply"

// progress is what the callers of Pin are waiting for.
type progress struct {
	settling, awaiting, fetching atomic.Int64 // callers
	toRead                       atomic.Int64 // files
}

// Progress says what holds up the snapshots that are being taken, or nothing.
func (l *Library) Progress(context.Context, *proto.Empty) (*proto.Name, error) {
	var text string
	switch left := l.progress.toRead.Load(); {
	case left > 0:
		text = fmt.Sprintf("The master is reading the tree; files left: %d.", left)
	case l.progress.fetching.Load() > 0:
		text = "The master is waiting for a git remote."
	case l.progress.settling.Load() > 0:
		text = "The tree is changing; waiting for it to settle."
	case l.progress.awaiting.Load() > 0:
		text = "The master is reading a large file of the tree."
	case len(l.pinning) > 0:
		text = "The master is storing a snapshot of the tree."
	}
	return &proto.Name{Name: text}, nil
}

// Pin returns base as it is now, stored so that no later edit or crash changes it.
func (l *Library) Pin(ctx context.Context) (*Snapshot, error) { return l.Pins(Wish{}).Whole(ctx, "") }

// PinFor is Glance for a function, and refuses one that could not do without what is missing.
func (l *Library) PinFor(ctx context.Context, function string) (*Snapshot, error) {
	return l.Pins(Wish{Casual: true}).For(ctx, "", function)
}

// Serves refuses a function that is sure to need a tree which could not be had. Any other fails only if it does look.
func (s *Snapshot) Serves(function string) error {
	_, states := s.States.Find(".")
	_, pillar := s.Pillar.Find(".")
	switch module, _, _ := strings.Cut(function, "."); module {
	case "state":
		return cmp.Or(states, pillar)
	case "cp", "defaults":
		return states
	case "pillar", "config":
		return pillar
	}
	return nil
}

// Glance is Pin that waits neither for large files nor long for a remote, and in which a tree that cannot be had is withheld whole.
func (l *Library) Glance(ctx context.Context) (*Snapshot, error) {
	return l.Pins(Wish{Casual: true}).Glance(ctx, "")
}

func (l *Library) snapshotOf(ctx context.Context, chosen selection) (*Snapshot, error) {
	w := watch{trees: l.config.Trees, chosen: chosen, deadline: time.Now().Add(settlePatience), lull: Quiet, waiting: &l.progress.settling}
	for {
		found, digest, err := w.settle(ctx)
		if err != nil {
			return nil, err
		}
		snapshot, err := l.store(ctx, found, digest)
		if changed, ok := errors.AsType[changedError](err); !ok {
			return snapshot, err
		} else if w.lull = restless; time.Now().After(w.deadline) {
			return l.store(ctx, w.unsettled(changed.Error()), 0)
		}
	}
}

func (l *Library) lock(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case l.pinning <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *Library) unlock() { <-l.pinning }

// store makes a snapshot of a scan, unless the last one was made of the same.
func (l *Library) store(ctx context.Context, found *scan, digest uint64) (*Snapshot, error) {
	if err := l.lock(ctx); err != nil {
		return nil, err
	}
	defer l.unlock()
	if digest != 0 && digest == l.lastDigest {
		if snapshot, err := l.load(l.lastID); err == nil {
			l.pinned.Store(snapshot.ID, time.Now())
			return snapshot, nil
		}
	}
	id, err := l.putTrees(ctx, found)
	if err != nil {
		return nil, fmt.Errorf("take a snapshot of the tree: %w", err)
	}
	l.pinned.Store(id, time.Now())
	snapshot, err := l.load(id)
	if err != nil {
		return nil, err
	} else if err := l.share(ctx, snapshot, snapshot.hashes()...); err != nil {
		return nil, err
	}
	// What could not be read is tried again.
	if !slices.ContainsFunc(snapshot.files, lacksContent) {
		l.lastDigest, l.lastID = digest, id
	}
	return snapshot, nil
}

func lacksContent(file *proto.File) bool { return file.Pending || file.Fault != "" }

func (l *Library) putTrees(ctx context.Context, found *scan) (string, error) {
	states, err := l.putTree(ctx, part{tree.Over(found.states.sources, l.shipped), found.states.err}, true)
	if err != nil {
		return "", err
	}
	found.withholdShippedTop(states)
	pillar, err := l.putTree(ctx, found.pillar, false)
	if err != nil {
		return "", err
	}
	l.report(states, pillar)
	root := proto.Snapshot{Environment: found.chosen.environment, Commits: found.chosen.commits}
	if root.States, err = l.blobs.putMessage(states); err != nil {
		return "", err
	} else if root.Pillar, err = l.blobs.putMessage(pillar); err != nil {
		return "", err
	}
	return l.blobs.putMessage(&root)
}

// withholdShippedTop keeps the shipped top file from an environment that has none of its own.
// In Salt, that of base serves it, so the shipped one is surely not what is meant.
func (s *scan) withholdShippedTop(states *proto.Manifest) {
	isOwn := slices.ContainsFunc(s.states.sources, func(file tree.Source) bool { return file.Path == tree.TopFile })
	at := slices.IndexFunc(states.Files, func(file *proto.File) bool { return file.Path == tree.TopFile && file.Fault == "" })
	if s.chosen.states.named && !isOwn && at >= 0 {
		states.Files[at] = tree.Withheld(tree.TopFile, false, unreadable("the environment %s has no top.sls, and takes no other's; add one", s.chosen.environment.States))
	}
}

// report logs what is withheld, once for as long as it is.
func (l *Library) report(manifests ...*proto.Manifest) {
	faults := map[string]bool{}
	for _, manifest := range manifests {
		for _, file := range manifest.Files {
			if file.Fault == "" {
				continue
			} else if !faults[file.Fault] && !l.reported[file.Fault] {
				l.config.Log.Warn().Err(source.Unreadable(file.Fault)).Msg("a part of the tree is not served, and what needs it fails")
			}
			faults[file.Fault] = true
		}
	}
	l.reported = faults
}
