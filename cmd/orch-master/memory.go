package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// How much garbage may gather between collections, within the percentages of the live heap below.
	garbageBytes              = 64 << 20
	leastPercent, mostPercent = 20, 200
)

// paceCollections keeps a large master from doubling its memory, as Go's default would. Most of its heap is connections, which stay.
func paceCollections(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for current := 0; ctx.Err() == nil; time.Sleep(time.Second) {
		metrics.Read(live)
		if wanted := min(max(int(100*garbageBytes/(1+live[0].Value.Uint64())), leastPercent), mostPercent); wanted != current {
			current = wanted
			debug.SetGCPercent(current)
		}
	}
}
