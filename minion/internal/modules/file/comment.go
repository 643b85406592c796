package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/pyregex"
	"orch/minion/internal/disk"
	"orch/minion/internal/state"
)

type uncommentArgs struct {
	Name   disk.Path `arg:"name,required" doc:"The file."`
	Regex  string    `arg:"regex,required" doc:"A regular expression for the start of the lines, without the comment sign."`
	Sign   string    `arg:"char" default:"#" doc:"The comment sign."`
	Backup any       `arg:"backup" default:".bak" doc:"The ending of the old file's copy, or false for none."`
}

type commentArgs struct {
	uncommentArgs
	IgnoreMissing bool `arg:"ignore_missing" doc:"It is no failure if no line matches."`
}

// matcher tests lines against the state's expression, and keeps the first error.
type matcher struct {
	pattern *pyregex.Regexp
	err     error
}

func (m *matcher) matches(line string) bool {
	if m.err != nil {
		return false
	}
	var match *pyregex.Match
	match, m.err = m.pattern.Match(line)
	return match != nil
}

func (m *matcher) matchesIndented(line string) bool {
	return m.matches(line) || m.matches(strings.TrimLeft(line, " \t"))
}

// look returns the Change in which transform changes the file's lines in place.
func (a uncommentArgs) look(env *function.Env, transform func(m *matcher, lines []string) error) (state.Change, error) {
	if strings.TrimSpace(a.Sign) == "" {
		return state.Change{}, errors.New("char may not be blank")
	}
	pattern, err := pyregex.Compile(a.Regex, 0)
	if err != nil {
		return state.Change{}, err
	}
	return edit{name: a.Name, backup: a.Backup}.look(env, func(text string) (string, error) {
		m, lines := &matcher{pattern: pattern}, splitLines(text)
		err := transform(m, lines)
		return strings.Join(lines, ""), cmp.Or(m.err, err)
	})
}

func comment(_ context.Context, env *function.Env, args commentArgs) (state.Change, error) {
	return args.look(env, func(m *matcher, lines []string) error {
		commented, indented := false, false
		for i, line := range lines {
			rest, isComment := strings.CutPrefix(strings.TrimLeft(line, " \t"), strings.TrimSpace(args.Sign))
			switch {
			case isComment:
				commented = commented || m.matchesIndented(rest) || m.matches(strings.TrimPrefix(line, args.Sign))
			case m.matches(line):
				lines[i], commented = args.Sign+line, true
			default:
				indented = indented || m.matchesIndented(line)
			}
		}
		switch {
		case commented:
			return nil
		case indented:
			return fmt.Errorf(`%q matches only after the indentation of a line; begin it with ^\s*`, args.Regex)
		case args.IgnoreMissing:
			return nil
		}
		return fmt.Errorf("no line matches %q", args.Regex)
	})
}

func uncomment(_ context.Context, env *function.Env, args uncommentArgs) (state.Change, error) {
	return args.look(env, func(m *matcher, lines []string) error {
		for i := range lines {
			for strings.HasPrefix(lines[i], args.Sign) && m.matchesIndented(lines[i][len(args.Sign):]) {
				lines[i] = lines[i][len(args.Sign):]
			}
		}
		if !slices.ContainsFunc(lines, m.matchesIndented) {
			return fmt.Errorf("no line matches %q", args.Regex)
		}
		return nil
	})
}
