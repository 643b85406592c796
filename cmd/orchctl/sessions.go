package main

import (
	"context"

	"github.com/spf13/cobra"

	"orch/internal/rpc/calls"
	"orch/internal/view/document"
	"orch/proto"
)

func newSessionsCommand(c *ctl) *cobra.Command {
	operator := &proto.Name{}
	list := leaf("list", "List the tokens for HTTP and the sessions that work; one who is no administrator sees its own", 0, 0, func(ctx context.Context, _ []string) error {
		sessions, err := calls.SessionsList.Ask(ctx, c.call, operator)
		if err != nil {
			return err
		}
		return c.listSessions(sessions)
	})
	list.Flags().StringVar(&operator.Name, "operator", "", "only those of the operator with this `name`")
	withdraw := leaf("withdraw ID|TOKEN", "End one token or session at once, and those that were made with it", 1, 1, func(ctx context.Context, words []string) error {
		ended, err := calls.SessionsWithdraw.Ask(ctx, c.call, &proto.Name{Name: words[0]})
		if err != nil {
			return err
		}
		if c.forPeople() {
			c.say("Withdrawn:")
		}
		return c.listSessions(ended)
	})
	return group("sessions", "List and withdraw tokens for HTTP, and the sessions of those who have signed in", list, withdraw)
}

func (c *ctl) listSessions(list *proto.SessionList) error {
	return listing(&c.output, list.Sessions, document.Session, "ID OPERATOR KIND FROM CREATED EXPIRES PARENT", func(session *proto.Session) []any {
		kind, created := session.Kind.Word(), ""
		if session.Current {
			kind += " (this one)"
		}
		if session.CreatedMs != 0 {
			created = localTime(session.CreatedMs)
		}
		return []any{session.Id, session.Operator, kind, session.Address, created, localTime(session.ExpiresMs), session.Parent}
	})
}
