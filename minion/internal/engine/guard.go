package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"orch/internal/salt/function"
	"orch/internal/salt/function/args"
	"orch/internal/salt/function/catalog"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
)

// errUndecided is in the error of a condition that a test cannot judge, though a real run could.
var errUndecided = errors.New("cannot be judged in a test")

// guard returns the state's result if onlyif, unless or creates keeps it from running.
func (c *call) guard(ctx context.Context) (r *result) {
	defer c.survive(func(crash result) { r = &crash })
	skip := func(why string) *result { return &result{comment: why, guarded: true} }
	for _, keyword := range []string{"onlyif", "unless"} {
		given, has := c.chunk.Args.Get(keyword)
		conditions := oneOrMany(given)
		if has && given == nil {
			conditions = []any{nil}
		} else if len(conditions) == 0 {
			continue
		}
		allHold, err := c.allHold(ctx, keyword, conditions)
		switch {
		case errors.Is(err, errUndecided):
			c.warn(keyword, "%s %v, so the state is shown as if it ran", keyword, err)
		case err != nil:
			return new(failure(c.errorf(keyword, "%s: %w", keyword, err)))
		case keyword == "onlyif" && !allHold:
			return skip("onlyif condition is false")
		case keyword == "unless" && allHold:
			return skip("unless condition is true")
		}
	}
	paths := oneOrMany(c.chunk.Args.At("creates"))
	for _, path := range paths {
		if _, err := os.Stat(value.Str(path)); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			return nil
		} else if err != nil {
			return new(failure(c.errorf("creates", "creates: %w", err)))
		}
	}
	if len(paths) > 0 {
		return skip(value.Str(c.chunk.Args.At("creates")) + " exists")
	}
	return nil
}

func oneOrMany(v any) []any {
	if items, isList := value.Items(v); isList || v == nil {
		return items
	}
	return []any{v}
}

// allHold goes on past a condition that is undecided, since a later one that is false settles the matter.
func (c *call) allHold(ctx context.Context, keyword string, conditions []any) (bool, error) {
	var undecided error
	for _, condition := range conditions {
		holds, err := c.decide(ctx, keyword, func(ctx context.Context) (bool, error) { return c.holds(ctx, condition) })
		if errors.Is(err, errUndecided) {
			undecided = err
		} else if !holds || err != nil {
			return false, err
		}
	}
	return true, undecided
}

// decide asks one condition. If it does not hold after the test got in its way, that may be why.
func (c *call) decide(ctx context.Context, keyword string, ask func(context.Context) (bool, error)) (bool, error) {
	ctx, denials := function.WithDenials(ctx)
	holds, err := ask(ctx)
	notes := denials.Notes()
	if len(notes) > 0 && (!holds || err != nil) && ctx.Err() == nil {
		return false, fmt.Errorf("%w, which %s", errUndecided, strings.Join(notes, ", and "))
	}
	for _, warning := range deniedWarnings(denials) {
		c.warn(keyword, "%s", warning)
	}
	return holds, err
}

func (c *call) holds(ctx context.Context, condition any) (bool, error) {
	switch condition := condition.(type) {
	case bool: // YAML has read the programs true and false.
		return condition, nil
	case *value.Dict:
		return c.functionHolds(ctx, condition)
	case string:
		if strings.TrimSpace(condition) != "" {
			return c.commandHolds(ctx, condition, c.commandOptions())
		}
	}
	return false, fmt.Errorf("%s is neither a command nor a function; write a command, true or false, or leave it out", value.Repr(condition))
}

func (c *call) commandOptions() *value.Dict {
	options, excluded := value.NewDict(), oneOrMany(c.chunk.Args.At("cmd_opts_exclude"))
	for _, name := range catalog.GuardOptions() {
		// A user's shell is the account's, and often one that runs nothing.
		if v := c.chunk.Args.At(name); v != nil && !slices.Contains(excluded, any(name)) && (name != "shell" || c.chunk.Module != "user") {
			options.Set(name, v)
		}
	}
	return options
}

// commandHolds fails unless the command ran to its end, and so gave an answer.
func (c *call) commandHolds(ctx context.Context, command string, options *value.Dict) (bool, error) {
	options.Set("python_shell", true)
	code, err := function.Lenient(c.env.Call(ctx, "cmd.retcode", []any{command}, options))
	if ctx.Err() != nil {
		return false, context.Cause(ctx)
	}
	// A shell tells so of a child that a signal has ended.
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSEGV, syscall.SIGTERM} {
		if code == 128+int(signal) {
			return false, fmt.Errorf("the command was ended by signal %d", signal)
		}
	}
	if _, missing := errors.AsType[process.MissingError](err); c.afterPending && (missing || errors.Is(err, fs.ErrNotExist)) {
		return false, fmt.Errorf("%w, where what an earlier state may make is missing (%w)", errUndecided, err)
	}
	return code == 0, err
}

// functionHolds calls a condition such as {fun: file.file_exists, args: [/etc/motd]}.
func (c *call) functionHolds(ctx context.Context, condition *value.Dict) (bool, error) {
	filled, err := c.fillSlots(ctx, condition, 0)
	if err != nil {
		return false, err
	}
	keywords := filled.(*value.Dict).Clone()
	name, named := keywords.Delete("fun")
	if !named {
		return false, errors.New(`a condition that is a dict names its function with "fun"`)
	}
	positional, _ := keywords.Delete("args")
	path, _ := keywords.Delete("get_return")
	f, err := c.env.Find(value.Str(name))
	if err != nil {
		return false, err
	}
	if user := c.commandOptions().At("runas"); user != nil && !keywords.Has("runas") && slices.Contains(args.Names(f.Params()), "runas") {
		keywords.Set("runas", user)
	}
	answer, err := f.Call(ctx, c.env, oneOrMany(positional), keywords)
	if failed, ran := errors.AsType[*function.Failed](err); ran && !failed.Unfinished {
		return false, nil
	}
	if value.Truthy(path) {
		answer, _ = value.Lookup(answer, value.Str(path), ":")
	}
	return value.Truthy(answer), err
}

// check lets check_cmd have the last word. A change that was only predicted cannot be checked.
func (c *call) check(ctx context.Context, r result) result {
	commands := oneOrMany(c.chunk.Args.At("check_cmd"))
	if len(commands) == 0 || c.takes("check_cmd") || r.status == pending {
		return r
	}
	for _, command := range commands {
		holds, err := c.decide(ctx, "check_cmd", func(ctx context.Context) (bool, error) {
			return c.commandHolds(ctx, value.Str(command), value.NewDict("runas", c.commandOptions().At("runas")))
		})
		if errors.Is(err, errUndecided) {
			c.warn("check_cmd", "check_cmd %v", err)
			return r
		} else if !holds {
			r.status, r.comment = failed, joinLines(r.comment, "check_cmd failed: "+value.Str(command))
			if err != nil {
				r.comment += ": " + err.Error()
			}
			return r
		}
	}
	r.status, r.comment = succeeded, joinLines(r.comment, "check_cmd succeeded")
	return r
}
