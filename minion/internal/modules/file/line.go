package file

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"orch/internal/salt/function"
	"orch/internal/salt/pyregex"
	"orch/minion/internal/disk"
	"orch/minion/internal/lines"
	"orch/minion/internal/state"
)

type lineArgs struct {
	Name        disk.Path `arg:"name|path,required" doc:"The file."`
	Content     *string   `arg:"content" doc:"The line."`
	Match       string    `arg:"match" doc:"Text or a regular expression in the line to replace or delete. Text never matches part of a number. Without it, delete takes the lines that are just the content."`
	Action      string    `arg:"mode,required" doc:"One of ensure, replace, delete and insert."`
	Location    string    `arg:"location" doc:"With insert: start or end."`
	Before      string    `arg:"before" doc:"Text or a regular expression in the one line that follows."`
	After       string    `arg:"after" doc:"Likewise, in the one line that precedes."`
	ShowChanges bool      `arg:"show_changes" default:"true" doc:"With false, no diff is shown."`
	Backup      bool      `arg:"backup" doc:"Keep a copy of the old file, with the time in its name."`
	Quiet       bool      `arg:"quiet" doc:"Accepted and ignored."`
	Indent      bool      `arg:"indent" default:"true" doc:"Indent the line as its neighbour is."`
	Create      bool      `arg:"create" doc:"Create the file if it is missing."`
	disk.Owner
	FileMode *disk.Mode `arg:"file_mode" doc:"The file's mode."`

	memo *sync.Map
}

func line(_ context.Context, env *function.Env, args lineArgs) (state.Change, error) {
	want, err := args.Perms(env, args.FileMode)
	if err != nil {
		return state.Change{}, err
	}
	args.Action = strings.ToLower(args.Action)
	e := edit{name: args.Name, hide: !args.ShowChanges, owner: args.Owner, want: want, create: args.Create}
	if args.Backup {
		e.backup = time.Now().Format(".2006-01-02-15-04-05")
	}
	if args.Action == "ensure" && args.Content != nil {
		env.Memo.Store(ensuredLine{args.Name, strings.TrimSpace(*args.Content)}, true)
	}
	args.memo = env.Memo
	return e.look(env, args.transform)
}

// ensuredLine is the key, in the job's memo, of a line that a state asks for, and that no other may replace.
type ensuredLine struct {
	file disk.Path
	text string
}

func (a lineArgs) isForeign(line string) bool {
	_, ensured := a.memo.Load(ensuredLine{a.Name, strings.TrimSpace(line)})
	return !ensured
}

// transform works on lines that have no endings. A file that lacks its last newline goes on lacking it.
func (a lineArgs) transform(text string) (string, error) {
	before := splitLines(text)
	for i, line := range before {
		before[i] = strings.TrimSuffix(line, "\n")
	}
	after, err := a.change(slices.Clone(before))
	if err != nil || slices.Equal(before, after) {
		return text, err
	}
	edited := lines.Join(after)
	lastDeleted := a.Action == "delete" && (len(after) == 0 || after[len(after)-1] != before[len(before)-1])
	if text != endLine(text) && !lastDeleted {
		edited = strings.TrimSuffix(edited, "\n")
	}
	return edited, nil
}

func (a lineArgs) change(lines []string) ([]string, error) {
	switch {
	case a.Content == nil && a.Action != "delete":
		return nil, errors.New("content is required unless mode is delete")
	case (a.Action == "delete" || a.Action == "replace") && a.Match == "" && (a.Content == nil || a.Before+a.After != ""):
		return nil, fmt.Errorf("%s needs match, or else content without before and after", a.Action)
	case a.Action == "delete":
		return a.delete(lines)
	case a.Action == "replace":
		return a.replace(lines)
	case a.Action == "insert" && a.Location != "":
		return a.insertAtEdge(lines)
	case a.Action == "insert" || a.Action == "ensure":
		return a.putBeside(lines)
	}
	return nil, fmt.Errorf("mode is ensure, replace, delete or insert, not %q", a.Action)
}

// findLines returns the indexes of the lines that hold probe, as text or as a regular expression.
func findLines(lines []string, probe string) (found []int, err error) {
	if probe == "" {
		return nil, nil
	}
	if !strings.ContainsAny(probe, `\^$*+?()[]{}|`) {
		probe = wholeNumbers(probe)
	}
	pattern, invalid := pyregex.Compile(probe, pyregex.DotAll)
	for i, line := range lines {
		var match *pyregex.Match
		if line += "\n"; invalid == nil {
			if match, err = pattern.Search(line); err != nil {
				return nil, err
			}
		}
		if match != nil || strings.Contains(line, probe) {
			found = append(found, i)
		}
	}
	if found == nil {
		return nil, invalid
	}
	return found, nil
}

// wholeNumbers returns a pattern for text that does not match part of a number, as 10.0.0.1 is of 10.0.0.10.
func wholeNumbers(text string) string {
	if unicode.IsDigit(rune(text[0])) {
		text = `(?<!\d)` + text
	}
	if unicode.IsDigit(rune(text[len(text)-1])) {
		text += `(?!\d)`
	}
	return text
}

// content returns the lines of the content, of which there is at least one.
func (a lineArgs) content() []string { return strings.Split(chomp(terminated(*a.Content)), "\n") }

// indented returns the content with the indentation of neighbour.
func (a lineArgs) indented(neighbour string) []string {
	content := a.content()
	if a.Indent {
		content[0] = indentOf(neighbour) + strings.TrimLeft(content[0], " \t")
	}
	return content
}

func sameButForBlanks(a, b string) bool { return strings.TrimSpace(a) == strings.TrimSpace(b) }

// startsWith reports whether content is at the start of lines, however it is indented.
func startsWith(lines, content []string) bool {
	return len(lines) >= len(content) && slices.EqualFunc(lines[:len(content)], content, sameButForBlanks)
}

// occupied returns, for each line, whether it is part of the content.
func (a lineArgs) occupied(lines []string) []bool {
	content, occupied := a.content(), make([]bool, len(lines))
	for i := range lines {
		if startsWith(lines[i:], content) {
			copy(occupied[i:], slices.Repeat([]bool{true}, len(content)))
		}
	}
	return occupied
}

// probe returns what picks the lines to delete or replace, or "" if that is the content as text.
func (a lineArgs) probe() string {
	if a.Match == "" && strings.HasPrefix(*a.Content, "^") {
		return *a.Content
	}
	return a.Match
}

func (a lineArgs) delete(lines []string) ([]string, error) {
	found, err := findLines(lines, a.probe())
	unwanted := make([]bool, len(lines))
	for _, i := range found {
		unwanted[i] = true
	}
	if a.probe() == "" && *a.Content != "" {
		unwanted = a.occupied(lines)
	}
	var kept []string
	for i, line := range lines {
		if !unwanted[i] {
			kept = append(kept, line)
		}
	}
	return kept, err
}

// replace stops at the first line that still matches afterwards, so that the next run finds nothing to do.
func (a lineArgs) replace(lines []string) ([]string, error) {
	occupied := a.occupied(lines)
	found, err := findLines(lines, a.Match)
	if a.Match == "" && !slices.Contains(occupied, true) {
		text := strings.TrimSpace(*a.Content)
		if at := slices.IndexFunc(lines, func(line string) bool { return indexWhole(line, text) >= 0 }); at >= 0 {
			found = []int{at}
		}
	}
	var edited []string
	done := 0
	for _, at := range found {
		content := a.indented(lines[at])
		if len(content) > 1 && occupied[at] {
			break
		}
		edited = append(append(edited, lines[done:at]...), content...)
		done = at + 1
		if again, _ := findLines(content, a.Match); again != nil {
			break
		}
	}
	return append(edited, lines[done:]...), err
}

func (a lineArgs) insertAtEdge(lines []string) ([]string, error) {
	switch {
	case a.Location != "start" && a.Location != "end":
		return nil, fmt.Errorf("location is start or end, not %q", a.Location)
	case a.Location == "start" && a.isNear(lines, -1, +1), a.Location == "end" && a.isNear(lines, len(lines), -1):
		return lines, nil
	case a.Location == "start":
		return append(a.content(), lines...), nil
	}
	return append(lines, a.content()...), nil
}

// isNear reports whether the content is in the section that runs from the line at anchor, in the
// direction of step. It need not be next to the anchor, since other states may put their lines there too.
func (a lineArgs) isNear(lines []string, anchor, step int) bool {
	occupied := a.occupied(lines)
	heading, depth := "", 0
	if anchor >= 0 && anchor < len(lines) {
		heading, depth = firstWord(lines[anchor]), len(indentOf(lines[anchor]))
	}
	if heading == firstWord(*a.Content) {
		heading = ""
	}
	for i := anchor + step; i >= 0 && i < len(lines); i += step {
		if occupied[i] {
			return true
		}
		if sectionEdge.MatchString(lines[i]) || firstWord(lines[i]) == heading || len(indentOf(lines[i])) < depth {
			break
		}
	}
	return false
}

// sectionEdge matches a blank line, and one that opens or closes a section.
var sectionEdge = regexp.MustCompile(`^\s*($|\[.*\]\s*$|\}|</)|[{:]\s*$`)

func firstWord(line string) string {
	for word := range strings.FieldsSeq(line) {
		return word
	}
	return ""
}

// anchor returns the index of the one line that holds probe, or -1. Of several, the
// content itself does not count, and one that is just the probe goes before the rest.
func (a lineArgs) anchor(lines []string, argument, probe string) (int, error) {
	found, err := findLines(lines, probe)
	if len(found) == 0 {
		return -1, err
	}
	occupied := a.occupied(lines)
	for _, isWorse := range []func(int) bool{
		func(i int) bool { return occupied[i] },
		func(i int) bool { return !sameButForBlanks(lines[i], probe) },
	} {
		if better := slices.DeleteFunc(slices.Clone(found), isWorse); len(better) > 0 {
			found = better
		}
	}
	if len(found) > 1 {
		return -1, fmt.Errorf("%s must match one line, and %q matches %d", argument, probe, len(found))
	}
	return found[0], nil
}

func (a lineArgs) putBeside(lines []string) ([]string, error) {
	after, afterErr := a.anchor(lines, "after", a.After)
	before, beforeErr := a.anchor(lines, "before", a.Before)
	if err := errors.Join(afterErr, beforeErr); err != nil {
		return nil, err
	}
	switch both := after >= 0 && before >= 0; {
	case after < 0 && before < 0:
		return nil, errors.New("no line matches before or after, so there is nowhere to put the content")
	case both && after < before && slices.Contains(a.occupied(lines[after+1:before]), true):
		return lines, nil
	case both && a.Action == "ensure" && after < before && !slices.ContainsFunc(lines[after+1:before], a.isForeign):
		return slices.Insert(lines, before, a.indented(lines[after])...), nil
	case both && a.Action == "ensure" && before == after+2:
		return slices.Replace(lines, after+1, before, a.indented(lines[after])...), nil
	case both && a.Action == "ensure":
		return nil, errors.New("ensure needs at most one line between after and before")
	case before < 0 && a.isNear(lines, after, +1), before >= 0 && a.isNear(lines, before, -1):
		return lines, nil
	case before < 0:
		return slices.Insert(lines, after+1, a.indented(lines[after])...), nil
	case a.Action == "ensure" && before == 0:
		return append(a.indented(""), lines...), nil
	case a.Action == "ensure":
		return slices.Insert(lines, before, a.indented(lines[before-1])...), nil
	}
	return slices.Insert(lines, before, a.indented(lines[before])...), nil
}
