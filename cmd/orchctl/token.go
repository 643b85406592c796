package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/proto"
)

func newTokenCommand(c *ctl) *cobra.Command {
	request := &proto.TokenCreateRequest{Secret: strings.ToLower(rand.Text())}
	var ttl time.Duration
	create := leaf("create", "Print a token that lets nodes join", 0, 0, func(ctx context.Context, _ []string) error {
		request.TtlMs = ttl.Milliseconds()
		created, err := calls.TokenCreate.Ask(ctx, c.call, request)
		if err != nil {
			return err
		}
		return c.result(value.NewDict("token", created.Token), "%s", created.Token)
	})
	create.Example = `  orchctl token create --role pool
  orchctl token create --id db1 --role db --uses 1 --ttl 1h`
	create.Flags().StringSliceVar(&request.Roles, "role", nil, "a `role` that the nodes get; may be repeated")
	create.Flags().StringVar(&request.Cluster, "cluster", "default", "the `cluster` that they join")
	create.Flags().Var(environmentName{&request.Env}, "env", "their usual `environment` (default: base)")
	create.Flags().StringVar(&request.Node, "id", "", "the only node `ID` that may use it (default: any free one)")
	create.Flags().Uint32Var(&request.MaxUses, "uses", 0, "how many nodes may use it (default: any number)")
	create.Flags().DurationVar(&ttl, "ttl", 24*time.Hour, "how long it lasts")

	list := leaf("list", "List the tokens that have not expired", 0, 0, func(ctx context.Context, _ []string) error {
		tokens, err := calls.TokenList.Ask(ctx, c.call, &proto.Empty{})
		if err != nil {
			return err
		}
		return listing(&c.output, tokens.Tokens, tokenDocument, "NAME ROLES CLUSTER ID USES EXPIRES", tokenRow)
	})
	remove := leaf("delete NAME", "Revoke a token; nodes that have joined stay", 1, 1, func(ctx context.Context, words []string) error {
		if _, err := calls.TokenDelete.Ask(ctx, c.call, &proto.Name{Name: words[0]}); err != nil {
			return err
		}
		return c.result(value.NewDict("ok", true), "Deleted the token.")
	})
	confirm := leaf("confirm NAME", "Let a token admit nodes again after a restore", 1, 1, func(ctx context.Context, words []string) error {
		if _, err := calls.TokenConfirm.Ask(ctx, c.call, &proto.Name{Name: words[0]}); err != nil {
			return err
		}
		return c.result(value.NewDict("ok", true), "Confirmed the token.")
	})
	return group("token", "Make and revoke join tokens", create, list, remove, confirm)
}

func tokenDocument(token *proto.Token) *value.Dict {
	return document.WithAny(value.NewDict(
		"name", token.Hash[:wire.TokenNameLength], "roles", value.ListOf(token.Roles), "cluster", token.Cluster,
		"uses", int(token.Uses), "expires", document.Stamp(token.ExpiresMs),
	), "env", token.Env, "id", token.Node, "max_uses", int(token.MaxUses), "suspended", token.Suspended)
}

func tokenRow(token *proto.Token) []any {
	uses := fmt.Sprint(token.Uses)
	if token.MaxUses > 0 {
		uses += fmt.Sprint("/", token.MaxUses)
	}
	return []any{token.Hash[:wire.TokenNameLength], token.Roles, token.Cluster, token.Node, uses, localTime(token.ExpiresMs) + suspension(token.Suspended)}
}
