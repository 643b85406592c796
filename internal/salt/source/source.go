// Package source reads the files that operators write, and points into them.
package source

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Text returns a file's content without the byte order mark that some editors add.
func Text(data []byte) string { return strings.TrimPrefix(string(data), "\ufeff") }

// NotUTF8 is what to say of the line that [InvalidLine] finds.
const NotUTF8 = "this line is not UTF-8; save the file as UTF-8 text"

// InvalidLine returns the number of the first line that is not UTF-8, or 0.
func InvalidLine(text string) int {
	number := 0
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) {
			return number
		}
	}
	return 0
}

// Position is a line as the operator wrote it, before any template was rendered.
type Position struct {
	File string // relative to the tree
	Line int    // from 1; 0 when only the file is known
	Text string // that line
}

// At returns the position of a line in a file whose content is text.
func At(file, text string, line int) Position {
	number := 0
	for content := range strings.Lines(text) {
		if number++; number == line {
			return Position{File: file, Line: line, Text: strings.TrimRight(content, "\r\n")}
		}
	}
	return Position{File: file, Line: line}
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Errorf returns an [Error] at p.
func (p Position) Errorf(format string, args ...any) error {
	return &Error{Position: p, Err: fmt.Errorf(format, args...)}
}

// Error is a fault at a position. It prints as "file:line: message", and then the line.
type Error struct {
	Position Position
	Err      error
}

func (e *Error) Error() string {
	message := e.Err.Error()
	if e.Position.File != "" {
		message = e.Position.String() + ": " + message
	}
	if line := strings.TrimSpace(e.Position.Text); line != "" {
		message += "\n    " + strings.ToValidUTF8(line, "?")
	}
	return message
}

func (e *Error) Unwrap() error { return e.Err }
