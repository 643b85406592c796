// Package pyregex runs regular expressions as Python's re module reads them.
package pyregex

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// Timeout is how long one match may backtrack.
const Timeout = 700 * time.Millisecond

// maxBacktracking, in ints, lets a repeated group cross a file of some megabytes.
const maxBacktracking = 16 << 20

// Flags has the values of Python's re flags, because SLS may give them as a number.
type Flags int

// The flags that change how a pattern matches.
const (
	IgnoreCase Flags = 2
	Multiline  Flags = 8
	DotAll     Flags = 16
	Verbose    Flags = 64
	ASCII      Flags = 256
)

// ParseFlag reads a flag's name, such as "MULTILINE" or "i".
func ParseFlag(name string) (Flags, error) {
	switch strings.TrimPrefix(strings.ToUpper(name), "RE.") {
	case "I", "IGNORECASE":
		return IgnoreCase, nil
	case "M", "MULTILINE":
		return Multiline, nil
	case "S", "DOTALL":
		return DotAll, nil
	case "X", "VERBOSE":
		return Verbose, nil
	case "A", "ASCII":
		return ASCII, nil
	case "U", "UNICODE", "L", "LOCALE", "NOFLAG":
		return 0, nil
	}
	return 0, fmt.Errorf("%q is not a regular expression flag; use IGNORECASE, MULTILINE, DOTALL, VERBOSE or ASCII", name)
}

// Regexp is a compiled pattern. It is safe for concurrent use.
type Regexp struct {
	pattern                   string
	names                     []string // of groups 1 and up; "" for one without a name
	anywhere, atStart, inFull func() (*regexp2.Regexp, error)
}

// Compile is re.compile.
func Compile(pattern string, flags Flags) (*Regexp, error) {
	t := translator{rest: pattern, flags: flags}
	t.run()
	options := regexp2.None
	for flag, option := range map[Flags]regexp2.RegexOptions{
		IgnoreCase: regexp2.IgnoreCase, Multiline: regexp2.Multiline,
		DotAll: regexp2.Singleline, Verbose: regexp2.IgnorePatternWhitespace,
	} {
		if t.flags&flag != 0 {
			options |= option
		}
	}
	body := t.out.String()
	lazily := func(expression string) func() (*regexp2.Regexp, error) {
		return sync.OnceValues(func() (*regexp2.Regexp, error) {
			compiled, err := regexp2.Compile(expression, options, regexp2.OptionMaxBacktrackingStackSize(maxBacktracking))
			if err != nil {
				reason, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "error parsing regexp: "), " in `")
				return nil, fmt.Errorf("%q is not a valid regular expression: %s", pattern, reason)
			}
			compiled.MatchTimeout = Timeout
			return compiled, nil
		})
	}
	re := &Regexp{pattern, t.names, lazily(body), lazily(`\A(?:` + body + `)`), lazily(`\A(?:` + body + `)\z`)}
	if _, err := re.anywhere(); err != nil {
		return nil, err
	}
	return re, nil
}

// Escape is re.escape.
func Escape(text string) string {
	var out strings.Builder
	for i := range len(text) {
		if strings.IndexByte("()[]{}?*+-|^$\\.&~# \t\n\r\v\f", text[i]) >= 0 {
			out.WriteByte('\\')
		}
		out.WriteByte(text[i])
	}
	return out.String()
}

func (re *Regexp) String() string { return re.pattern }

// Groups returns how many capturing groups the pattern has.
func (re *Regexp) Groups() int { return len(re.names) }

// Match is re.match: a match at the start of text, or nil.
func (re *Regexp) Match(text string) (*Match, error) { return re.first(re.atStart, text) }

// FullMatch is re.fullmatch: a match of all of text, or nil.
func (re *Regexp) FullMatch(text string) (*Match, error) { return re.first(re.inFull, text) }

// Search is re.search: the first match anywhere in text, or nil.
func (re *Regexp) Search(text string) (*Match, error) { return re.first(re.anywhere, text) }

// FindAll is re.finditer. A count above 0 is the most matches to return.
func (re *Regexp) FindAll(text string, count int) ([]*Match, error) {
	return re.find(re.anywhere, text, count)
}

func (re *Regexp) first(form func() (*regexp2.Regexp, error), text string) (*Match, error) {
	matches, err := re.find(form, text, 1)
	if len(matches) == 0 {
		return nil, err
	}
	return matches[0], nil
}

func (re *Regexp) find(form func() (*regexp2.Regexp, error), text string, count int) ([]*Match, error) {
	compiled, err := form()
	if err != nil {
		return nil, err
	}
	var matches []*Match
	found, err := compiled.FindStringMatch(text)
	for ; found != nil; found, err = compiled.FindNextMatch(found) {
		if matches = append(matches, newMatch(text, found)); len(matches) == count {
			break
		}
	}
	if errors.Is(err, regexp2.ErrMatchTimeout) || errors.Is(err, regexp2.ErrBacktrackingStackLimit) {
		// The library's own message quotes the text, which may be a secret.
		return nil, fmt.Errorf("the regular expression %q backtracks past the limit of %s; simplify its nested repeats", re.pattern, Timeout)
	}
	return matches, err
}

// Match is one match and its groups.
type Match struct {
	text  string
	spans [][2]int // byte offsets by group; -1 for a group that took no part
}

func newMatch(text string, found *regexp2.Match) *Match {
	match := &Match{text: text}
	for _, group := range found.Groups() {
		span := [2]int{-1, -1}
		if len(group.Captures) > 0 {
			start, length := group.ByteRange()
			span = [2]int{start, start + length}
		}
		match.spans = append(match.spans, span)
	}
	return match
}

// Span returns the byte offsets of the whole match.
func (m *Match) Span() (start, end int) { return m.spans[0][0], m.spans[0][1] }

// Group returns a group's text, and whether it took part. Group 0 is the whole match.
func (m *Match) Group(number int) (string, bool) {
	if number >= len(m.spans) || m.spans[number][0] < 0 {
		return "", false
	}
	return m.text[m.spans[number][0]:m.spans[number][1]], true
}
