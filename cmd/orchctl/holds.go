package main

import (
	"context"
	"errors"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"orch/internal/rpc/calls"
	"orch/internal/view/document"
	"orch/proto"
)

func newHoldCommand(c *ctl) *cobra.Command {
	var reason string
	command := leaf("hold ID --reason TEXT", "Keep every change off a node; reads and tests go on", 1, 1, func(ctx context.Context, words []string) error {
		if !utf8.ValidString(reason) {
			return errors.New("--reason is not UTF-8")
		}
		id := words[0]
		answer, err := calls.NodesHold.Ask(ctx, c.call, &proto.HoldRequest{Id: id, Reason: reason})
		if err != nil {
			return err
		}
		for _, job := range answer.Running {
			c.note("Job %s had started there, and goes on. To end it, on all its nodes: orchctl jobs kill %[1]s", job)
		}
		return c.result(document.Hold(id, answer), "%s is held. To end that: orchctl nodes release %[1]s", id)
	})
	command.Example = "  orchctl nodes hold db1 --reason 'looking into the corrupt index'"
	command.Flags().StringVar(&reason, "reason", "", "why, as `text` that everyone who can see the node is shown")
	return command
}

func newReleaseCommand(c *ctl) *cobra.Command {
	command := leaf("release ID", "End the hold on a node", 1, 1, func(ctx context.Context, words []string) error {
		id := words[0]
		answer, err := calls.NodesRelease.Ask(ctx, c.call, &proto.HoldRequest{Id: id})
		if err != nil {
			return err
		} else if answer.Ended == nil {
			return c.result(document.Hold(id, answer), "%s is not held.", id)
		}
		return c.result(document.Hold(id, answer), "%s is released. It was held %s", id, answer.Ended.Words())
	})
	command.Aliases = []string{"unhold"}
	return command
}

func (c *ctl) noteHolds(nodes []*proto.NodeInfo) {
	for _, node := range nodes {
		if node.Key.Hold != nil && c.forPeople() {
			c.say("%s is held %s", node.Key.Id, node.Key.Hold.Words())
		}
	}
}
