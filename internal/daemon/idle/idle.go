// Package idle is what a daemon does between its work: it waits, and gives memory back.
package idle

import (
	"context"
	"runtime/metrics"
	"time"
)

// Interval is how often AfterWork looks.
const Interval = 5 * time.Second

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
	for Pause(ctx, Interval) {
		metrics.Read(allocated)
		now := allocated[0].Value.Uint64()
		if now-atLastLook < quietBytes && now-atLastRelease > garbageBytes {
			release()
			atLastRelease = now
		}
		atLastLook = now
	}
}
