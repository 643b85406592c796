package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"

	"orch/internal/daemon/idle"
)

const (
	// A minion that allocates less in an interval is only looking at its grains.
	quietBytes = 512 << 10
	// Less garbage is not worth a collection.
	garbageBytes = 1 << 20
)

// collectLessOften is for so small a heap, which the default would collect many times in each job.
func collectLessOften() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(300)
	}
}

// collectLate puts the first collection off until the heap has 32 MiB, which most calls never reach.
func collectLate() {
	if os.Getenv("GOGC") == "" {
		usual := debug.SetGCPercent(800)
		runtime.AddCleanup(new(*int), func(percent int) { debug.SetGCPercent(percent) }, usual)
	}
}

// releaseMemoryWhenIdle gives back what a job used. A minion is idle nearly
// always, and the runtime by itself would keep several MiB for minutes.
func releaseMemoryWhenIdle(ctx context.Context) {
	idle.AfterWork(ctx, quietBytes, garbageBytes, debug.FreeOSMemory)
}
