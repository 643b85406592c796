package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/client"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/proto"
)

func newHTTPCommand(c *ctl) *cobra.Command {
	issue := func(use, short, printed string) *cobra.Command {
		var ttl time.Duration
		command := leaf(use, short, 0, 0, func(ctx context.Context, _ []string) error {
			issued, err := calls.HTTPToken.Ask(ctx, c.call, &proto.HTTPTokenRequest{TtlMs: ttl.Milliseconds()})
			if err != nil {
				return err
			}
			if own, _ := client.ReadContext(c.contextFile); own.Login != nil {
				c.note("The token ends with your login, and no later than %s.", localTime(issued.ExpiresMs))
			}
			// A browser does not send what follows the #, so no proxy logs it.
			shown := value.NewDict("token", issued.Token, "id", issued.Id, "expires", document.Stamp(issued.ExpiresMs), "url", issued.Url, "page", issued.Url+"/ui/#token="+issued.Token)
			return c.result(shown, "%s", shown.At(printed))
		})
		command.Flags().DurationVar(&ttl, "ttl", 12*time.Hour, "how long the token lasts, up to a year")
		return command
	}
	return group("http", "Use the master's HTTP API and web page",
		issue("token", "Print a token that stands for you over HTTP", "token"),
		issue("page", "Print the web page's address, with a token that signs you in", "page"))
}
