package main

import (
	"context"
	"os"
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

// releaseMemoryWhenIdle gives back what a job used. A minion is idle nearly
// always, and the runtime by itself would keep several MiB for minutes.
func releaseMemoryWhenIdle(ctx context.Context) {
	idle.AfterWork(ctx, quietBytes, garbageBytes, debug.FreeOSMemory)
}
