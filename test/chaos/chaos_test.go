//go:build chaos

// Package chaos updates fleets of three masters while seeded faults strike them.
// With no flags it is the short form; `make chaos` is the long one.
package chaos

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"orch/internal/rpc/client"
	"orch/test/harness"
)

var (
	seed     = flag.Uint64("seed", 1, "chooses the faults' victims, moments and lengths")
	updates  = flag.Int("updates", 6, "how many faulted updates, over all fleets")
	fleets   = flag.Int("fleets", 2, "how many fleets run side by side; go test's -parallel must allow as many")
	minions  = flag.Int("minions", 4, "in each fleet")
	budget   = flag.Duration("for", time.Hour, "start no update after this long")
	only     = flag.String("only", "", "strike only with the faults whose names match this `pattern`")
	distance = flag.Duration("distance", 20*time.Millisecond, "how long a byte takes from master to master, in every second fleet")
	disks    = flag.Bool("disks", false, "give each data folder a tmpfs that can be filled; it needs a mount namespace")
	// The short form leaves it off, since a starved machine may rightly time a node out.
	strict = flag.Bool("strict", false, "fail if a node is late after a fault of the masters alone")
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func TestUpdatesOutliveFaults(t *testing.T) {
	var mu, founding sync.Mutex
	var reports []report
	deadline, kinds := time.Now().Add(*budget), faults()
	t.Cleanup(func() {
		summarise(t, reports)
		assert.Equal(t, *updates, len(reports), "updates that passed")
	})
	for index := range *fleets {
		t.Run(fmt.Sprint("fleet ", index), func(t *testing.T) {
			t.Parallel()
			f := func() *fleet {
				founding.Lock()
				defer founding.Unlock()
				return newFleet(t, time.Duration(index%2)**distance)
			}()
			// An update's number and the seed decide all that is chosen for it. The faults take turns, so each gets its share.
			for number := index; number < *updates && time.Now().Before(deadline); number += *fleets {
				r := f.update(kinds[number%len(kinds)], rand.New(rand.NewPCG(*seed, uint64(number))))
				t.Logf("update %d: %s", number, r)
				mu.Lock()
				reports = append(reports, r)
				mu.Unlock()
			}
			f.settle()
			f.checkPast(f.past)
		})
	}
}

// report is how one update went.
type report struct {
	fault string
	took  time.Duration
	// From the fault until another master served, and until the run had moved on; 0 unless the fault outlasted that.
	takeover, carriedOn time.Duration
	// stops is why the run had to be resumed.
	stops []string
}

func (r report) String() string {
	text := fmt.Sprintf("%s: took %.1fs", r.fault, r.took.Seconds())
	if r.carriedOn > 0 {
		text += fmt.Sprintf(", takeover %.1fs, carried on %.1fs", r.takeover.Seconds(), r.carriedOn.Seconds())
	}
	if len(r.stops) > 0 {
		text += fmt.Sprintf(", resumed after %q", r.stops)
	}
	return text
}

func summarise(t *testing.T, reports []report) {
	resumed, timed := 0, map[string][]report{}
	for _, r := range reports {
		if resumed += min(len(r.stops), 1); r.carriedOn > 0 {
			timed[r.fault], timed["all"] = append(timed[r.fault], r), append(timed["all"], r)
		}
	}
	t.Logf("seed %d: %d of %d faulted updates passed on fleets of %d minions; %d needed a resume", *seed, len(reports), *updates, *minions, resumed)
	for _, fault := range slices.Sorted(maps.Keys(timed)) {
		var takeovers, carriedOn []time.Duration
		for _, r := range timed[fault] {
			takeovers, carriedOn = append(takeovers, r.takeover), append(carriedOn, r.carriedOn)
		}
		t.Logf("%s: %d takeovers, %s; the run carried on, %s", fault, len(takeovers), spread(takeovers), spread(carriedOn))
	}
}

func spread(times []time.Duration) string {
	slices.Sort(times)
	inTime, _ := slices.BinarySearch(times, client.Takeover)
	return fmt.Sprintf("median %.1fs, longest %.1fs, %d over %s", times[len(times)/2].Seconds(), slices.Max(times).Seconds(), len(times)-inTime, client.Takeover)
}
