package main

import (
	"context"
	"errors"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/client"
	"orch/internal/rpc/wire"
	"orch/internal/view/display"
	"orch/internal/view/document"
	"orch/internal/view/progress"
	"orch/proto"
)

// lostSight is a refusal of one who was following a run, as when a session ends. It is too late for the status of a refusal.
type lostSight struct{ error }

// watchRun shows a run from its event at cursor to its end, and returns its status.
func (c *ctl) watchRun(ctx context.Context, id string, cursor uint32) error {
	err := c.followRun(ctx, id, cursor)
	var view *proto.RunView
	if err == nil {
		view, err = c.showRun(ctx, id)
	}
	switch _, lost := errors.AsType[lostSight](err); {
	case lost:
		c.note("%v\nThe run goes on. To attach: orchctl runs watch %s", err, id)
		return exitUnknown
	case err != nil && !wire.IsRefusal(err):
		if errors.Is(err, context.Canceled) {
			c.note("\nDetached; the run goes on.")
		}
		c.note("  To attach: orchctl runs watch %s\n  To stop it: orchctl runs abort %[1]s", id)
	case err == nil && view.Summary.Status != proto.RunStatus_RUN_STATUS_SUCCEEDED:
		return exitFailed
	}
	return err
}

func (c *ctl) followRun(ctx context.Context, id string, cursor uint32) error {
	request := &proto.RunWaitRequest{Run: id, Cursor: cursor, Detail: proto.RunWaitRequest_SUMMARY}
	var screen progress.Screen = progress.Lines{To: c.stdout}
	switch {
	case !c.forPeople():
		screen = progress.Lines{To: c.stderr}
	case c.terminal:
		screen, request.Detail = progress.NewLive(c.stdout, c.color), proto.RunWaitRequest_BRIEF
	}
	defer screen.Close()
	c.onLost = screen.Note
	defer func() { c.onLost = nil }()
	for {
		news, err := calls.RunsWait.Ask(ctx, c.call, request)
		if wire.IsRefusal(err) && request.Wait {
			return lostSight{err}
		} else if err != nil {
			return err
		}
		screen.Show(news.Events, news.View)
		if progress.Ended(news.View.GetSummary()) && !news.More {
			return nil
		}
		request.Cursor, request.Wait = news.Cursor, true
	}
}

// showRun writes how a run stands.
func (c *ctl) showRun(ctx context.Context, id string) (*proto.RunView, error) {
	news, err := calls.RunsWait.Ask(ctx, c.call, &proto.RunWaitRequest{Run: id, NoEvents: true})
	if err != nil {
		return nil, err
	}
	view := news.View
	page, groups, err := client.ReviewOfRun(ctx, c.call, view)
	if err != nil {
		return nil, err
	}
	if !c.forPeople() {
		shown := document.Run(view)
		if groups != nil {
			shown.Set("groups", groups)
		}
		return view, c.document(shown)
	}
	progress.WriteReport(c.stdout, view, c.color)
	if groups == nil {
		return view, nil
	}
	if len(groups.Items) > 0 {
		c.say("\nWhat the states would change:")
		display.Groups(c.stdout, groups, nil, display.Options{Color: c.color})
	}
	if view.Summary.Status == proto.RunStatus_RUN_STATUS_SUCCEEDED {
		c.say("%s", standingOf(page.Review))
	}
	return view, nil
}
