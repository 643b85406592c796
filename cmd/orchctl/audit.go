package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/internal/view/document"
	"orch/proto"
)

func newAuditCommand(c *ctl) *cobra.Command {
	request := &proto.AuditRequest{}
	command := leaf("audit", "Show who asked for what on which nodes, and what was refused", 0, 0, func(ctx context.Context, _ []string) error {
		var entries []*proto.AuditEntry
		for {
			page, err := calls.AuditList.Ask(ctx, c.call, request)
			if err != nil {
				return err
			}
			if entries = append(entries, page.Entries...); !page.More {
				break
			}
			request.Before, request.Limit = entries[len(entries)-1].Sequence, request.Limit-uint32(len(page.Entries))
		}
		slices.Reverse(entries)
		return listing(&c.output, entries, document.Audit, "TIME WHO CALL REQUEST NODES OUTCOME", func(entry *proto.AuditEntry) []any {
			outcome := strings.TrimSpace("allowed " + entry.Started)
			if entry.Refusal != "" {
				outcome = "refused: " + entry.Refusal
			}
			return []any{localTime(entry.TimeMs), shortWho(entry.Who), entry.Call, entry.Request, entry.Nodes, outcome}
		})
	})
	command.Flags().Uint32Var(&request.Limit, "last", 50, "how many of the latest entries to show")
	command.Flags().StringVar(&request.Who, "operator", "", "only those of the operator with this `name`")
	command.Flags().StringVar(&request.Node, "node", "", "only those about the node with this `ID`")
	command.Flags().BoolVar(&request.Refused, "refused", false, "only refusals")
	return command
}

// shortWho cuts a stranger's key, which would widen every line.
func shortWho(who string) string {
	if peer := wire.ParsePeer(who); peer.Kind == wire.Stranger && peer.Name != "" {
		return fmt.Sprintf("%s %.8s…", peer.Kind, peer.Name)
	}
	return who
}
