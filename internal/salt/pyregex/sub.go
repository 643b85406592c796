package pyregex

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// MaxResult is the most bytes by which [Regexp.Sub] lets a text grow.
const MaxResult = 64 << 20

// piece is literal text, and then a group unless that is -1.
type piece struct {
	text  string
	group int
}

// Sub is re.subn: it returns text with matches replaced, and how many. A count above 0
// is the most to replace. The replacement may hold \1, \g<1>, \g<name> and escapes such as \n.
func (re *Regexp) Sub(replacement, text string, count int) (string, int, error) {
	pieces, err := re.parseReplacement(replacement)
	if err != nil {
		return "", 0, err
	}
	matches, err := re.FindAll(text, count)
	if err != nil {
		return "", 0, err
	}
	var out strings.Builder
	done := 0
	for _, match := range matches {
		start, end := match.Span()
		out.WriteString(text[done:start])
		done = end
		for _, piece := range pieces {
			out.WriteString(piece.text)
			if piece.group >= 0 {
				group, _ := match.Group(piece.group)
				out.WriteString(group)
			}
			if out.Len() > len(text)+MaxResult {
				return "", 0, fmt.Errorf("replacing %q adds more than the limit of %d MiB", re.pattern, MaxResult>>20)
			}
		}
	}
	out.WriteString(text[done:])
	return out.String(), len(matches), nil
}

func (re *Regexp) parseReplacement(replacement string) ([]piece, error) {
	var pieces []piece
	for rest := replacement; ; {
		literal, escape, found := strings.Cut(rest, `\`)
		pieces = append(pieces, piece{literal, -1})
		if !found {
			return pieces, nil
		}
		next, length, err := re.parseEscape(escape)
		if err != nil {
			return nil, fmt.Errorf("the replacement %q %w", replacement, err)
		}
		pieces, rest = append(pieces, next), escape[length:]
	}
}

// parseEscape reads what follows a backslash, and returns how many bytes that took.
func (re *Regexp) parseEscape(s string) (piece, int, error) {
	leading := func(set string, most int) int { return min(most, len(s)-len(strings.TrimLeft(s, set))) }
	if octal := leading("01234567", 3); octal == 3 || strings.HasPrefix(s, "0") {
		code, err := strconv.ParseUint(s[:octal], 8, 8)
		return piece{string(rune(code)), -1}, octal, err
	}
	if digits := leading("0123456789", 2); digits > 0 {
		return re.groupPiece(s[:digits], digits)
	}
	if end := strings.IndexByte(s, '>'); strings.HasPrefix(s, "g<") && end > len("g<") {
		return re.groupPiece(s[len("g<"):end], end+1)
	}
	if s == "" || leading("cdeghijklmopqsuwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", 1) > 0 {
		return piece{}, 0, fmt.Errorf(`has the bad escape \%.1s; write \\ for a backslash`, s)
	}
	if at := strings.IndexByte(`abfnrtv\`, s[0]); at >= 0 {
		return piece{"\a\b\f\n\r\t\v\\"[at : at+1], -1}, 1, nil
	}
	return piece{`\`, -1}, 0, nil
}

func (re *Regexp) groupPiece(name string, length int) (piece, int, error) {
	if at := slices.Index(re.names, name); at >= 0 {
		return piece{group: at + 1}, length, nil
	}
	if number, err := strconv.Atoi(name); err == nil && number >= 0 && number <= len(re.names) {
		return piece{group: number}, length, nil
	}
	return piece{}, 0, fmt.Errorf("refers to group %s, which the pattern does not have", name)
}
