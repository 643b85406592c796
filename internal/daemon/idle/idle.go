// Package idle is what a daemon does between its work: it waits, and gives memory back.
package idle

import (
	"context"
	"runtime/metrics"
	"time"
)

// Interval is how often AfterWork looks.
const Interval = 5 * time.Second

// grain is what the times of periodic work are rounded to.
const grain = 250 * time.Millisecond

// About returns a wait of about length that ends on a round time of the clock. Timers that do so share a wakeup,
// and so do the messages of a fleet at its master: waking a process costs several times what a ping does.
func About(length time.Duration) time.Duration {
	now := time.Now()
	return now.Add(length).Round(grain).Sub(now)
}

// Pause waits, and reports whether ctx outlasted that.
func Pause(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
	return ctx.Err() == nil
}

// AfterWork calls release whenever the process has allocated less than quietBytes in an
// Interval, and more than garbageBytes since the last call. It returns when ctx ends.
func AfterWork(ctx context.Context, quietBytes, garbageBytes uint64, release func()) {
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var atLastLook, atLastRelease uint64
	for Pause(ctx, About(Interval)) {
		metrics.Read(allocated)
		now := allocated[0].Value.Uint64()
		if now-atLastLook < quietBytes && now-atLastRelease > garbageBytes {
			release()
			atLastRelease = now
		}
		atLastLook = now
	}
}
