package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kballard/go-shellquote"

	"orch/internal/salt/function"
	"orch/internal/salt/function/catalog"
	"orch/internal/salt/value"
	"orch/minion/internal/fetch"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// States returns the cmd states.
func States() []state.Func {
	onRun, onScript := state.Typed(run), state.Typed(script)
	states := []state.Func{
		state.New("cmd.run", "Run a shell command.", run).Watching(onRun),
		state.New("cmd.wait", "Run a shell command when something that it watches has changed.", wait[runArgs]).Watching(onRun),
		state.New("cmd.watch", "Another name for cmd.wait.", wait[runArgs]).Watching(onRun),
		state.New("cmd.script", "Fetch a script and run it.", script).Watching(onScript),
		state.New("cmd.wait_script", "Fetch a script and run it when something that it watches has changed.", wait[scriptArgs]).Watching(onScript),
	}
	for i, f := range states {
		states[i] = f.Without("root", "password", "output_encoding", "encoded_cmd")
	}
	return states
}

type stateArgs struct {
	Name          string    `arg:"name,required" doc:"The command. For a script, its source and then its arguments."`
	Stateful      any       `arg:"stateful" doc:"The command's last line says changed=yes or no, or its output is JSON that does. A list with a test_name gives a command to run under test."`
	IgnoreTimeout bool      `arg:"ignore_timeout" doc:"Succeed when the timeout ends the command."`
	Undo          *undoLine `arg:"undo" doc:"A shell command that takes this one back when the job is undone, or true if none is needed."`
	FormerRunas   string    `arg:"user" doc:"The former name of runas. Guards do not heed it."`
	options
	fetch.Template
}

type runArgs struct{ stateArgs }

type scriptArgs struct {
	stateArgs
	Source string `arg:"source" doc:"The script, as a salt:// or http(s) URL or a path; by default the name."`
	Args   any    `arg:"args" doc:"Its arguments, as shell text or a list."`
}

func wait[A any](context.Context, *function.Env, A) (state.Change, error) {
	return state.None("nothing that it watches has changed"), nil
}

func run(ctx context.Context, env *function.Env, args runArgs) (state.Change, error) {
	return args.change(ctx, env, value.NewDict("cmd", args.Name), func(ctx context.Context, o options, line string) (outcome, error) {
		line, err := args.Render(ctx, env, "command", line, nil)
		if err != nil {
			return outcome{}, err
		}
		return o.execute(ctx, env, o.inShell(env, line))
	})
}

func script(ctx context.Context, env *function.Env, args scriptArgs) (state.Change, error) {
	if args.FormerRunas != "" { // As in Salt, its template may read that.
		defaults := value.NewDict("user", args.FormerRunas)
		defaults.Update(args.Defaults)
		args.Defaults = defaults
	}
	return args.change(ctx, env, nil, func(ctx context.Context, o options, name string) (outcome, error) {
		source, rest, _ := strings.Cut(name, " ")
		arguments := args.Args
		if !value.Truthy(arguments) {
			arguments = rest
		}
		return o.runScript(ctx, env, cmp.Or(args.Source, source), args.Template, arguments)
	})
}

// change wraps start, which runs the state's name or its test_name.
func (a stateArgs) change(ctx context.Context, env *function.Env, prediction *value.Dict,
	start func(ctx context.Context, o options, name string) (outcome, error),
) (state.Change, error) {
	if a.User == "" && catalog.IsAnotherUser(a.FormerRunas) {
		a.User = a.FormerRunas
	}
	stateful := value.Truthy(a.Stateful)
	perform := func(ctx context.Context, name string, done *state.Outcome) error {
		result, err := start(ctx, a.options, name)
		if err != nil {
			if result.Code != 0 {
				done.Changes = result.dict()
			}
			return err
		}
		if a.IgnoreTimeout && errors.Is(result.stopped, process.ErrTimeout) {
			result.Code, result.stopped = 0, nil
		}
		done.Comment, done.Changes = fmt.Sprintf("ran %q", name), result.dict()
		if stateful {
			err = readReport(result, done)
		}
		return errors.Join(result.failure(), err)
	}
	change := state.Change{
		Summary: fmt.Sprintf("run %q", a.Name),
		Undo:    a.undoSubjects(env),
		Apply:   func(ctx context.Context, done *state.Outcome) error { return perform(ctx, a.Name, done) },
	}
	if !stateful {
		change.Changes = prediction
	} else if testName, given := value.Lookup(a.Stateful, "0:test_name", ":"); given && env.Test {
		var said state.Outcome
		asking, denials := function.WithDenials(ctx)
		err := perform(asking, value.Str(testName), &said)
		if notes := denials.Notes(); len(notes) > 0 {
			function.NoteDenied(ctx, strings.Join(notes, ", and "))
			if err != nil {
				return change, nil // It could not tell, so the command may change things.
			}
		}
		if err != nil || said.Changes.Len() == 0 {
			return state.None("%s", said.Comment), err
		}
		change.Changes = said.Changes
	}
	return change, nil
}

// readReport lets a stateful command say for itself what it did.
func readReport(result outcome, done *state.Outcome) error {
	report, output, err := parseReport(result.Stdout)
	if err != nil {
		return err
	}
	done.Changes = value.NewDict()
	done.Comment = cmp.Or(result.Stderr, done.Comment)
	if comment, given := report.Delete("comment"); given {
		done.Comment = value.Str(comment)
	}
	changed, given := report.Get("changed")
	switch word := strings.ToLower(value.Str(changed)); {
	case word == "yes" || word == "true" || word == "1":
		result.Stdout = output
		done.Changes = result.dict()
		done.Changes.Update(report)
	case given && word != "no" && word != "false" && word != "0":
		return fmt.Errorf("a stateful command must say changed=yes or changed=no, not changed=%.60s", word)
	}
	return nil
}

// parseReport splits a stateful command's output into its report and what came before.
func parseReport(stdout string) (report *value.Dict, output string, err error) {
	if parsed, err := value.ParseJSON([]byte(stdout)); err == nil {
		if report, isDict := parsed.(*value.Dict); isDict {
			return report, "", nil
		}
	}
	lastLine := strings.LastIndexByte(stdout, '\n') + 1
	words, err := shellquote.Split(stdout[lastLine:])
	report = value.NewDict()
	for _, word := range words {
		key, text, isPair := strings.Cut(word, "=")
		if !isPair {
			err = errors.ErrUnsupported
		}
		report.Set(key, text)
	}
	if err != nil {
		return nil, "", errors.New("a stateful command must print a JSON object, or end with a line of name=value pairs")
	}
	return report, strings.TrimSuffix(stdout[:lastLine], "\n"), nil
}
