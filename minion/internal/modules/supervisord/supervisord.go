// Package supervisord starts and stops the programs of Supervisor, with the node's own supervisorctl.
package supervisord

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"orch/internal/daemon/idle"
	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// States returns the supervisord states.
func States() []state.Func {
	return state.Tentative(
		state.New("supervisord.running", "Run a program of Supervisor, and add it first if need be. A watch restarts it.", running).
			Watching(state.Typed(notified)),
		state.New("supervisord.dead", "Stop a program of Supervisor.", dead),
	)
}

type programArgs struct {
	Name   string `arg:"name,required" doc:"The program; GROUP: or GROUP:* for a whole group; or all."`
	User   string `arg:"user|runas" doc:"The user that supervisorctl runs as."`
	Config string `arg:"conf_file" doc:"Supervisor's configuration."`
	BinEnv string `arg:"bin_env" doc:"The program supervisorctl, or a virtual environment that has it."`
}

func (a programArgs) control(ctx context.Context, arguments ...string) (string, error) {
	program := cmp.Or(a.BinEnv, "supervisorctl")
	if info, err := os.Stat(a.BinEnv); err == nil && info.IsDir() {
		program = filepath.Join(a.BinEnv, "bin", "supervisorctl")
	}
	argv := slices.Concat([]string{program}, process.Flags("--configuration", a.Config), arguments)
	return process.Command{Argv: argv, User: a.User, Dir: "/"}.Output(ctx)
}

// statuses returns that of each process that is meant, such as RUNNING.
func (a programArgs) statuses(ctx context.Context) (statuses []string, _ error) {
	if err := process.RefuseOptions(a.Name); err != nil {
		return nil, err
	}
	out, err := a.control(ctx, "status")
	const someStopped = 3
	if exit, failed := errors.AsType[*process.ExitError](err); err != nil && (!failed || exit.Code != someStopped) {
		return nil, err
	}
	name := strings.TrimSuffix(a.Name, "*")
	for line := range strings.Lines(out) {
		fields := strings.Fields(line)
		if len(fields) > 1 && (name == "all" || fields[0] == name || strings.HasSuffix(name, ":") && strings.HasPrefix(fields[0], name)) {
			statuses = append(statuses, fields[1])
		}
	}
	return statuses, nil
}

func isDown(status string) bool {
	return !slices.Contains([]string{"RUNNING", "STARTING", "BACKOFF"}, status)
}

func isNotUp(status string) bool { return status != "RUNNING" }

type runningArgs struct {
	programArgs
	Restart bool `arg:"restart" doc:"Restart it in every run."`
	Update  bool `arg:"update" doc:"First have Supervisor take up its changed configuration, for all programs."`
}

func running(ctx context.Context, _ *function.Env, args runningArgs) (state.Change, error) {
	statuses, err := args.statuses(ctx)
	if err != nil {
		return state.Change{}, err
	}
	var commands [][]string
	if args.Update {
		out, err := args.control(ctx, "reread")
		if err != nil {
			return state.Change{}, err
		} else if !strings.HasPrefix(out, "No config updates") {
			commands = [][]string{{"update"}}
		}
	} else if group, _, _ := strings.Cut(args.Name, ":"); statuses == nil {
		commands = [][]string{{"reread"}, {"add", group}}
	}
	verb := "start"
	if args.Restart && statuses != nil {
		verb = "restart"
	} else if commands == nil && statuses != nil && !slices.ContainsFunc(statuses, isNotUp) {
		return state.None("%s is running", args.Name), nil
	}
	return state.Change{Summary: verb + " " + args.Name, Changes: value.NewDict(args.Name, verb+"ed"),
		StillWatch: verb == "start" && slices.Contains(statuses, "RUNNING"),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			for _, command := range append(commands, []string{verb, args.Name}) {
				if _, err := args.control(ctx, command...); err != nil {
					return err
				}
			}
			return args.awaitRunning(ctx)
		}}, nil
}

// awaitRunning is for a program that Supervisor has started by itself, for which supervisorctl does not wait.
func (a programArgs) awaitRunning(ctx context.Context) error {
	for {
		statuses, err := a.statuses(ctx)
		switch {
		case err != nil || !slices.ContainsFunc(statuses, isNotUp):
			return err
		case !slices.Contains(statuses, "STARTING"):
			return fmt.Errorf("%s is %s; `supervisorctl tail %[1]s stderr` may say why", a.Name, strings.Join(statuses, ", "))
		case !idle.Pause(ctx, time.Second):
			return context.Cause(ctx)
		}
	}
}

func notified(ctx context.Context, env *function.Env, args runningArgs) (state.Change, error) {
	args.Restart = true
	return running(ctx, env, args)
}

func dead(ctx context.Context, _ *function.Env, args programArgs) (state.Change, error) {
	statuses, err := args.statuses(ctx)
	if len(slices.DeleteFunc(statuses, isDown)) == 0 {
		return state.None("%s is not running", args.Name), err
	}
	return state.Change{Summary: "stop " + args.Name, Changes: value.NewDict(args.Name, "stopped"),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			_, err := args.control(ctx, "stop", args.Name)
			return err
		}}, nil
}
