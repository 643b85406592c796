// Package alternatives manages the links of update-alternatives.
package alternatives

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

const program = "update-alternatives"

// States returns the alternatives states.
func States() []state.Func {
	return []state.Func{
		state.New("alternatives.install", "Offer a program as an alternative.", install),
		state.New("alternatives.remove", "Withdraw an alternative.", remove),
		state.New("alternatives.set", "Choose an alternative, whatever its priority.", set),
		state.New("alternatives.auto", "Let priority choose the alternative.", auto),
	}
}

// Functions returns the alternatives functions.
func Functions() []function.Func {
	return []function.Func{function.Reads("alternatives.show_current", "Return the alternative in use, or False.", showCurrent)}
}

// group is the alternatives for one name.
type group struct {
	automatic  bool
	current    string
	priorities map[string]int // by path
}

// parseDisplay reads what both Debian's and Red Hat's programs print for --display.
func parseDisplay(out string) group {
	first, rest, _ := strings.Cut(out, "\n")
	_, mode, _ := strings.Cut(first, " - ")
	g := group{automatic: strings.Contains(mode, "auto"), priorities: map[string]int{}}
	for line := range strings.Lines(rest) {
		path, details, _ := strings.Cut(line, " - ")
		if fields := strings.Fields(details); line[0] == '/' && slices.Contains(fields, "priority") {
			g.priorities[path], _ = strconv.Atoi(fields[len(fields)-1])
		}
	}
	return g
}

type nameArgs struct {
	Name string `arg:"name,required" doc:"What the alternatives are for, such as editor."`
}

func (a nameArgs) read(ctx context.Context) (group, error) {
	if a.Name == "" || a.Name[0] == '-' || strings.ContainsAny(a.Name, "/ \t\r\n") {
		return group{}, fmt.Errorf("%q is not the name of a group of alternatives", a.Name)
	}
	// It fails, and prints nothing, for a name that has none.
	result, err := process.Command{Argv: []string{program, "--display", a.Name}, Env: []string{"LC_ALL=C"}}.Run(ctx)
	g := parseDisplay(result.Stdout)
	g.current, _ = os.Readlink(filepath.Join("/etc/alternatives", a.Name))
	return g, err
}

type pathArgs struct {
	nameArgs
	Path disk.Path `arg:"path,required" doc:"The alternative."`
}

type installArgs struct {
	pathArgs
	Link     disk.Path `arg:"link,required" doc:"The link that leads to the one in use, such as /usr/bin/editor."`
	Priority int       `arg:"priority,required" doc:"The highest is used, unless one is chosen."`
}

func install(ctx context.Context, _ *function.Env, args installArgs) (state.Change, error) {
	g, err := args.read(ctx)
	path, link := string(args.Path), string(args.Link)
	target, _ := os.Readlink(link)
	if priority, offered := g.priorities[path]; err != nil || offered && priority == args.Priority && filepath.Base(target) == args.Name {
		return state.None("%s is already an alternative for %s", path, args.Name), err
	}
	return state.Change{
		Summary: "offer " + path + " for " + args.Name,
		Changes: value.NewDict("name", args.Name, "link", link, "path", path, "priority", args.Priority),
		Apply:   state.Running(program, "--install", link, args.Name, path, strconv.Itoa(args.Priority)),
	}, nil
}

func remove(ctx context.Context, _ *function.Env, args pathArgs) (state.Change, error) {
	g, err := args.read(ctx)
	path := string(args.Path)
	if _, offered := g.priorities[path]; !offered {
		return state.None("%s is not an alternative for %s", path, args.Name), err
	}
	return state.Change{
		Summary: "withdraw " + path + " from " + args.Name,
		Changes: value.NewDict("path", path),
		Apply:   state.Running(program, "--remove", args.Name, path),
	}, nil
}

func set(ctx context.Context, _ *function.Env, args pathArgs) (state.Change, error) {
	g, err := args.read(ctx)
	path := string(args.Path)
	if err != nil || g.current == path {
		return state.None("%s is already %s", args.Name, path), err
	}
	return state.Change{
		Summary: "choose " + path + " for " + args.Name,
		Changes: value.NewDict("path", path),
		Apply:   state.Running(program, "--set", args.Name, path),
	}, nil
}

func auto(ctx context.Context, _ *function.Env, args nameArgs) (state.Change, error) {
	if g, err := args.read(ctx); err != nil || g.automatic {
		return state.None("%s is already chosen by priority", args.Name), err
	}
	return state.Change{
		Summary: "let priority choose " + args.Name,
		Changes: value.NewDict("mode", "auto"),
		Apply:   state.Running(program, "--auto", args.Name),
	}, nil
}

func showCurrent(ctx context.Context, _ *function.Env, args nameArgs) (any, error) {
	g, err := args.read(ctx)
	if g.current == "" {
		return false, err
	}
	return g.current, err
}
