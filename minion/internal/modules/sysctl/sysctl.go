// Package sysctl sets the kernel's parameters, now and for every boot.
package sysctl

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/lines"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

// States returns the sysctl states.
func States() []state.Func {
	return []state.Func{state.New("sysctl.present", "Set a kernel parameter, now and for every boot.", present)}
}

// Functions returns the sysctl functions.
func Functions() []function.Func {
	return []function.Func{
		function.Reads("sysctl.get", "Return a kernel parameter.", get),
		function.Changes("sysctl.assign", "Set a kernel parameter until the next boot.", assign),
		function.Changes("sysctl.persist", "Set a kernel parameter, now and for every boot. Returns what changed.", state.Applying(present)),
	}
}

type nameArgs struct {
	Name string `arg:"name,required" doc:"The parameter, such as net.ipv4.ip_forward."`
}

// pathOf follows sysctl.d: where the first separator is a dot, a slash stands for a dot in an interface's name.
func pathOf(name string) (string, error) {
	path := name
	if first := strings.IndexAny(name, "./"); first >= 0 && name[first] == '.' {
		path = strings.NewReplacer(".", "/", "/", ".").Replace(name)
	}
	if !fs.ValidPath(path) || !strings.Contains(path, "/") || strings.ContainsAny(name, "= \t\r\n") {
		return "", fmt.Errorf("%q is not the name of a kernel parameter", name)
	}
	return filepath.Join("/proc/sys", path), nil
}

// setting is a value as the kernel takes it, on one line.
type setting string

func (s *setting) UnmarshalArg(v any) error {
	switch v := v.(type) {
	case bool:
		*s = map[bool]setting{false: "0", true: "1"}[v]
	case string, int, float64:
		*s = tidy(value.Str(v))
	default:
		return fmt.Errorf("want text or a number, not %.60s", value.Repr(v))
	}
	return nil
}

func tidy(text string) setting { return setting(strings.Join(strings.Fields(text), " ")) }

type assignArgs struct {
	nameArgs
	Value setting `arg:"value,required" doc:"Its value."`
}

func (a assignArgs) write(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC, 0)
	if err == nil {
		_, err = file.WriteString(string(a.Value) + "\n")
		err = errors.Join(err, file.Close())
	}
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("this kernel has no parameter %s; it may need a module loaded first", a.Name)
	} else if err != nil {
		return fmt.Errorf("the kernel refused %s = %s: %w", a.Name, a.Value, err)
	}
	return nil
}

type presentArgs struct {
	assignArgs
	// Salt's own file, so that a node that Salt managed is left with one entry and not two that disagree.
	Config disk.Path `arg:"config" default:"/etc/sysctl.d/99-salt.conf" doc:"The file that sets it at boot."`
}

// persist returns a file's lines with the parameter at path set.
func persist(entries []string, path string, args assignArgs) []string {
	sets := func(line string) bool {
		name, _, _ := strings.Cut(line, "=")
		found, _ := pathOf(strings.TrimPrefix(strings.TrimSpace(name), "-")) // A comment names no parameter.
		return found == path
	}
	for _, line := range slices.Backward(entries) {
		if _, text, _ := strings.Cut(line, "="); sets(line) && tidy(text) == args.Value {
			return entries
		} else if sets(line) {
			break
		}
	}
	return lines.Put(entries, args.Name+" = "+string(args.Value), sets)
}

func present(_ context.Context, env *function.Env, args presentArgs) (state.Change, error) {
	path, err := pathOf(args.Name)
	if err != nil {
		return state.Change{}, err
	}
	// One that is not there may come with a module that an earlier state would load.
	current, err := os.ReadFile(path)
	live := err == nil && tidy(string(current)) == args.Value
	before, err := lines.Read(string(args.Config))
	after := persist(before, path, args.assignArgs)
	if err != nil || live && slices.Equal(before, after) {
		return state.None("%s is already %s", args.Name, args.Value), err
	}
	return state.Change{
		Summary: fmt.Sprintf("set %s to %s", args.Name, args.Value),
		Changes: value.NewDict(args.Name, string(args.Value)),
		Undo:    []undo.Subject{undo.File(string(args.Config)), {Kind: UndoKind(), Name: args.Name}},
		Apply: func(context.Context, *state.Outcome) error {
			// The kernel goes first, so that a value that it refuses is never kept for the next boot.
			if !live {
				if err := args.write(path); err != nil {
					return err
				}
			}
			if env.Secrets.Holds(string(args.Value)) {
				return lines.WriteMode(string(args.Config), after, disk.Private)
			}
			return lines.Write(string(args.Config), after)
		},
	}, nil
}

func get(_ context.Context, _ *function.Env, args nameArgs) (any, error) {
	path, err := pathOf(args.Name)
	if err != nil {
		return nil, err
	}
	text, err := os.ReadFile(path)
	return strings.TrimSpace(string(text)), err
}

func assign(_ context.Context, env *function.Env, args assignArgs) (any, error) {
	path, err := pathOf(args.Name)
	if err == nil && !env.Test {
		err = args.write(path)
	}
	return value.NewDict(args.Name, string(args.Value)), err
}
