// Package debconf answers the questions that Debian's packages ask when they are installed.
package debconf

import (
	"context"
	"fmt"
	"strings"
	"unicode"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/fetch"
	"orch/minion/internal/lines"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// States returns the debconf states.
func States() []state.Func {
	return []state.Func{
		state.New("debconf.set", "Answer a package's questions.", set),
		state.New("debconf.set_file", "Answer the questions in a file, written as for debconf-set-selections.", setFile),
	}
}

type answer struct{ owner, question, kind, value string }

type setArgs struct {
	Name string      `arg:"name,required" doc:"The package."`
	Data *value.Dict `arg:"data,required" doc:"Each question with a mapping of its type and its value."`
}

func set(ctx context.Context, _ *function.Env, args setArgs) (state.Change, error) {
	var answers []answer
	for question, details := range args.Data.All() {
		given, _ := details.(*value.Dict)
		if !given.Has("type") || !given.Has("value") {
			return state.Change{}, fmt.Errorf("the question %s needs a type and a value", value.Str(question))
		}
		a := answer{args.Name, value.Str(question), value.Str(given.At("type")), value.Str(given.At("value"))}
		if given.At("value") == nil {
			a.value = ""
		} else if a.kind == "boolean" {
			a.value = strings.ToLower(a.value)
		}
		if strings.ContainsFunc(a.owner+a.question+a.kind, unicode.IsSpace) || strings.ContainsAny(a.value, "\r\n") || strings.HasSuffix(a.value, `\`) {
			return state.Change{}, fmt.Errorf("the answer to %q does not make one line of a package, a question, a type and a value", a.question)
		}
		answers = append(answers, a)
	}
	return answering(ctx, answers)
}

type fileArgs struct {
	Name   string `arg:"name" doc:"Has no effect."`
	Source string `arg:"source,required" doc:"The file: salt://, http(s) or a path."`
	fetch.Template
}

func setFile(ctx context.Context, env *function.Env, args fileArgs) (state.Change, error) {
	source, err := fetch.Find(ctx, env, fetch.Unverified(args.Source))
	if err != nil {
		return state.Change{}, err
	}
	defer source.Close()
	text, err := source.Render(ctx, args.Template, nil)
	if err != nil {
		return state.Change{}, err
	}
	var answers []answer
	for number, line := range lines.Split(strings.ReplaceAll(lines.Plain(text), "\\\n", "")) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		fields := strings.Fields(line)
		if len(fields) < 3 {
			return state.Change{}, fmt.Errorf("%s:%d: want a package, a question, a type and a value", source, number+1)
		}
		for _, field := range fields[:3] {
			line = strings.TrimSpace(strings.TrimPrefix(line, field))
		}
		answers = append(answers, answer{fields[0], fields[1], fields[2], line})
	}
	return answering(ctx, answers)
}

// Preseed gives the answers in the file at source.
func Preseed(ctx context.Context, env *function.Env, source string) error {
	change, err := setFile(ctx, env, fileArgs{Source: source})
	if err != nil || change.Apply == nil {
		return err
	}
	return change.Apply(ctx, &state.Outcome{})
}

func answering(ctx context.Context, answers []answer) (state.Change, error) {
	stored, err := database(ctx)
	if err != nil {
		return state.Change{}, err
	}
	changes, input := value.NewDict(), ""
	for _, a := range answers {
		if a.isIn(stored[a.question]) {
			continue
		}
		input += strings.Join([]string{a.owner, a.question, a.kind, a.value}, " ") + "\n"
		changes.Set(a.question, a.value)
		if a.kind == "password" {
			changes.Set(a.question, "(password hidden)")
		}
	}
	if input == "" {
		return state.None("The answers are already given"), nil
	}
	return state.Change{Summary: "give the answers to debconf", Changes: changes,
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			// With a line that it cannot use, it only warns.
			result, err := process.Command{Argv: []string{"debconf-set-selections"}, Stdin: input, Env: []string{"LC_ALL=C"}}.Run(ctx)
			if err == nil && (result.Code != 0 || strings.Contains(result.Stderr, "warning: Unknown type")) {
				return fmt.Errorf("debconf-set-selections refused the answers: %s", strings.TrimSpace(result.Stderr))
			}
			return err
		}}, nil
}

func (a answer) isIn(fields map[string]string) bool {
	stored, answered := fields["Value"]
	seen := strings.Contains(fields["Flags"], "seen")
	switch {
	case a.kind == "seen":
		return seen == (a.value == "true")
	case a.kind == "password" && seen && stored == "": // A package wipes a password once it has used it.
		return true
	}
	return answered && stored == strings.TrimSpace(a.value)
}

// database returns the fields of each question. Unlike debconf's other readers, this one takes no lock.
func database(ctx context.Context) (map[string]map[string]string, error) {
	out, err := process.Output(ctx, "debconf-copydb", "configdb", "out", "--config=Name:out", "--config=Driver:Pipe", "--config=InFd:none")
	if err != nil {
		return nil, err
	}
	questions := map[string]map[string]string{}
	for record := range strings.SplitSeq(out, "\n\n") {
		fields := map[string]string{}
		for line := range strings.Lines(record) {
			name, text, _ := strings.Cut(line, ":")
			fields[name] = strings.TrimSpace(text)
		}
		questions[fields["Name"]] = fields
	}
	return questions, nil
}
