package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"orch/internal/daemon/version"
	"orch/internal/doctor"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/proto"
)

func newDoctorCommand(c *ctl) *cobra.Command {
	command := leaf("doctor", "Check the set-up, and say how to fix what is wrong", 0, 0, func(ctx context.Context, _ []string) error {
		findings := doctor.Examine(ctx, doctor.Options{ContextFile: c.contextFile, Version: version.Version, Now: time.Now})
		if ctx.Err() != nil {
			return ctx.Err()
		}
		checks, counts := value.NewList(), map[proto.Finding_Status]int{}
		for _, finding := range findings {
			counts[finding.Status]++
			entry := value.NewDict("check", finding.Check, "status", strings.ToLower(finding.Status.String()), "detail", finding.Detail)
			checks.Append(document.WithAny(entry, "remedy", finding.Remedy))
		}
		if c.forPeople() {
			c.showFindings(findings)
		}
		passed, failed, unchecked := counts[proto.Finding_OK], counts[proto.Finding_FAILED], counts[proto.Finding_UNCHECKED]
		err := c.result(value.NewDict("ok", passed == len(findings), "checks", checks), "\n%d ok, %d failed, %d unchecked", passed, failed, unchecked)
		switch {
		case err != nil:
			return err
		case failed > 0:
			return exitFailed
		case unchecked > 0:
			return exitUnknown
		}
		return nil
	})
	return explain(command, `It checks your context, the master's address and certificate, your key, the clocks, the versions, the masters,
their disks, the nodes' connections and the tree, and HTTP and sign-in if they are on. It changes nothing.

Exit status: 0 every check passed; 1 one failed; 3 none failed, but some could not be made.`)
}

func (c *ctl) showFindings(findings []*proto.Finding) {
	const line = "%-10s %-17s %s"
	indent := "\n" + strings.Repeat(" ", 29)
	words := map[proto.Finding_Status]string{proto.Finding_OK: "ok", proto.Finding_FAILED: "FAILED", proto.Finding_UNCHECKED: "unchecked"}
	for i, finding := range findings {
		c.say(line, words[finding.Status], finding.Check, strings.ReplaceAll(finding.Detail, "\n", indent))
		isSaid := slices.ContainsFunc(findings[:i], func(earlier *proto.Finding) bool { return earlier.Remedy == finding.Remedy })
		if finding.Remedy != "" && !isSaid {
			c.say(line, "", "", "→ "+finding.Remedy)
		}
	}
}
