package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"orch/internal/rpc/calls"
	"orch/internal/view/document"
	"orch/proto"
)

func newKeysCommand(c *ctl) *cobra.Command {
	list := leaf("list", "List the nodes' keys; a waiting one shows the roles and cluster that its node claims", 0, 0, func(ctx context.Context, _ []string) error {
		keys, err := calls.KeysList.Ask(ctx, c.call, &proto.Empty{})
		if err != nil {
			return err
		}
		return listing(&c.output, keys.Keys, document.Key, "ID STATE ROLES CLUSTER KEY", func(key *proto.Key) []any {
			return []any{key.Id, key.State.Word(), key.Roles, key.Cluster, key.PublicKey}
		})
	})
	decide := func(use, short string, call calls.Call[*proto.Name, *proto.Key], done string) *cobra.Command {
		return leaf(use, short, 1, 1, func(ctx context.Context, words []string) error {
			key, err := call.Ask(ctx, c.call, &proto.Name{Name: words[0]})
			if err != nil {
				return err
			}
			shown := document.Key(key)
			shown.Set("state", done)
			if key.RevokedToken == "" {
				return c.result(shown, "The key of %s is %s.", key.Id, done)
			}
			shown.Set("revoked_token", key.RevokedToken)
			return c.result(shown, "The key of %s is %s. The token %s, which it joined with, is revoked.", key.Id, done, key.RevokedToken)
		})
	}
	return group("keys", "Decide which nodes may connect", list, newKeysRotateCommand(c),
		newAcceptCommand(c),
		decide("reject ID", "Cut a node off at once, revoke the token that it joined with, and never let its key ask again", calls.KeysReject, "rejected"),
		decide("delete ID", "Forget a node, cut it off at once, and revoke the token that it joined with; it may ask again", calls.KeysDelete, "deleted"))
}

// newAssignCommand is `keys accept` or `nodes set`.
func newAssignCommand(use, short string, assign func(context.Context, *proto.Assignment) error) *cobra.Command {
	assignment := &proto.Assignment{}
	var env string
	var command *cobra.Command
	command = leaf(use, short, 1, 1, func(ctx context.Context, words []string) error {
		assignment.Id, assignment.SetRoles = words[0], command.Flags().Changed("role")
		assignment.Roles = slices.DeleteFunc(assignment.Roles, func(role string) bool { return role == "" })
		if command.Flags().Changed("env") {
			assignment.Env = &env
		}
		return assign(ctx, assignment)
	})
	command.Flags().StringSliceVar(&assignment.Roles, "role", nil, "a `role`; may be repeated. Together they replace the node's; '' leaves it none")
	command.Flags().StringVar(&assignment.Cluster, "cluster", "", "the node's `cluster`")
	command.Flags().Var(environmentName{&env}, "env", "the node's usual `environment`")
	return command
}

func (c *ctl) assignWith(call calls.Call[*proto.Assignment, *proto.Key]) func(context.Context, *proto.Assignment) error {
	return func(ctx context.Context, assignment *proto.Assignment) error {
		key, err := call.Ask(ctx, c.call, assignment)
		if err != nil {
			return err
		}
		return c.result(document.Key(key), "%s", describeAssignment(key))
	}
}

func describeAssignment(key *proto.Key) string {
	told := fmt.Sprintf("%s is accepted. Roles: %s. Cluster: %s.", key.Id, cell(key.Roles), key.Cluster)
	if key.Env != "" {
		told += " Environment: " + key.Env + "."
	}
	return told
}
