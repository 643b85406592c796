package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"orch/internal/rpc/calls"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/proto"
)

func newSchedulesCommand(c *ctl) *cobra.Command {
	return leaf("schedules", "List the schedules; exits 1 if one, or a rule of the reactor, is broken", 0, 0, func(ctx context.Context, _ []string) error {
		list, err := calls.SchedulesList.Ask(ctx, c.call, &proto.Empty{})
		if err != nil {
			return err
		}
		err = listing(&c.output, list.Schedules, scheduleDocument, "NAME WHEN NEXT LAST STARTED", func(s *proto.Schedule) []any {
			return []any{s.Name, s.Timing, localTime(s.DueMs), timeOrNil(s.LastMs), cmp.Or(labelled("job ", s.Job), labelled("run ", s.Run))}
		})
		for _, s := range list.Schedules {
			if s.Comment != "" && c.forPeople() {
				c.say("%s: %s", s.Name, s.Comment)
			}
		}
		for _, fault := range list.Faults {
			c.note("%s", fault)
		}
		if err == nil && len(list.Faults) > 0 {
			return exitFailed
		}
		return err
	})
}

func labelled(label, text string) string {
	if text == "" {
		return ""
	}
	return label + text
}

func timeOrNil(ms int64) any {
	if ms == 0 {
		return nil
	}
	return localTime(ms)
}

func scheduleDocument(s *proto.Schedule) *value.Dict {
	return document.WithAny(value.NewDict("name", s.Name, "when", s.Timing, "next", document.Stamp(s.DueMs)), "last", document.Stamp(s.LastMs), "job", s.Job, "run", s.Run, "comment", s.Comment)
}
