package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/proto"
)

func newNodesCommand(c *ctl) *cobra.Command {
	command := leaf("nodes [TARGET]", "List the nodes, or those that a target matches", 0, 1, func(ctx context.Context, words []string) error {
		request := &proto.NodesRequest{Target: strings.Join(words, ""), AllGrains: !c.forPeople()}
		if len(words) > 0 && request.Target == "" {
			return errors.New("the target is empty; leave it out to list every node")
		}
		nodes, err := calls.NodesList.Ask(ctx, c.call, request)
		if err != nil {
			return err
		}
		if len(nodes.Unknown) > 0 {
			c.note("No node has the ID %s.", strings.Join(nodes.Unknown, ", "))
		}
		defer c.noteClones(nodes.Nodes)
		defer c.noteHolds(nodes.Nodes)
		return listing(&c.output, nodes.Nodes, document.Node, "ID STATUS ROLES CLUSTER RELEASE OS", nodeRow)
	})
	explain(command, `A node is up or down. It may also be held, need a reboot, or be cloned,
which means that a second machine has its key and is kept out.`)
	command.Example = "  orchctl nodes 'pool and not master'"
	command.AddCommand(newAssignCommand("set ID", "Change a node's roles, cluster or environment", c.assignWith(calls.NodesSet)),
		newHoldCommand(c), newReleaseCommand(c))
	return command
}

func (c *ctl) noteClones(nodes []*proto.NodeInfo) {
	for _, node := range nodes {
		for _, clone := range node.Key.Clones {
			c.note("A second machine, at %s, has the key of %s and is kept out; %s", clone.Address, node.Key.Id, wire.CloneRemedy)
		}
		if len(node.Key.Clones) > 0 {
			c.note("If it is gone, or is to take over once the first is off, run: orchctl keys accept %s", node.Key.Id)
		}
	}
}

func nodeRow(node *proto.NodeInfo) []any {
	grains, status := wire.DecodeDict(node.Grains), "down"
	if node.Connected {
		status = "up"
	}
	if value.Truthy(grains.At("reboot_required")) {
		status += ", needs reboot"
	}
	if node.Key.Hold != nil {
		status += ", held"
	}
	if node.Key.Env != "" {
		status += ", in " + node.Key.Env
	}
	if len(node.Key.Clones) > 0 {
		status += ", cloned"
	}
	system := grains.At("os")
	if system != nil {
		system = value.Str(system) + " " + value.Str(grains.At("osrelease"))
	}
	return []any{node.Key.Id, status, node.Key.Roles, node.Key.Cluster, grains.At("release"), system}
}
