package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/minion/internal/disk"
	"orch/minion/internal/state"
)

type blockreplaceArgs struct {
	Name    disk.Path `arg:"name|path,required" doc:"The file."`
	Start   string    `arg:"marker_start" default:"#-- start managed zone --" doc:"The line before the block, or else whole words in it."`
	End     string    `arg:"marker_end" default:"#-- end managed zone --" doc:"The line after the block, or whole words in it."`
	Content string    `arg:"content" doc:"What goes between them."`
	ifNotFound
	Backup        any    `arg:"backup" default:".bak" doc:"The ending of the old file's copy, or false for none."`
	ShowChanges   bool   `arg:"show_changes" default:"true" doc:"With false, no diff is shown."`
	AppendNewline *bool  `arg:"append_newline" doc:"Whether a newline follows the content; by default only if it has none."`
	InsertBefore  string `arg:"insert_before_match" doc:"If there is no block, add it before the first line that matches this regular expression."`
	InsertAfter   string `arg:"insert_after_match" doc:"Likewise, after that line."`
	textSources
}

func blockreplace(ctx context.Context, env *function.Env, args blockreplaceArgs) (state.Change, error) {
	args.Start, args.End = chomp(args.Start), chomp(args.End)
	for _, marker := range []string{args.Start, args.End} {
		if strings.TrimSpace(marker) == "" || strings.ContainsAny(marker, "\r\n") {
			return state.Change{}, fmt.Errorf("the marker %q is not one line of text; put any further lines in content", marker)
		}
	}
	if (args.Append || args.Prepend) && args.InsertBefore+args.InsertAfter != "" || args.InsertBefore != "" && args.InsertAfter != "" {
		return state.Change{}, errors.New("give only one of append_if_not_found, prepend_if_not_found, insert_before_match and insert_after_match")
	}
	for _, line := range accumulatedLines(ctx, env, args.Name) {
		if args.Content != "" {
			args.Content += "\n"
		}
		args.Content += line
	}
	rendered, err := args.render(ctx, env)
	if err != nil {
		return state.Change{}, err
	}
	args.Content += strings.Join(rendered, "")
	return edit{name: args.Name, backup: args.Backup, hide: !args.ShowChanges}.look(env, args.transform)
}

// accumulatedLines returns the lines of the file's accumulators that this state depends on, or else of them all.
func accumulatedLines(ctx context.Context, env *function.Env, name disk.Path) []string {
	var all, own []string
	for accumulator, list := range accumulatedFor(env, name).All() {
		all = append(all, texts(list)...)
		if slices.ContainsFunc(state.Requisites(ctx), func(ref state.Ref) bool { return ref.Function == "accumulated" && ref.Name == accumulator }) {
			own = append(own, texts(list)...)
		}
	}
	if own == nil {
		return all
	}
	return own
}

func (a blockreplaceArgs) transform(text string) (string, error) {
	edited, err := a.fill(text)
	if err != nil || edited == text {
		return text, err
	}
	if again, err := a.fill(edited); err != nil || again != edited {
		return "", errors.New("the content holds a marker, so the block would not be found again; choose other markers")
	}
	return edited, nil
}

func (a blockreplaceArgs) fill(text string) (string, error) {
	body := strings.ReplaceAll(a.Content, "\r\n", "\n")
	if *cmp.Or(a.AppendNewline, new(!strings.HasSuffix(body, "\n"))) {
		body += "\n"
	}
	lines := splitLines(text)
	blocks, err := a.find(lines)
	if err != nil {
		return "", err
	}
	if len(blocks) == 0 {
		return a.insert(text, a.Start+"\n"+body+a.End+"\n")
	}
	for _, block := range blocks {
		clear(lines[block.start+1 : block.end])
		last := lines[block.end]
		// Without append_newline the content runs up to the marker. Indentation or a comment sign is no content.
		if hasWord(last[:block.column]) || body != "" && !strings.HasSuffix(body, "\n") {
			last = indentOf(a.End) + last[block.column:]
		}
		lines[block.end] = body + last
	}
	return strings.Join(lines, ""), nil
}

// block is the indexes of two marker lines, and where the marker is in the second.
type block struct{ start, end, column int }

// find returns the state's blocks. A line that only holds marker_start counts where none is just that.
func (a blockreplaceArgs) find(lines []string) ([]block, error) {
	start, end := strings.TrimSpace(a.Start), strings.TrimSpace(a.End)
	starts := func(line string) bool { return strings.TrimSpace(line) == start }
	if !slices.ContainsFunc(lines, starts) {
		starts = func(line string) bool { return indexWhole(line, start) >= 0 }
	}
	var blocks []block
	open := -1
	for i, line := range lines {
		column := indexWhole(line, end)
		if bare := strings.TrimRight(line, " \t\n"); a.AppendNewline != nil && strings.HasSuffix(bare, end) {
			column = len(bare) - len(end)
		}
		switch {
		case open >= 0 && column >= 0 && (strings.Contains(end, start) || !starts(line)):
			if !a.belongsToAnother(lines[open], line[column+len(end):]) {
				blocks = append(blocks, block{open, i, column})
			}
			open = -1
		case starts(line) && open >= 0:
			return nil, fmt.Errorf("the block at line %d has no line with %q before the next one starts", open+1, a.End)
		case starts(line):
			open = i
		}
	}
	if open >= 0 {
		return nil, fmt.Errorf("the block at line %d has no line with %q to end it", open+1, a.End)
	}
	for _, other := range blocks {
		if first := blocks[0].start; strings.TrimSpace(lines[other.start]) != strings.TrimSpace(lines[first]) {
			return nil, fmt.Errorf("the blocks at lines %d and %d both hold %q; give the whole line as marker_start", first+1, other.start+1, a.Start)
		}
	}
	return blocks, nil
}

// belongsToAnother reports whether the name in the start marker goes on, or the same words follow both markers.
// A state that adds its own block writes neither.
func (a blockreplaceArgs) belongsToAnother(startLine, afterEnd string) bool {
	_, afterStart, _ := strings.Cut(startLine, strings.TrimSpace(a.Start))
	adds := a.Append || a.Prepend || a.InsertBefore+a.InsertAfter != ""
	afterStart = strings.TrimSpace(afterStart)
	return adds && hasWord(afterStart) && (inWord(afterStart[0]) || afterStart == strings.TrimSpace(afterEnd))
}

func (a blockreplaceArgs) insert(text, block string) (string, error) {
	if a.Append || a.Prepend {
		return a.add(text, block)
	}
	pattern := a.InsertBefore + a.InsertAfter
	if pattern == "" {
		return "", fmt.Errorf("no line holds %q; set append_if_not_found to add the block", a.Start)
	}
	at := 0
	for line := range strings.Lines(text) {
		found, err := search(pattern, 0, line)
		if !found || a.InsertAfter != "" {
			at += len(line)
		}
		if found || err != nil {
			return endLine(text[:at]) + block + text[at:], err
		}
	}
	return "", fmt.Errorf("no line holds %q or matches %q", a.Start, pattern)
}
