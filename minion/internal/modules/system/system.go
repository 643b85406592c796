// Package system reboots the node, and lists the keys of a master that runs on it.
package system

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"orch/internal/salt/function"
	"orch/minion/internal/process"
)

// Functions returns the system functions.
func Functions() []function.Func {
	return []function.Func{
		function.Changes("system.reboot", "Run the minion's reboot command, once this job's result is safe.", reboot),
		function.Reads("minion.list", "Return the IDs of the nodes, by the state of their keys. It runs orchctl, so it is for the master's host.", listKeys),
	}
}

type rebootArgs struct {
	Minutes int `arg:"at_time" doc:"Wait this many minutes first, in a systemd timer."`
}

func reboot(_ context.Context, env *function.Env, args rebootArgs) (any, error) {
	switch {
	case env.Node == nil || env.Node.RebootCommand() == "":
		return nil, errors.New("this minion has no reboot command; set reboot-command in its configuration")
	case args.Minutes < 0:
		return nil, fmt.Errorf("at_time is minutes from now, and cannot be %d", args.Minutes)
	case env.Test:
		// A template or a guard can call this while states only predict.
		return "The node would reboot", nil
	}
	command := process.Shell(env.Node.RebootCommand())
	if args.Minutes > 0 {
		timer := []string{"systemd-run", fmt.Sprintf("--on-active=%dmin", args.Minutes), "--timer-property=AccuracySec=1s", "--"}
		command.Argv = append(timer, command.Argv...)
	}
	env.Node.AfterJob(func(ctx context.Context) error { return runReboot(ctx, command) })
	return true, nil
}

func runReboot(ctx context.Context, command process.Command) error {
	result, err := command.Run(ctx)
	if err != nil {
		return fmt.Errorf("the reboot command: %w", err)
	}
	// The shutdown that the command began may end it, or the program that its shell waits for.
	const terminated = int(syscall.SIGTERM)
	if result.Code == 0 || result.Code == -terminated || result.Code == 128+terminated {
		return nil
	}
	// Its text is left out, since it is from the minion's settings and may hold a password.
	return &process.ExitError{Argv: []string{"the reboot command"}, Result: result}
}
