package process

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	"orch/internal/salt/function"
	"orch/minion/internal/confine"
)

// confined returns what starts cmd, in a cell if c asks for one, and what is to be called when it has ended.
func (c Command) confined(ctx context.Context, cmd *exec.Cmd) (start func() error, finish func(), _ error) {
	if !c.Confined {
		return cmd.Start, func() {}, nil
	}
	owner := -1
	if credential := cmd.SysProcAttr.Credential; credential != nil {
		owner = int(credential.Uid)
	}
	cell, err := confine.New(owner)
	if err != nil {
		return nil, nil, fmt.Errorf("a command under test needs a temporary folder: %w", err)
	}
	cmd.Env = append(cmd.Env, cell.Env()...)
	finish = func() {
		_ = cell.Close() // What cannot be removed is only temporary files.
		if denied := cell.Denied(); len(denied) > 0 {
			// Whole, because a secret that was cut short would not be masked.
			function.NoteDenied(ctx, fmt.Sprintf("did not let `%s` %s", c.label(), strings.Join(denied, ", ")))
		}
	}
	return func() error { return cell.Start(cmd.Start) }, finish, nil
}

// label is the command as it was written: for a shell, its script.
func (c Command) label() string {
	if len(c.Argv) == 3 && c.Argv[1] == "-c" {
		return strings.TrimSpace(c.Argv[2])
	}
	return strings.Join(c.Argv, " ")
}
