// Package idle tells a daemon when it is worth giving memory back.
package idle

import (
	"context"
	"runtime/metrics"
	"time"
)

// Interval is how often AfterWork looks.
const Interval = 5 * time.Second

// AfterWork calls release whenever the process has allocated less than quietBytes in an
// Interval, and more than garbageBytes since the last call. It returns when ctx ends.
func AfterWork(ctx context.Context, quietBytes, garbageBytes uint64, release func()) {
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var atLastLook, atLastRelease uint64
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(Interval):
		}
		metrics.Read(allocated)
		now := allocated[0].Value.Uint64()
		if now-atLastLook < quietBytes && now-atLastRelease > garbageBytes {
			release()
			atLastRelease = now
		}
		atLastLook = now
	}
}
