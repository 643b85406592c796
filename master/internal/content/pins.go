package content

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"orch/internal/salt/environment"
	"orch/master/internal/bus/spool"
	"orch/master/internal/git"
	"orch/proto"
)

// Wish says which trees are wanted.
type Wish struct {
	environment.Choice
	// Stale takes what was fetched last from a remote that does not answer.
	Stale bool
	// Casual is for a look that is no job's. It waits only briefly.
	Casual bool
	// Spared is the job's function, if that reads neither tree.
	Spared string
}

// isLenient reports whether the wish takes a stale tree, and has one that cannot be had withheld.
func (w Wish) isLenient() bool { return w.Casual || w.Spared != "" }

// Pins is the snapshots of one request, one for each environment that its nodes are in. The remotes are asked once for all of them.
type Pins struct {
	library *Library
	wish    Wish

	mu      sync.Mutex
	answers map[*git.Mirror]func() error
	held    map[*git.Mirror]*git.Refs
	byUsual map[string]func() (*Snapshot, error)
}

// Pins pins nothing until it is used.
func (l *Library) Pins(wish Wish) *Pins {
	return &Pins{library: l, wish: wish, held: map[*git.Mirror]*git.Refs{}, byUsual: map[string]func() (*Snapshot, error){}}
}

// Glance returns the trees for a node with this usual environment, which may be empty. It is the same each time.
// It does not wait for large files, and a folder that cannot be had is withheld whole.
func (p *Pins) Glance(ctx context.Context, usual string) (*Snapshot, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byUsual[usual] == nil {
		p.byUsual[usual] = sync.OnceValues(func() (*Snapshot, error) { return p.take(ctx, usual) })
	}
	return p.byUsual[usual]()
}

// For is Glance for a function, and refuses one that could not do without what is missing.
func (p *Pins) For(ctx context.Context, usual, function string) (*Snapshot, error) {
	snapshot, err := p.Glance(ctx, usual)
	if err != nil {
		return nil, err
	}
	return snapshot, snapshot.Serves(function)
}

// Whole returns the trees with every file stored, so that no later edit or crash changes them.
func (p *Pins) Whole(ctx context.Context, usual string) (*Snapshot, error) {
	for {
		snapshot, err := p.For(ctx, usual, Highstate)
		if err != nil || len(snapshot.pending) == 0 {
			return snapshot, err
		}
		p.library.progress.awaiting.Add(1)
		for _, file := range snapshot.pending {
			_, _ = p.library.await(ctx, file) // the next snapshot has the outcome
		}
		p.library.progress.awaiting.Add(-1)
		p.mu.Lock()
		delete(p.byUsual, usual)
		p.mu.Unlock()
	}
}

func (p *Pins) take(ctx context.Context, usual string) (*Snapshot, error) {
	l := p.library
	// Other large requests must not wait while this one does.
	spool.Release(ctx)
	if p.answers == nil {
		p.answers = l.config.Trees.askRemotes(ctx, p.wish)
	}
	hear := func(mirror *git.Mirror) error {
		l.progress.fetching.Add(1)
		defer l.progress.fetching.Add(-1)
		return p.answers[mirror]()
	}
	env := p.wish.For(usual)
	chosen := selector{
		trees: l.config.Trees, hear: hear, takesStale: p.wish.Stale || p.wish.isLenient(), distrust: l.mayHaveSecrets(env.Pillar), held: p.held,
	}.choose(env)
	if err := cmp.Or(chosen.states.err, chosen.pillar.err); err != nil && !p.wish.isLenient() {
		return nil, err
	}
	snapshot, err := l.snapshotOf(ctx, chosen)
	if err == nil && p.wish.Spared != "" && !p.wish.Stale {
		err = snapshot.checkSpared(p.wish.Spared)
	}
	return snapshot, err
}

// Pinned says what a snapshot was taken from. It is nil where the master has only plain folders.
func (s *Snapshot) Pinned() *proto.Pinned {
	if s.Environment == nil {
		return nil
	}
	return &proto.Pinned{Snapshot: s.ID, Environment: s.Environment, Commits: s.commits}
}

// Locate adds the environment to an error about the states, where there may be several.
func (s *Snapshot) Locate(err error) error {
	if s.Environment == nil {
		return err
	}
	return fmt.Errorf("in the environment %s: %w", s.Environment.States, err)
}

// pillarEnvironment is what the pillar's templates see, to whom saltenv is the pillar's.
func (s *Snapshot) pillarEnvironment() *proto.Environment {
	if s.Environment == nil {
		return nil
	}
	own := s.Environment.Pillar
	return &proto.Environment{States: own, Pillar: own, Chosen: s.Environment.Chosen || own != environment.Base}
}
