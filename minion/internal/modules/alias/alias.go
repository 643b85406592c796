// Package alias manages mail aliases.
package alias

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/modules/file"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// States returns the alias states.
func States() []state.Func {
	return []state.Func{
		state.New("alias.present", "Have a mail alias in /etc/aliases, or in the file that the setting aliases.file names.", present),
		state.New("alias.absent", "Remove a mail alias.", absent),
	}
}

type nameArgs struct {
	Name string `arg:"name,required" doc:"The local address."`
}

type presentArgs struct {
	nameArgs
	Targets []string `arg:"target,required" doc:"Where its mail goes: one address or a list."`
}

func present(ctx context.Context, env *function.Env, args presentArgs) (state.Change, error) {
	target := strings.TrimSpace(strings.Join(args.Targets, ", "))
	if target == "" || strings.ContainsAny(target, "\r\n") {
		return state.Change{}, fmt.Errorf("the target of %s must be one line, and not empty", args.Name)
	}
	return args.set(ctx, env, target)
}

func absent(ctx context.Context, env *function.Env, args nameArgs) (state.Change, error) {
	return args.set(ctx, env, "")
}

// set removes the alias if target is empty.
func (a nameArgs) set(ctx context.Context, env *function.Env, target string) (state.Change, error) {
	if a.Name == "" || strings.ContainsAny(a.Name, ":# \t\r\n") {
		return state.Change{}, fmt.Errorf("%q is not the name of an alias", a.Name)
	}
	var setting string
	if err := state.FillFromSettings(ctx, env, map[string]*string{"aliases.file": &setting}); err != nil {
		return state.Change{}, err
	}
	var path disk.Path
	if err := path.UnmarshalArg(cmp.Or(setting, "/etc/aliases")); err != nil {
		return state.Change{}, fmt.Errorf("the setting aliases.file: %w", err)
	}
	change, err := file.EditingLines(env, path, func(lines []string) []string { return withAlias(lines, a.Name, target) })
	if err != nil || change.Apply == nil {
		return change, err
	}
	write := change.Apply
	change.Changes = value.NewDict("alias", a.Name)
	change.Apply = func(ctx context.Context, done *state.Outcome) error {
		if err := write(ctx, done); err != nil {
			return err
		}
		done.Changes = done.Changes.Clone() // They stand, even if the mail server cannot be told.
		return rebuildDatabase(ctx)
	}
	return change, nil
}

// rebuildDatabase has nothing to do on a node with no mail server.
func rebuildDatabase(ctx context.Context) error {
	if program, _ := exec.LookPath("newaliases"); program != "" {
		_, err := process.Output(ctx, program)
		return err
	}
	return nil
}

func withAlias(lines []string, name, target string) []string {
	var result []string
	placed := target == ""
	for len(lines) > 0 {
		end := 1
		for end < len(lines) && continues(lines[end]) {
			end++
		}
		entry := lines[:end]
		lines = lines[end:]
		found, old, isAlias := strings.Cut(strings.Join(entry, " "), ":")
		old, comment := cutComment(old)
		switch {
		case !isAlias || !strings.EqualFold(strings.TrimRight(found, " \t"), name):
			result = append(result, entry...)
		case placed:
		case slices.Equal(addresses(old), addresses(target)), strings.TrimSpace(old+comment) == target:
			result, placed = append(result, entry...), true
		default:
			result, placed = append(result, name+": "+target+comment), true
		}
	}
	if !placed {
		result = append(result, name+": "+target)
	}
	return result
}

// cutComment passes over a # in quotes, as a command may have one.
func cutComment(text string) (rest, comment string) {
	for at := range len(text) {
		if strings.HasPrefix(text[at:], " #") && strings.Count(text[:at], `"`)%2 == 0 {
			return text[:at], text[at:]
		}
	}
	return text, ""
}

func continues(line string) bool {
	text := strings.TrimLeft(line, " \t")
	return text != line && text != "" && text[0] != '#'
}

func addresses(target string) []string {
	return strings.Fields(strings.ReplaceAll(target, ",", " "))
}
