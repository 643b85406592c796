package main

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/client"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/proto"
)

func newKeysRotateCommand(c *ctl) *cobra.Command {
	return leaf("rotate TARGET", "Have nodes replace their keys; exits 1 if one is away, which does so when it is back", 1, 1, func(ctx context.Context, words []string) error {
		keys, err := calls.KeysRotate.Ask(ctx, c.call, &proto.NodesRequest{Target: words[0]})
		if err != nil {
			return err
		}
		outcome := map[bool]string{false: "rotated", true: "pending"}
		err = listing(&c.output, keys.Keys, func(key *proto.Key) *value.Dict {
			return value.NewDict("id", key.Id, "rotated", !key.Rotate, "key", key.PublicKey)
		}, "ID STATUS KEY", func(key *proto.Key) []any { return []any{key.Id, outcome[key.Rotate], key.PublicKey} })
		if err == nil && slices.ContainsFunc(keys.Keys, (*proto.Key).GetRotate) {
			c.note("A pending node is away, or its minion is too old. Its old key works until it connects and can make a new one.")
			return exitFailed
		}
		return err
	})
}

func newCACommand(c *ctl) *cobra.Command {
	show := leaf("show", "Print the fingerprint of the master's CA", 0, 0, func(ctx context.Context, _ []string) error {
		info, err := calls.CAShow.Ask(ctx, c.call, &proto.Empty{})
		if err != nil {
			return err
		}
		return c.result(caDocument(info), "%s", info.Fingerprint)
	})
	refresh := leaf("refresh", "After a rotation, have your context trust only the new CA", 0, 0, func(ctx context.Context, _ []string) error {
		info, err := calls.CAShow.Ask(ctx, c.call, &proto.Empty{})
		if err != nil {
			return err
		} else if err := client.Trust(c.contextFile, info.Bundle); err != nil {
			return err
		}
		return c.result(caDocument(info), "%s trusts %s.", c.contextFile, info.Fingerprint)
	})
	var force bool
	rotate := leaf("rotate", "Replace the master's CA, once every node trusts the new one", 0, 0, func(ctx context.Context, _ []string) error {
		return c.rotateCA(ctx, force)
	})
	rotate.Flags().BoolVar(&force, "force", false, "rotate even if some nodes do not answer")
	return group("ca", "See and replace the CA by which nodes know the master", show, rotate, refresh)
}

func caDocument(info *proto.AuthorityInfo) *value.Dict {
	return document.WithAny(value.NewDict("fingerprint", info.Fingerprint, "bundle", info.Bundle), "next", info.Next)
}

func (c *ctl) rotateCA(ctx context.Context, force bool) error {
	prepared, err := calls.CAPrepare.Ask(ctx, c.call, &proto.Empty{})
	if err != nil {
		return err
	}
	// A minion saves the bundle before it sends anything else, so its answer shows that it has it.
	silent, err := c.silentNodes(ctx)
	if err != nil {
		return err
	}
	if len(silent) > 0 {
		c.note("No answer from: %s", strings.Join(silent, ", "))
	}
	if len(silent) > 0 && !force {
		c.note("The old CA is still in use. Run this again when they are back, or delete their keys, or give --force.")
		return exitFailed
	}
	switched, err := calls.CASwitch.Ask(ctx, c.call, &proto.Name{Name: prepared.Next})
	if err != nil {
		return err
	}
	if err := client.Trust(c.contextFile, switched.Bundle); err != nil {
		c.note("warning: your context still trusts the old CA: %v", err)
	}
	return c.result(caDocument(switched), "The CA is now %s. Other operators drop the old one with `orchctl ca refresh`.", switched.Fingerprint)
}

// silentNodes pings the whole fleet.
func (c *ctl) silentNodes(ctx context.Context) (silent []string, err error) {
	nodes, err := calls.NodesList.Ask(ctx, c.call, &proto.NodesRequest{})
	if err != nil || len(nodes.Nodes) == 0 {
		return nil, err
	}
	ping := &proto.JobRequest{IdempotencyKey: rand.Text(), Target: "*", Call: &proto.Call{Function: "test.ping"}, TimeoutMs: time.Minute.Milliseconds()}
	started, err := calls.JobsStart.Ask(ctx, c.call, ping)
	if err != nil {
		return nil, err
	}
	_, err = client.FollowJob(ctx, c.call, &proto.JobWaitRequest{Job: started.Job, Wait: true}, func(outcome *proto.Outcome) error {
		if outcome.Status != proto.NodeStatus_NODE_STATUS_OK {
			silent = append(silent, outcome.Node)
		}
		return nil
	})
	slices.Sort(silent)
	return silent, err
}
