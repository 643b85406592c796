package main

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/client"
	"orch/internal/rpc/wire"
	"orch/proto"
)

const treePoll = 2 * time.Second

// whileReading makes a call, and says meanwhile how far the master has come with the tree.
// For as long as the master is at that, a call that runs out of time is made again.
func (c *ctl) whileReading(ctx context.Context, call func() error) error {
	var reading atomic.Bool
	var watcher sync.WaitGroup
	defer watcher.Wait()
	watching, stop := context.WithCancel(ctx)
	defer stop()
	watcher.Go(func() { c.watchTree(watching, &reading) })
	c.client.OnLost = func() {
		if !reading.Load() {
			c.announceLoss()
		}
	}
	defer func() { c.client.OnLost = c.announceLoss }()
	for {
		err := call()
		if _, lost := errors.AsType[*client.Unreachable](err); !lost || !reading.Load() {
			return err
		}
	}
}

// watchTree asks on a connection of its own, which it opens only for a call that is slow.
func (c *ctl) watchTree(ctx context.Context, reading *atomic.Bool) {
	var second *client.Client
	var said string
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(treePoll):
		}
		if second == nil {
			var err error
			if second, err = client.Open(c.contextFile); err != nil {
				return
			}
			defer second.Close()
		}
		progress, err := calls.TreeProgress.Ask(ctx, second.Call, &proto.Empty{})
		if reading.Store(err == nil && progress.Name != ""); wire.IsRefusal(err) {
			return
		} else if reading.Load() && progress.Name != said {
			said = progress.Name
			c.note("%s", said)
		}
	}
}
