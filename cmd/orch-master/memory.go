package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"orch/internal/daemon/idle"
)

const (
	// A master that allocates less in an interval is only keeping its connections alive.
	quietBytes = 8 << 20
	// Less garbage is not worth a collection.
	garbageBytes = 64 << 20
	// A large heap may grow by so much before it is collected.
	leastPercent = 50
	// A large pillar or return makes much garbage in a moment. It is collected sooner when memory nears this,
	// or else an allowance for each connection's goroutines that leaves a large fleet its speed.
	burstBytes, bytesPerGoroutine = 304 << 20, 128 << 10
)

// paceCollections lets a small master gather garbage for longer than Go would, and has a large
// one give back what a burst of work used. Collecting a large heap more often would halve its speed.
func paceCollections(ctx context.Context) {
	go idle.AfterWork(ctx, quietBytes, garbageBytes, debug.FreeOSMemory)
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for ; ctx.Err() == nil; time.Sleep(time.Second) {
		metrics.Read(live)
		heap := int64(live[0].Value.Uint64())
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(min(max(int(100*garbageBytes/(1+heap)), leastPercent), 200))
		}
		if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(max(burstBytes, bytesPerGoroutine*int64(runtime.NumGoroutine()), heap*3/2))
		}
	}
}
