package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/client"
	"orch/internal/rpc/wire"
	"orch/internal/view/display"
	"orch/internal/view/document"
	"orch/internal/view/progress"
	"orch/proto"
)

// showJob writes a job's outcomes, for people as they come. It reports whether every node succeeded.
func (c *ctl) showJob(ctx context.Context, id string, wait, verbose bool) (ok bool, err error) {
	nodes, counts := map[string]any{}, make([]uint32, len(proto.NodeStatus_name))
	// A write for each of ten thousand nodes would take longer than the job, so there is one for each page.
	page := bufio.NewWriterSize(c.stdout, 64<<10)
	call := func(ctx context.Context, method wire.Method, request, response protobuf.Message) error {
		_ = page.Flush() // as with every other write to stdout
		return c.call(ctx, method, request, response)
	}
	job, err := client.FollowJob(ctx, call, &proto.JobWaitRequest{Job: id, Wait: wait}, func(outcome *proto.Outcome) error {
		counts[outcome.Status]++
		if c.forPeople() {
			c.writeOutcome(page, outcome, "", verbose)
		} else {
			nodes[outcome.Node] = document.Outcome(outcome)
		}
		return nil
	})
	if _ = page.Flush(); err != nil {
		return false, err
	}
	succeeded := int(counts[proto.NodeStatus_NODE_STATUS_OK])
	return succeeded == len(job.Nodes), c.result(document.Job(job, nodes, succeeded), "%s (job %s)", progress.Tally(counts), job.Id)
}

func (c *ctl) writeOutcome(to io.Writer, outcome *proto.Outcome, qualifier string, verbose bool) {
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
		fmt.Fprintln(to, heading, strings.TrimSpace(body.String()))
	} else {
		fmt.Fprint(to, heading, "\n", body.String())
	}
	if outcome.Late != nil {
		c.writeOutcome(to, outcome.Late, ", reported later", verbose)
	}
}
