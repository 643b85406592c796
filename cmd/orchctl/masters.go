package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"orch/internal/rpc/calls"
	"orch/internal/salt/value"
	"orch/proto"
)

func newMastersCommand(c *ctl) *cobra.Command {
	return leaf("masters", "List the masters: which is active, how many nodes each carries, and whose states or pillar differ", 0, 0, func(ctx context.Context, _ []string) error {
		list, err := calls.MastersList.Ask(ctx, c.call, &proto.Empty{})
		if err != nil {
			return err
		}
		active := slices.IndexFunc(list.Masters, (*proto.MasterInfo).GetActive)
		row := func(master *proto.MasterInfo) []any {
			status, tree := "standby", "differs"
			switch {
			case master.Active:
				status = "active"
			case master.Damage != "":
				status = "damaged"
			case master.Behind:
				status = "behind"
			}
			switch {
			case !master.Reachable:
				status, tree = "unreachable", "unknown"
			case active < 0:
				tree = "unknown"
			case master.Tree == list.Masters[active].Tree:
				tree = "same"
			}
			return []any{master.Name, master.Address, status, tree, master.Version, int(master.Nodes)}
		}
		document := func(master *proto.MasterInfo) *value.Dict {
			cells := row(master)
			entry := value.NewDict("name", cells[0], "address", cells[1], "status", cells[2], "tree", cells[3], "version", cells[4], "nodes", cells[5])
			if master.Damage != "" {
				entry.Set("damage", master.Damage)
			}
			return entry
		}
		return listing(&c.output, list.Masters, document, "NAME ADDRESS STATUS TREE VERSION NODES", row)
	})
}
