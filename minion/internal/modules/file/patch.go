package file

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/fetch"
	"orch/minion/internal/lines"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

type patchArgs struct {
	Name disk.Path `arg:"name,required" doc:"The file, or the directory that the patch's paths start from."`
	fetch.Request
	fetch.Template
	Strip   *int   `arg:"strip" doc:"How many leading parts of those paths are dropped, as with -p."`
	Options string `arg:"options" doc:"Of the options of patch: -p, -F, -l, -E, -u and --binary."`
}

// patchOptions are those that leave it to the state what is read and written.
var patchOptions = regexp.MustCompile(`^(\s*((-p|--strip|-F|--fuzz)[= ]?\d+|-[lEu]|--(ignore-whitespace|remove-empty-files|unified|binary))(\s+|$))*$`)

func patch(ctx context.Context, env *function.Env, args patchArgs) (state.Change, error) {
	if !patchOptions.MatchString(args.Options) {
		return state.Change{}, fmt.Errorf("the options %q are not supported; -p, -F, -l, -E, -u and --binary are", args.Options)
	}
	source, err := fetch.Find(ctx, env, args.Request)
	if err != nil {
		return state.Change{}, err
	}
	defer source.Close()
	text, err := source.Render(ctx, args.Template, nil)
	if err != nil {
		return state.Change{}, err
	}
	if strings.TrimSpace(text) == "" {
		return state.Change{}, fmt.Errorf("the patch %s is empty", source)
	}
	p := patcher{text: endLine(text), arguments: strings.Fields(args.Options)}
	if args.Strip != nil {
		p.arguments = append(p.arguments, "--strip="+strconv.Itoa(*args.Strip))
	}
	if isDir(string(args.Name)) {
		return p.inDirectory(ctx, string(args.Name))
	}
	binary := slices.Contains(p.arguments, "--binary")
	if !binary {
		p.text = lines.Plain(p.text)
	}
	return edit{name: args.Name, withCR: binary}.look(env, func(text string) (string, error) { return p.inText(ctx, text) })
}

// patcher runs the program patch.
type patcher struct {
	text      string
	arguments []string
}

func (p patcher) run(ctx context.Context, more ...string) (string, error) {
	// With --force it asks nothing, and never guesses that the patch is reversed.
	argv := slices.Concat([]string{"env", "LC_ALL=C", "patch", "--force", "--no-backup-if-mismatch", "--reject-file=-"}, more, p.arguments)
	if _, err := exec.LookPath("patch"); err != nil {
		return "", errors.New("the program patch is not installed; install the package of that name")
	}
	result, err := process.Command{Argv: argv, Stdin: p.text}.Run(ctx)
	if err == nil && result.Code != 0 {
		err = fmt.Errorf("the patch does not apply, so nothing is changed: %s", strings.TrimSpace(result.Stdout+result.Stderr))
	}
	return result.Stdout, err
}

// isDue tries the patch both ways. Some apply twice, or backwards though they were never applied, so the closer fit decides.
func (p patcher) isDue(ctx context.Context) (bool, error) {
	forwards, forwardsErr := p.run(ctx, "--dry-run")
	backwards, backwardsErr := p.run(ctx, "--dry-run", "--reverse")
	if backwardsErr != nil {
		return forwardsErr == nil, forwardsErr
	}
	return forwardsErr == nil && slices.Compare(misfit(forwards), misfit(backwards)) < 0, nil
}

var inexactHunk = regexp.MustCompile(`(?m)^Hunk #\d+ succeeded at \d+(?: with fuzz (\d+))?(?: \(offset -?(\d+))?`)

// misfit returns how many lines of context a run of patch passed over, and then by how many it moved the hunks.
func misfit(output string) []int {
	sums := make([]int, 2)
	for _, match := range inexactHunk.FindAllStringSubmatch(output, -1) {
		for i := range sums {
			count, _ := strconv.Atoi(match[i+1]) // One that is left out is zero.
			sums[i] += count
		}
	}
	return sums
}

// inText patches a private copy, so that the file itself is replaced as in any other edit.
func (p patcher) inText(ctx context.Context, text string) (string, error) {
	dir, err := os.MkdirTemp("", "orch-patch-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, "file"), []byte(text), 0o600); err != nil {
		return "", err
	}
	p.arguments = append(p.arguments, "--directory="+dir, "file")
	if due, err := p.isDue(ctx); !due {
		return text, err
	}
	if _, err := p.run(ctx); err != nil {
		return "", err
	}
	return disk.Read(filepath.Join(dir, "file"))
}

// subjects returns the files that patch says it would change, or else the whole directory.
func (p patcher) subjects(ctx context.Context, dir string) (subjects []undo.Subject) {
	output, _ := p.run(ctx, "--dry-run", "--quoting-style=c") // It has just been tried.
	for line := range strings.SplitSeq(output, "\n") {
		if quoted, names := strings.CutPrefix(line, "checking file "); names {
			name, err := strconv.Unquote(quoted)
			if err != nil { // It is renamed, or copied.
				subjects = nil
				break
			}
			subjects = append(subjects, undo.Path(filepath.Join(dir, name)))
		}
	}
	if subjects == nil {
		return []undo.Subject{undo.Tree(dir)}
	}
	return subjects
}

func (p patcher) inDirectory(ctx context.Context, dir string) (state.Change, error) {
	p.arguments = append(p.arguments, "--directory="+dir)
	if due, err := p.isDue(ctx); !due {
		return state.None("%s has the patch", dir), err
	}
	return state.Change{Summary: "patch " + dir, Changes: value.NewDict("patched", dir), Undo: p.subjects(ctx, dir),
		Apply: func(ctx context.Context, done *state.Outcome) error {
			output, err := p.run(ctx)
			done.Comment = strings.TrimSpace(output)
			return err
		}}, nil
}
