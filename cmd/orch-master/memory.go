package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	memoryInterval = 5 * time.Second
	// A master that allocates less in an interval is only keeping its connections alive.
	quietBytes = 8 << 20
	// Less garbage is not worth a collection.
	garbageBytes = 64 << 20
)

// paceCollections lets a small master gather garbage for longer than Go would, and has a large
// one give back what a burst of work used. Collecting a large heap more often would halve its speed.
func paceCollections(ctx context.Context) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/heap/allocs:bytes"}}
	var atLastLook, atLastRelease uint64
	for ; ctx.Err() == nil; time.Sleep(memoryInterval) {
		metrics.Read(samples)
		live, allocated := samples[0].Value.Uint64(), samples[1].Value.Uint64()
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(min(max(int(100*garbageBytes/(1+live)), 100), 200))
		}
		if allocated-atLastLook < quietBytes && allocated-atLastRelease > garbageBytes {
			debug.FreeOSMemory()
			atLastRelease = allocated
		}
		atLastLook = allocated
	}
}
