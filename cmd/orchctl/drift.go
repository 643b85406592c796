package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"orch/internal/rpc/calls"
	"orch/internal/salt/value"
	"orch/internal/view/display"
	"orch/internal/view/document"
	"orch/proto"
)

func newDriftCommand(c *ctl) *cobra.Command {
	var brief bool
	command := leaf("drift [TARGET]", "Show the nodes that differ from their highstate, and how", 0, 1, func(ctx context.Context, words []string) error {
		request := &proto.DriftRequest{Target: strings.Join(words, ""), Results: !brief}
		nodes, counts := value.NewDict(), map[proto.Drift_Status]int{}
		for more := true; more; {
			page, err := calls.DriftList.Ask(ctx, c.call, request)
			if err != nil {
				return err
			}
			for _, drift := range page.Nodes {
				counts[drift.Status]++
				request.After = drift.Node
				if c.forPeople() {
					c.writeDrift(drift)
				} else {
					nodes.Set(drift.Node, document.Drift(drift))
				}
			}
			more = page.More
		}
		clean, drifted, unknown, unchecked := counts[proto.Drift_CLEAN], counts[proto.Drift_DRIFTED], counts[proto.Drift_UNKNOWN], counts[proto.Drift_UNCHECKED]
		ok := drifted+unknown+unchecked == 0
		err := c.result(value.NewDict("ok", ok, "nodes", nodes), "%d clean, %d drifted, %d unknown, %d unchecked", clean, drifted, unknown, unchecked)
		if unchecked > 0 && c.forPeople() {
			c.note("A highstate under test checks a node: `orchctl apply '*' --test`, or a schedule of that.")
		}
		if err == nil && !ok {
			return exitFailed
		}
		return err
	})
	explain(command, "It reads each node's latest highstate or test of it, and runs nothing. It exits 1 unless every node is clean.")
	command.Example = "  orchctl drift pool --brief"
	command.Flags().BoolVar(&brief, "brief", false, "name the states, without their changes")
	return command
}

func (c *ctl) writeDrift(drift *proto.Drift) {
	switch drift.Status {
	case proto.Drift_CLEAN:
		return
	case proto.Drift_UNCHECKED:
		c.say("%s: unchecked", drift.Node)
		return
	}
	c.say("%s: %s (job %s, %s)", drift.Node, strings.ToLower(drift.Status.String()), drift.Job, localTime(drift.TimeMs))
	details := drift.States
	if rest := int(drift.Count) - len(details); rest > 0 && len(details) > 0 {
		details = append(details, "and "+value.Str(rest)+" more")
	} else if drift.Comment != "" {
		details = []string{drift.Comment}
	}
	if results := document.DriftResults(drift); results != nil {
		display.States(c.stdout, results, display.Options{Color: c.color, Indent: 2})
	} else if len(details) > 0 {
		c.say("  %s", strings.Join(strings.Fields(strings.Join(details, ", ")), " "))
	}
}
