package file

import (
	"context"
	"errors"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/minion/internal/disk"
	"orch/minion/internal/state"
)

type additionArgs struct {
	Name     disk.Path `arg:"name,required" doc:"The file, which is created if it is missing."`
	Text     any       `arg:"text" doc:"A text or a list of texts. Each is added unless the file has it."`
	MakeDirs bool      `arg:"makedirs" doc:"Create missing parent directories."`
	textSources
}

type appendArgs struct {
	additionArgs
	IgnoreWhitespace bool `arg:"ignore_whitespace" default:"true" doc:"Spacing does not count when looking for a text. With false, its lines must be there exactly."`
}

type prependArgs struct {
	additionArgs
	Header bool `arg:"header" doc:"The text must be at the very start, even if the file has it further down."`
}

func appendText(ctx context.Context, env *function.Env, args appendArgs) (state.Change, error) {
	has := hasLines
	if !args.IgnoreWhitespace {
		has = func(text, part string) bool { return strings.Contains("\n"+endLine(text), "\n"+part) }
	}
	return args.look(ctx, env, has, func(text, lacking string) string { return endLine(text) + lacking })
}

func prependText(ctx context.Context, env *function.Env, args prependArgs) (state.Change, error) {
	has := hasLines
	if args.Header {
		has = func(string, string) bool { return false }
	}
	return args.look(ctx, env, has, func(text, lacking string) string {
		if strings.HasPrefix(endLine(text), lacking) {
			return text
		}
		return lacking + text
	})
}

// look joins the file's text with the lines of those parts that it does not have.
func (a additionArgs) look(ctx context.Context, env *function.Env,
	has func(text, part string) bool, join func(text, lacking string) string,
) (state.Change, error) {
	parts, err := a.render(ctx, env)
	if err != nil {
		return state.Change{}, err
	}
	if parts == nil {
		if a.Text == nil {
			return state.Change{}, errors.New("give text, source or sources")
		}
		if err := checkLines("text", a.Text); err != nil {
			return state.Change{}, err
		}
		parts = texts(a.Text)
	}
	return edit{name: a.Name, create: true, makeDirs: a.MakeDirs}.look(env, func(text string) (string, error) {
		var lacking strings.Builder
		for _, part := range parts {
			if part = terminated(part); !has(text, part) {
				lacking.WriteString(part)
			}
		}
		if lacking.Len() == 0 {
			return text, nil
		}
		return join(text, lacking.String()), nil
	})
}

// hasLines reports whether part makes up whole lines of text, however they are spaced.
func hasLines(text, part string) bool {
	filled := func(text string) []string {
		return slices.DeleteFunc(splitLines(text), func(line string) bool { return strings.TrimSpace(line) == "" })
	}
	present, wanted := filled(text), filled(part)
	for start := 0; start+len(wanted) <= len(present); start++ {
		if slices.EqualFunc(present[start:start+len(wanted)], wanted, hasSameWords) {
			return true
		}
	}
	return false
}

// hasSameWords lets line lack a blank of wanted, as in a=1 for a = 1, unless that joins two words.
func hasSameWords(line, wanted string) bool {
	afterWord := false
	for word := range strings.FieldsSeq(wanted) {
		if afterWord && line != "" && inWord(line[0]) {
			return false
		}
		var found bool
		if line, found = strings.CutPrefix(strings.TrimSpace(line), word); !found {
			return false
		}
		afterWord = inWord(word[len(word)-1])
	}
	return line == ""
}
