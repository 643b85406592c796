package lines

import (
	"slices"
	"strings"
)

const byteOrderMark = "\ufeff"

// Plain returns text without a byte order mark, and with each line ending in LF alone. [Restore] undoes it.
func Plain(text string) string {
	text = strings.TrimPrefix(text, byteOrderMark)
	if !strings.Contains(text, "\r\n") {
		return text
	}
	var plain strings.Builder
	for line := range strings.Lines(text) {
		plain.WriteString(withEnding(line, "\n"))
	}
	return plain.String()
}

// Restore gives edited, which was made from the [Plain] form of old, the mark and the line endings of old.
// A line that stayed has the ending that it had, a changed one that of the line it replaces, and a new one that of the first.
func Restore(old, edited string) string {
	old, marked := strings.CutPrefix(old, byteOrderMark)
	if marked {
		return byteOrderMark + Restore(old, edited)
	}
	if !strings.Contains(old, "\r\n") {
		return edited
	}
	before, after := slices.Collect(strings.Lines(old)), slices.Collect(strings.Lines(edited))
	usual := endingOf(before[0])
	start, oldEnd, end := 0, len(before), len(after)
	for start < min(oldEnd, end) && withEnding(before[start], "\n") == after[start] {
		after[start] = before[start]
		start++
	}
	for start < min(oldEnd, end) && withEnding(before[oldEnd-1], "\n") == after[end-1] {
		oldEnd, end = oldEnd-1, end-1
		after[end] = before[oldEnd]
	}
	restoreChanged(before[start:oldEnd], after[start:end], usual)
	return strings.Join(after, "")
}

// restoreChanged sets the endings in the part of a text that runs from its first change to its last.
func restoreChanged(before, after []string, usual string) {
	places := map[string][]int{}
	for i, line := range before {
		plain := withEnding(line, "\n")
		places[plain] = append(places[plain], i)
	}
	origins, stays := make([]int, len(after)), make([]bool, len(before))
	for i, line := range after {
		origins[i] = -1
		if found := places[line]; len(found) > 0 {
			origins[i], places[line] = found[0], found[1:]
			stays[found[0]] = true
		}
	}
	next := 0
	for i, line := range after {
		ending := usual
		if origins[i] >= 0 {
			ending, next = endingOf(before[origins[i]]), origins[i]+1
		} else if next < len(before) && !stays[next] && endingOf(before[next]) != "" {
			ending, next = endingOf(before[next]), next+1
		}
		if endingOf(line) == "\n" {
			after[i] = withEnding(line, ending)
		}
	}
}

// endingOf returns "" for a last line that has no newline.
func endingOf(line string) string {
	if !strings.HasSuffix(line, "\n") {
		return ""
	}
	return line[len(strings.TrimRight(line, "\r\n")):]
}

func withEnding(line, ending string) string {
	own := endingOf(line)
	if own == "" || own == ending {
		return line
	}
	return strings.TrimSuffix(line, own) + ending
}

// Rewrite returns the text of a file that held old, and is to hold lines. Those that stay do so byte for byte.
func Rewrite(old string, lines []string) string {
	text := Join(lines)
	last := Plain(old[strings.LastIndexByte(old, '\n')+1:])
	if last != "" && len(lines) > 0 && lines[len(lines)-1] == last {
		text = strings.TrimSuffix(text, "\n")
	}
	return Restore(old, text)
}
