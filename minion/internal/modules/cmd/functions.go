package cmd

import (
	"context"
	"fmt"
	"os/exec"

	"github.com/kballard/go-shellquote"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/fetch"
	"orch/minion/internal/process"
)

// Functions returns the cmd execution functions.
func Functions() []function.Func {
	stdout := func(o outcome) any { return o.Stdout }
	all := func(o outcome) any { return o.dict() }
	retcode := func(o outcome) any { return o.Code }
	return []function.Func{
		function.HeedsTest("cmd.run", "Run a command, and return its output and errors together.", command(true, stdout)),
		function.HeedsTest("cmd.shell", "Do what cmd.run does, always with a shell.", func(ctx context.Context, env *function.Env, args commandArgs) (any, error) {
			args.UseShell = true
			return command(true, stdout)(ctx, env, args)
		}),
		function.HeedsTest("cmd.run_stdout", "Run a command, and return its standard output.", command(false, stdout)),
		function.HeedsTest("cmd.run_stderr", "Run a command, and return its standard error.", command(false, func(o outcome) any { return o.Stderr })),
		function.HeedsTest("cmd.run_all", "Run a command, and return its pid, retcode, stdout and stderr.", command(false, all)),
		function.HeedsTest("cmd.retcode", "Run a command, and return its exit status.", command(true, retcode)),
		function.HeedsTest("cmd.script", "Fetch a script and run it, and return its pid, retcode, stdout and stderr.", fetched(all)),
		function.HeedsTest("cmd.script_retcode", "Fetch a script and run it, and return its exit status.", fetched(retcode)),
		function.Reads("cmd.which", "Return the path of a program, or None.", func(_ context.Context, _ *function.Env, args programArgs) (any, error) {
			return which(args.Program), nil
		}),
		function.Reads("cmd.which_bin", "Return the path of the first of some programs that exists, or None.", func(_ context.Context, _ *function.Env, args programsArgs) (any, error) {
			return which(args.Programs...), nil
		}),
		function.Reads("cmd.has_exec", "Report whether a program exists.", func(_ context.Context, _ *function.Env, args programArgs) (any, error) {
			return which(args.Program) != nil, nil
		}),
	}
}

type commandArgs struct {
	Command any `arg:"cmd,required" doc:"The command, as shell text or a list of words."`
	options
	UseShell       bool `arg:"python_shell" doc:"Give the text to a shell, rather than only split it into words. By default true on the command line, and false in a template or a state."`
	RedirectStderr bool `arg:"redirect_stderr" doc:"Send standard error to standard output."`
	fetch.Template
}

func command(merge bool, pick func(outcome) any) func(context.Context, *function.Env, commandArgs) (any, error) {
	return func(ctx context.Context, env *function.Env, args commandArgs) (any, error) {
		built, err := args.build(ctx, env)
		if err != nil {
			return nil, err
		}
		built.MergeOutput = merge || args.RedirectStderr
		result, err := args.execute(ctx, env, built)
		return args.report(result, err, pick)
	}
}

func (a commandArgs) build(ctx context.Context, env *function.Env) (process.Command, error) {
	if words, isList := value.Items(a.Command); isList {
		return process.Command{Argv: texts(words)}, nil
	}
	line := value.Str(a.Command)
	if flag, isBool := a.Command.(bool); isBool { // YAML has read the programs true and false.
		line = fmt.Sprint(flag)
	}
	line, err := a.Render(ctx, env, "command", line, nil)
	if err != nil || a.UseShell {
		return a.inShell(env, line), err
	}
	words, err := shellquote.Split(line)
	if err != nil {
		return process.Command{}, fmt.Errorf("cannot split the command into words: %w", err)
	}
	return process.Command{Argv: words}, nil
}

type fetchedArgs struct {
	Source string `arg:"source,required" doc:"The script, as a salt:// or http(s) URL or a path."`
	Args   any    `arg:"args" doc:"Its arguments, as shell text or a list."`
	options
	fetch.Template
}

func fetched(pick func(outcome) any) func(context.Context, *function.Env, fetchedArgs) (any, error) {
	return func(ctx context.Context, env *function.Env, args fetchedArgs) (any, error) {
		result, err := args.runScript(ctx, env, args.Source, args.Template, args.Args)
		return args.report(result, err, pick)
	}
}

func (o options) report(result outcome, err error, pick func(outcome) any) (any, error) {
	if err != nil {
		return nil, err
	}
	if _, isStatus := pick(result).(int); result.Cut && !isStatus && !o.HideOutput && result.stopped == nil {
		result.stopped = fmt.Errorf("the command wrote more than the %d MiB that are kept; send its output to a file", process.MaxOutput>>20)
	}
	failure := result.failure()
	if failure == nil || o.IgnoreRetcode && !result.unfinished() {
		return pick(result), nil
	}
	if result.stopped != nil && result.Stdout == "" {
		result.Stdout = result.stopped.Error()
	}
	return nil, &function.Failed{Value: pick(result), Reason: failure.Error(), Unfinished: result.unfinished()}
}

type programArgs struct {
	Program string `arg:"cmd,required" doc:"The program's name."`
}

type programsArgs struct {
	Programs []string `arg:"cmds,required" doc:"The programs' names."`
}

func which(programs ...string) any {
	for _, program := range programs {
		if path, err := exec.LookPath(program); err == nil {
			return path
		}
	}
	return nil
}
