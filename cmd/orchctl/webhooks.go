package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"orch/internal/rpc/calls"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/proto"
)

func newWebhooksCommand(c *ctl) *cobra.Command {
	return group("webhooks", "See and try the receivers of notifications",
		leaf("list", "List the webhooks; exits 1 if one is failing", 0, 0, c.listWebhooks),
		leaf("test NAME", "Post a message to a webhook, once", 1, 1, c.testWebhook))
}

func (c *ctl) listWebhooks(ctx context.Context, _ []string) error {
	list, err := calls.WebhooksList.Ask(ctx, c.call, &proto.Empty{})
	if err != nil {
		return err
	}
	err = listing(&c.output, list.Webhooks, webhookDocument, "NAME FORMAT PENDING STATUS", func(webhook *proto.Webhook) []any {
		status := "ok"
		if webhook.Failure != "" {
			status = "failing: " + webhook.Failure
		}
		return []any{webhook.Name, webhook.Format, int(webhook.Pending), status}
	})
	if len(list.Webhooks) == 0 {
		c.note("There are none. The master's setting webhooks names the file that lists them.")
	}
	if err == nil && slices.ContainsFunc(list.Webhooks, func(webhook *proto.Webhook) bool { return webhook.Failure != "" }) {
		return exitFailed
	}
	return err
}

func webhookDocument(webhook *proto.Webhook) *value.Dict {
	shown := value.NewDict("name", webhook.Name, "format", webhook.Format, "events", value.ListOf(webhook.Events), "pending", int(webhook.Pending))
	return document.WithAny(shown, "failure", webhook.Failure)
}

func (c *ctl) testWebhook(ctx context.Context, words []string) error {
	webhook, err := calls.WebhooksTest.Ask(ctx, c.call, &proto.Name{Name: words[0]})
	if err != nil {
		return err
	}
	shown := document.WithAny(value.NewDict("name", webhook.Name, "ok", webhook.Failure == ""), "failure", webhook.Failure)
	if webhook.Failure == "" {
		return c.result(shown, "%s took the message.", webhook.Name)
	} else if err := c.result(shown, "%s did not take the message: %s", webhook.Name, webhook.Failure); err != nil {
		return err
	}
	return exitFailed
}
