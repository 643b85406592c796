package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/review"
	"orch/internal/rpc/client"
	"orch/internal/rpc/wire"
	"orch/internal/view/display"
	"orch/internal/view/document"
	"orch/internal/view/progress"
	"orch/proto"
)

// showJob writes a job's outcomes, for people as they come, or those of a test in groups. It reports whether every node succeeded.
func (c *ctl) showJob(ctx context.Context, id string, wait, verbose bool) (ok bool, err error) {
	nodes, counts := map[string]any{}, make([]uint32, len(proto.NodeStatus_name))
	// A write for each of ten thousand nodes would take longer than the job, so there is one for each page.
	page := bufio.NewWriterSize(c.stdout, 64<<10)
	var grouper *review.Grouper // nil unless it is a test
	predicted := true
	call := func(ctx context.Context, method wire.Method, request, response protobuf.Message) error {
		_ = page.Flush() // as with every other write to stdout
		err := c.call(ctx, method, request, response)
		if response.(*proto.JobProgress).Job.GetReview() != "" && grouper == nil {
			grouper = review.NewGrouper()
		}
		return err
	}
	job, err := client.FollowJob(ctx, call, &proto.JobWaitRequest{Job: id, Wait: wait}, func(outcome *proto.Outcome) error {
		counts[outcome.Status]++
		if grouper != nil {
			grouper.Add(outcome)
			predicted = predicted && outcome.Prediction != nil
		}
		if !c.forPeople() {
			nodes[outcome.Node] = document.Outcome(outcome)
		} else if (grouper == nil || verbose) && !c.detail.hides(outcome) {
			c.writeOutcome(page, outcome, "", verbose)
		}
		return nil
	})
	if _ = page.Flush(); err != nil {
		return false, err
	}
	succeeded := int(counts[proto.NodeStatus_NODE_STATUS_OK])
	ok, shown := succeeded == len(job.Nodes), document.Job(job, nodes, succeeded)
	switch {
	case grouper == nil:
	case !c.forPeople():
		shown.Set("groups", grouper.Groups())
	case !verbose:
		groups := grouper.Groups()
		display.Groups(page, groups, job.Nodes, display.Options{Color: c.color, Terse: c.detail.terse})
		display.Unchanged(page, groups, job.Nodes)
		_ = page.Flush()
	}
	c.noteTrees(job, !wait || verbose)
	if job.Review == job.Id && ok && predicted && wait && c.forPeople() {
		c.say("To apply just this: orchctl apply --reviewed %s", job.Id)
	}
	return ok, c.result(shown, "%s (job %s)", progress.Tally(counts), job.Id)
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
		display.Value(&body, returned, display.Options{Color: c.color, Verbose: verbose, Terse: c.detail.terse, Indent: 2})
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
