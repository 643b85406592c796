package api

import "orch/internal/rpc/calls"

func (a *API) serveWebhooks() []operation {
	return []operation{
		serve(calls.WebhooksList, listing(a.Notifier.List)),
		serve(calls.WebhooksTest, signed(a.Notifier.Test)),
	}
}
