//go:build chaos

// Package chaos updates fleets of three masters while seeded faults strike them.
// With no flags it is the short form; `make chaos` is the long one.
package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"orch/test/harness"
)

var (
	seed    = flag.Uint64("seed", 1, "chooses the faults, their victims and their moments")
	updates = flag.Int("updates", 5, "how many faulted updates, over all fleets")
	fleets  = flag.Int("fleets", 2, "how many fleets run side by side; go test's -parallel must allow as many")
	minions = flag.Int("minions", 4, "in each fleet")
	budget  = flag.Duration("for", time.Hour, "start no update after this long")
	// The short form leaves it off, since a starved machine may rightly time a node out.
	strict = flag.Bool("strict", false, "fail if a run needs a resume after a fault of the masters alone")
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// tally is what all fleets have been through.
type tally struct {
	mu        sync.Mutex
	reports   []report
	takeovers []time.Duration
}

func (all *tally) add(r report) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.reports = append(all.reports, r); r.takeover > 0 {
		all.takeovers = append(all.takeovers, r.takeover)
	}
}

func TestUpdatesOutliveFaults(t *testing.T) {
	var all tally
	deadline, kinds := time.Now().Add(*budget), faults()
	t.Cleanup(func() {
		resumed := 0
		for _, r := range all.reports {
			resumed += min(r.resumes, 1)
		}
		t.Logf("seed %d: %d of %d faulted updates completed on fleets of %d minions; %d needed a resume", *seed, len(all.reports), *updates, *minions, resumed)
		if slices.Sort(all.takeovers); len(all.takeovers) > 0 {
			t.Logf("%d takeovers while the fault lasted: median %s, longest %s", len(all.takeovers), all.takeovers[len(all.takeovers)/2], slices.Max(all.takeovers))
		}
		assert.Len(t, all.reports, *updates)
	})
	for index := range *fleets {
		t.Run(fmt.Sprint("fleet ", index), func(t *testing.T) {
			t.Parallel()
			f := newFleet(t)
			// An update's number and the seed decide all that is chosen for it. The faults take turns, so each gets its share.
			for number := index; number < *updates && time.Now().Before(deadline); number += *fleets {
				r := f.update(kinds[number%len(kinds)], rand.New(rand.NewPCG(*seed, uint64(number))))
				t.Logf("update %d: %s: took %s, takeover %s, resumes %d", number, kinds[number%len(kinds)].name, r.took, r.takeover, r.resumes)
				all.add(r)
			}
			f.checkHistory()
		})
	}
}
