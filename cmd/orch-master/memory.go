package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"orch/internal/idle"
)

const (
	// A master that allocates less in an interval is only keeping its connections alive.
	quietBytes = 8 << 20
	// Less garbage is not worth a collection.
	garbageBytes = 64 << 20
)

// paceCollections lets a small master gather garbage for longer than Go would, and has a large
// one give back what a burst of work used. Collecting a large heap more often would halve its speed.
func paceCollections(ctx context.Context) {
	go idle.AfterWork(ctx, quietBytes, garbageBytes, debug.FreeOSMemory)
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for ; ctx.Err() == nil; time.Sleep(idle.Interval) {
		metrics.Read(live)
		debug.SetGCPercent(min(max(int(100*garbageBytes/(1+live[0].Value.Uint64())), 100), 200))
	}
}
