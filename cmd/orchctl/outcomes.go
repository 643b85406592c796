package main

import (
	"context"
	"fmt"
	"strings"

	"orch/internal/client"
	"orch/internal/display"
	"orch/internal/document"
	"orch/internal/progress"
	"orch/proto"
)

// showJob writes a job's outcomes, for people as they come. It reports whether every node succeeded.
func (c *ctl) showJob(ctx context.Context, id string, wait, verbose bool) (ok bool, err error) {
	nodes, counts := map[string]any{}, make([]uint32, len(proto.NodeStatus_name))
	job, err := client.FollowJob(ctx, c.call, &proto.JobWaitRequest{Job: id, Wait: wait}, func(outcome *proto.Outcome) error {
		counts[outcome.Status]++
		if c.forPeople() {
			c.writeOutcome(outcome, "", verbose)
		} else {
			nodes[outcome.Node] = document.Outcome(outcome)
		}
		return nil
	})
	if err != nil {
		return false, err
	}
	succeeded := int(counts[proto.NodeStatus_NODE_STATUS_OK])
	return succeeded == len(job.Nodes), c.result(document.Job(job, nodes, succeeded), "%s (job %s)", progress.Tally(counts), job.Id)
}

func (c *ctl) writeOutcome(outcome *proto.Outcome, qualifier string, verbose bool) {
	heading := progress.Paint(c.color, outcome.Status, display.Text(outcome.Node)) + qualifier + ":"
	if outcome.Status != proto.NodeStatus_NODE_STATUS_OK {
		heading += " " + progress.Paint(c.color, outcome.Status, outcome.Status.Word())
	}
	if outcome.Comment != "" {
		heading += " (" + display.Text(outcome.Comment) + ")"
	}
	var body strings.Builder
	returned := document.Return(outcome)
	if document.HasReturn(outcome) {
		display.Value(&body, returned, display.Options{Color: c.color, Verbose: verbose, Indent: 2})
	}
	if outcome.Status == proto.NodeStatus_NODE_STATUS_OK && strings.Count(body.String(), "\n") == 1 {
		fmt.Fprintln(c.stdout, heading, strings.TrimSpace(body.String()))
	} else {
		fmt.Fprint(c.stdout, heading, "\n", body.String())
	}
	if outcome.Late != nil {
		c.writeOutcome(outcome.Late, ", reported later", verbose)
	}
}
