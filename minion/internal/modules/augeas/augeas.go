// Package augeas edits configuration files through their lenses, with the node's own augtool.
package augeas

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/lines"
	"orch/minion/internal/modules/file"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

// States returns the augeas states.
func States() []state.Func {
	return state.Tentative(state.New("augeas.change", "Edit files with Augeas. It needs the program augtool.", change))
}

type changeArgs struct {
	Name     string   `arg:"name" doc:"Has no effect."`
	Changes  []string `arg:"changes,required" doc:"Commands: set PATH [VALUE], setm BASE SUB [VALUE], mv FROM TO, ins LABEL before|after PATH, and rm PATH."`
	Context  string   `arg:"context" doc:"What the paths start from, such as /files/etc/hosts."`
	Lens     string   `arg:"lens" doc:"The lens for the file that context names, if it is not one that Augeas knows."`
	LoadPath []string `arg:"load_path" doc:"Directories with more lenses."`
}

func (a changeArgs) path(written string) string {
	if a.Context == "" || strings.HasPrefix(written, a.Context) {
		return written
	}
	return strings.TrimRight(strings.TrimRight(a.Context, "/")+"/"+strings.TrimLeft(written, "/"), "/")
}

// script returns the changes in augtool's words.
func (a changeArgs) script() (script string, _ error) {
	for _, command := range a.Changes {
		words, err := shellquote.Split(command)
		if err != nil || len(words) < 2 {
			return "", errors.Join(fmt.Errorf("%q is not a command with its arguments", command), err)
		}
		verb, arguments := words[0], words[1:]
		switch count := len(arguments); {
		case verb == "set" && count <= 2, verb == "setm" && (count == 2 || count == 3):
			arguments[0] = a.path(arguments[0])
		case (verb == "rm" || verb == "remove") && count == 1:
			verb, arguments[0] = "rm", a.path(arguments[0])
		case (verb == "mv" || verb == "move") && count == 2:
			verb, arguments[0], arguments[1] = "mv", a.path(arguments[0]), a.path(arguments[1])
		case (verb == "ins" || verb == "insert") && count == 3:
			verb, arguments[2] = "ins", a.path(arguments[2])
		default:
			return "", fmt.Errorf("%q is none of set, setm, mv, ins and rm with their arguments; quote a path or a value that has blanks", command)
		}
		script += verb
		for _, argument := range arguments {
			script += ` "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(argument) + `"`
		}
		script += "\n"
	}
	return script, nil
}

func (a changeArgs) augtool(ctx context.Context, root, script string) (string, error) {
	argv := append([]string{"augtool", "--root=" + root, "--file=/dev/fd/0"}, process.Flags("--include", a.LoadPath)...)
	if a.Lens != "" {
		argv = append(argv, "--noautoload", "--transform="+a.Lens+" incl "+strings.TrimRight(strings.TrimPrefix(a.Context, "/files"), "/"))
	}
	result, err := process.Command{Argv: argv, Stdin: script, Env: []string{"LC_ALL=C"}}.Run(ctx)
	if err == nil && result.Code != 0 {
		err = fmt.Errorf("augtool failed: %.2000s", strings.TrimSpace(result.Stderr+result.Stdout))
	}
	return result.Stdout, err
}

// touched returns the files that the script would change, and writes none.
func (a changeArgs) touched(ctx context.Context, script string) (paths []string, _ error) {
	// A file that its lens cannot read looks empty, so that rm would find nothing to do.
	const unread = "match /augeas/files//error[. = 'parse_failed']\n"
	out, err := a.augtool(ctx, "/", "set /augeas/save noop\n"+unread+script+"save\nmatch /augeas/events/saved\n")
	if err != nil {
		details, _ := a.augtool(ctx, "/", "set /augeas/save noop\n"+script+"save\nerrors\n")
		_, details, _ = strings.Cut(details, "Error in ")
		details, _, _ = strings.Cut(details, "\n")
		return nil, fmt.Errorf("%w\n%s", err, details)
	}
	for _, line := range lines.Split(out) {
		node, text, _ := strings.Cut(line, " = ")
		broken := strings.TrimSuffix(strings.TrimPrefix(node, "/augeas"), "/error")
		if strings.HasPrefix(node, "/augeas/events/saved") {
			paths = append(paths, strings.ReplaceAll(strings.TrimPrefix(text, "/files"), `\`, ""))
		} else if text == "parse_failed" && (strings.Contains(script, broken+"/") || strings.Contains(script, broken+`"`)) {
			return nil, fmt.Errorf("its lens cannot read %s; `augtool errors` says where", strings.TrimPrefix(broken, "/files"))
		}
	}
	slices.Sort(paths)
	return paths, nil
}

// edited returns the new text of each file. augtool works on copies, so that we write the files as any other.
func (a changeArgs) edited(ctx context.Context, script string, paths []string) (map[string]string, error) {
	root, err := os.MkdirTemp("", "orch-augeas-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(root)
	for _, path := range paths {
		text, err := disk.Read(path)
		if err := errors.Join(err, os.MkdirAll(filepath.Dir(root+path), 0o700), os.WriteFile(root+path, []byte(text), 0o600)); err != nil {
			return nil, err
		}
	}
	if _, err := a.augtool(ctx, root, script+"save\n"); err != nil {
		return nil, err
	}
	texts := map[string]string{}
	for _, path := range paths {
		text, err := os.ReadFile(root + path)
		if err != nil {
			return nil, fmt.Errorf("the changes remove %s; use file.absent for that", path)
		}
		texts[path] = lines.Plain(string(text))
	}
	return texts, nil
}

func change(ctx context.Context, env *function.Env, args changeArgs) (state.Change, error) {
	if args.Lens != "" && args.Context == "" {
		return state.Change{}, errors.New("lens needs context, which names the file")
	}
	script, err := args.script()
	if err != nil {
		return state.Change{}, err
	}
	paths, err := args.touched(ctx, script)
	if err != nil || len(paths) == 0 {
		return state.None("There is nothing to change"), err
	}
	texts, err := args.edited(ctx, script, paths)
	if err != nil {
		return state.Change{}, err
	}
	var edits []state.Change
	var subjects []undo.Subject
	diffs := ""
	for _, path := range paths {
		edit, err := file.Editing(env, disk.Path(path), func(string) (string, error) { return texts[path], nil })
		if err != nil {
			return state.Change{}, err
		} else if edit.Apply != nil {
			edits, diffs = append(edits, edit), diffs+value.Str(edit.Changes.At("diff"))
			subjects = append(subjects, edit.Undo...)
		}
	}
	if edits == nil {
		return state.None("There is nothing to change"), nil
	}
	return state.Change{Summary: "edit " + strings.Join(paths, ", "), Changes: value.NewDict("diff", diffs), Undo: subjects,
		Apply: func(ctx context.Context, done *state.Outcome) error {
			for _, edit := range edits {
				if err := edit.Apply(ctx, done); err != nil {
					return err
				}
			}
			return nil
		}}, nil
}
