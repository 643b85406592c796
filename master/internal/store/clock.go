package store

import (
	"context"
	"sync/atomic"
	"time"
)

// Tick is how often a Clock advances.
const Tick = 100 * time.Millisecond

// Clock tells how long the master has been able to listen. It stands still while
// the process is stopped or starved, so no deadline counts the master's own downtime.
type Clock struct {
	// Takeover is set if another master may have been active just before.
	Takeover bool

	elapsed atomic.Int64
}

// Grace is how long minions get to find the master, before one that has not is
// unreachable. After a takeover they must first notice that the last one is gone.
func (c *Clock) Grace() time.Duration {
	if c.Takeover {
		return 30 * time.Second
	}
	return 5 * time.Second
}

// Now returns the time since the master started.
func (c *Clock) Now() time.Duration { return time.Duration(c.elapsed.Load()) }

// Run advances the clock, and calls each of onTick after it has, until ctx ends.
func (c *Clock) Run(ctx context.Context, onTick ...func()) {
	ticker := time.NewTicker(Tick)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		c.elapsed.Add(int64(Tick))
		for _, call := range onTick {
			call()
		}
	}
}
