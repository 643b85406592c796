package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"orch/internal/rpc/calls"
	"orch/internal/salt/value"
	"orch/internal/view/display"
	"orch/internal/view/document"
	"orch/proto"
)

type eventFlags struct {
	count    int
	since    string
	after    uint64
	noFollow bool
}

func newEventsCommand(c *ctl) *cobra.Command {
	var flags eventFlags
	var command *cobra.Command
	command = leaf("events [GLOB]", "Follow events as they happen, or replay them; with -o json, one document a line", 0, 1, func(ctx context.Context, words []string) error {
		request := &proto.EventsRequest{Glob: strings.Join(words, "")}
		switch {
		case command.Flags().Changed("since"):
			since, err := parseSince(flags.since, time.Now())
			if err != nil {
				return err
			}
			request.SinceMs = max(since.UnixMilli(), 1)
		case command.Flags().Changed("after"):
			request.Cursor = flags.after + 1
		case flags.noFollow:
			request.SinceMs = 1
		}
		if err := c.followEvents(ctx, request, flags); !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	})
	command.Example = `  orchctl events 'salt/job/*/ret/*'
  orchctl events 'salt/minion/*' --since 2h --no-follow`
	command.Flags().IntVar(&flags.count, "count", 0, "stop after this many events")
	command.Flags().StringVar(&flags.since, "since", "", "first replay those since a `time`, such as 90m, 2d or '2026-03-01 14:00'")
	command.Flags().Uint64Var(&flags.after, "after", 0, "first replay those after the one with this `sequence`")
	command.Flags().BoolVar(&flags.noFollow, "no-follow", false, "stop after the stored ones")
	command.MarkFlagsMutuallyExclusive("since", "after")
	return command
}

// parseSince reads a time ago, or a moment. One with no zone is local.
func parseSince(text string, now time.Time) (time.Time, error) {
	if ago, err := time.ParseDuration(text); err == nil && ago >= 0 {
		return now.Add(-ago), nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		return now.AddDate(0, 0, -int(days)), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04", time.DateOnly} {
		if moment, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return moment, nil
		}
	}
	return now, fmt.Errorf("--since: want a time ago such as 90m or 2d, or a moment such as '2026-03-01 14:00', not %.60q", text)
}

func (c *ctl) followEvents(ctx context.Context, request *proto.EventsRequest, flags eventFlags) error {
	// The first answer comes at once, to say that the master is there.
	request.NoWait = true
	for seen, first := 0, true; ; first = false {
		page, err := calls.EventsWait.Ask(ctx, c.call, request)
		if err != nil {
			return err
		}
		if first && !flags.noFollow {
			c.note("Listening for events.")
		}
		if page.Gap {
			c.note("Some events are missing here: they are no longer kept, or the master was restored from a backup.")
		}
		for _, event := range page.Events {
			if err := c.writeEvent(event); err != nil {
				return err
			}
			if seen++; seen == flags.count {
				return nil
			}
		}
		if flags.noFollow && !page.More {
			return nil
		}
		request.Cursor, request.NoWait = page.Cursor, flags.noFollow
	}
}

func (c *ctl) writeEvent(event *proto.Event) error {
	shown := document.Event(event)
	switch c.format {
	case "yaml":
		return c.document(value.NewList(shown))
	case "json":
		line, err := value.JSON(shown)
		fmt.Fprintln(c.stdout, display.JSON(string(line)))
		return err
	}
	line, err := value.JSON(shown.At("data"))
	c.say("%s  %s  %s", localTime(event.TimeMs), strings.ReplaceAll(event.Tag, "\n", " "), line)
	return err
}
