package content

import (
	"context"
	"errors"
	"io"
	"math"
	"runtime"

	"golang.org/x/sync/semaphore"

	"orch/internal/salt/tree"
	"orch/internal/salt/value"
	"orch/master/internal/bus/spool"
	"orch/proto"
)

// Rendering a pillar takes about ten times the size of its files, which is known only once they are read.
// So it begins with a small allowance. If that runs out it lets go of everything, and waits for a larger one.
const (
	firstAllowance = 512 << 10
	// The larger allowances add up to this. One that is as large has no limit, and is used alone.
	allAllowances = 16 << 20
	// A pillar that waits for a store keeps its Python, so without this a fleet would have a process for each node.
	parallelPythons = 16
)

var errAllowance = errors.New("the pillar's files are larger than was allowed for")

// renderLimits keeps small pillars from waiting for large ones.
type renderLimits struct {
	// Rendering is all CPU, and a whole fleet asks at once.
	small         chan struct{}
	large, python *semaphore.Weighted
}

func newRenderLimits() renderLimits {
	return renderLimits{
		small: make(chan struct{}, runtime.GOMAXPROCS(0)), large: semaphore.NewWeighted(allAllowances), python: semaphore.NewWeighted(parallelPythons),
	}
}

// reading counts the bytes of the files that one rendering opens.
type reading struct {
	allowance, bytes int64
	opened           map[string]bool
}

func (r *reading) of(sources tree.FS) tree.FS {
	r.opened = map[string]bool{}
	return tree.FS{Index: sources.Index, Content: func(file *proto.File) (io.ReadCloser, error) {
		if !r.opened[file.Path] {
			r.opened[file.Path] = true
			r.bytes += file.Size
		}
		if r.bytes > r.allowance {
			return nil, errAllowance
		}
		return sources.Content(file)
	}}
}

// renderWithin calls use with a pillar. A large one counts against the limit until use returns.
func (l *Library) renderWithin(ctx context.Context, snapshot *Snapshot, id string, grains *value.Dict, use func(*Pillar)) {
	var wanted int64
	try := func(allowance int64, outside func(wait func())) *Pillar {
		read := reading{allowance: allowance}
		p := l.render(ctx, snapshot, read.of(snapshot.Pillar), id, grains, outside)
		if wanted = read.bytes; wanted > allowance {
			return nil
		}
		return p
	}
	if p := l.rendering.trySmall(try); p != nil {
		use(p)
		return
	}
	// Whoever has the allowance may be waiting for this call's room.
	spool.Release(ctx)
	for done := false; !done; {
		done = l.rendering.tryLarge(ctx, 2*wanted, try, use)
	}
}

// attempt renders a pillar, or returns nil if its allowance is too small. It does its waiting inside outside.
type attempt func(allowance int64, outside func(wait func())) *Pillar

func (r renderLimits) trySmall(try attempt) *Pillar {
	r.small <- struct{}{}
	defer func() { <-r.small }()
	holds := true
	return try(firstAllowance, func(wait func()) {
		// A module that is waited for may itself wait for Vault.
		if holds {
			<-r.small
			holds = false
			defer func() {
				r.small <- struct{}{}
				holds = true
			}()
		}
		wait()
	})
}

func (r renderLimits) tryLarge(ctx context.Context, allowance int64, try attempt, use func(*Pillar)) (done bool) {
	share := min(allowance, allAllowances)
	if err := r.large.Acquire(ctx, share); err != nil {
		use(failedPillar("pillar: it was not rendered: " + err.Error()))
		return true
	}
	defer r.large.Release(share)
	if share == allAllowances {
		allowance = math.MaxInt64
	}
	p := try(allowance, func(wait func()) { wait() })
	if p != nil {
		use(p)
	}
	return p != nil
}
