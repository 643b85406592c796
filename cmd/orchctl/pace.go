package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/internal/salt/target"
	"orch/proto"
)

// paceFlags say which of a target's nodes get a job, how soon, and whether to wait for them.
type paceFlags struct {
	targetType string // as Salt's tgt_type
	subset     uint32
	batchWait  time.Duration
	detach     bool
}

func (f *paceFlags) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.BoolVar(&f.detach, "detach", false, "print the job's ID, and do not wait")
	flags.Func("subset", "take only this `count` of the target's nodes: the first by ID that are connected and not held", func(text string) error {
		count, err := strconv.ParseUint(text, 10, 31)
		if err != nil || count == 0 {
			return errors.New("it must be a whole number above zero")
		}
		f.subset = uint32(count)
		return nil
	})
	flags.Func("batch-wait", "after each node of a batch, wait this `time` before the next takes its place", func(text string) (err error) {
		if _, err := strconv.ParseFloat(text, 64); err == nil {
			text += "s"
		}
		if f.batchWait, err = time.ParseDuration(text); err != nil || f.batchWait < 0 {
			return errors.New("it must be seconds, or a time such as 2m")
		}
		return nil
	})
	addSaltSpellings(command, &f.targetType)
}

func (c *ctl) setPace(ctx context.Context, request *proto.JobRequest, flags paceFlags) (err error) {
	if flags.targetType != "" {
		if request.Target, err = target.FromSalt(request.Target, flags.targetType); err != nil {
			return err
		}
	}
	request.Subset, request.BatchWaitMs = flags.subset, flags.batchWait.Milliseconds()
	if request.Subset == 0 && request.BatchWaitMs == 0 {
		return nil
	}
	return c.needNewMaster(ctx, "--subset and --batch-wait")
}

// needNewMaster refuses what a master of the first release would pass over.
func (c *ctl) needNewMaster(ctx context.Context, what string) error {
	_, err := calls.MasterVersion.Ask(ctx, c.call, &proto.Empty{})
	if wire.IsRefusal(err) {
		return fmt.Errorf("%w; if it is older than orchctl, upgrade it for %s", err, what)
	}
	return err
}
