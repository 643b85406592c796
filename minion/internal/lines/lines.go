// Package lines reads and writes system files that hold one entry on each line.
package lines

import (
	"path/filepath"
	"strings"

	"orch/minion/internal/disk"
)

// Split returns text's lines without their endings, and without a byte order mark.
func Split(text string) []string {
	var lines []string
	for line := range strings.Lines(strings.TrimPrefix(text, byteOrderMark)) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines
}

// Join ends each line with a newline.
func Join(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return strings.Join(lines, "\n") + "\n"
}

// Read returns a file's lines. A file that is not there has none.
func Read(path string) ([]string, error) {
	text, err := disk.Read(path)
	return Split(text), err
}

// Write replaces a file atomically, as [Rewrite] has it. A new file, and any new folder, is for all to read.
func Write(path string, lines []string) error { return WriteMode(path, lines, 0o644) }

// WriteMode is [Write] with another mode for a new file.
func WriteMode(path string, lines []string, newMode disk.Mode) error {
	old, err := disk.Read(path)
	if err != nil {
		return err
	}
	if err := disk.MakeDirs(filepath.Dir(path), disk.Perms{Mode: new(disk.Mode(0o755))}); err != nil {
		return err
	}
	return disk.WriteText(path, Rewrite(old, lines), newMode)
}

// Put returns lines with line in place of those for which is returns true, or else at the end.
func Put(lines []string, line string, is func(string) bool) []string {
	var result []string
	placed := false
	for _, present := range lines {
		if !is(present) {
			result = append(result, present)
		} else if !placed {
			result, placed = append(result, line), true
		}
	}
	if !placed {
		result = append(result, line)
	}
	return result
}
