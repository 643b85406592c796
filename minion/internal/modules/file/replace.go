package file

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/pyregex"
	"orch/minion/internal/disk"
	"orch/minion/internal/lines"
	"orch/minion/internal/state"
)

// regexFlags is Python's flags, as a number, a name or a list of names.
type regexFlags pyregex.Flags

func (f *regexFlags) UnmarshalArg(v any) error {
	if bits, isNumber := v.(int); isNumber {
		*f = regexFlags(bits)
		return nil
	}
	for _, name := range texts(v) {
		flag, err := pyregex.ParseFlag(name)
		if err != nil {
			return err
		}
		*f |= regexFlags(flag)
	}
	return nil
}

// search reports whether pattern is in a file's text. Salt searches bytes, so \w and its like are ASCII.
func search(pattern string, flags regexFlags, text string) (bool, error) {
	compiled, err := pyregex.Compile(pattern, pyregex.Flags(flags)|pyregex.ASCII)
	if err != nil {
		return false, err
	}
	if !namesCR(pattern) {
		text = lines.Plain(text)
	}
	match, err := compiled.Search(text)
	return match != nil, err
}

var (
	negatedClass   = regexp.MustCompile(`\[\^[^]]*]|\\\\`)
	carriageReturn = regexp.MustCompile(`\r|\\(r|x0[dD]|015)`)
)

// namesCR reports whether pattern looks for a carriage return, and so must see the line endings as they are.
func namesCR(pattern string) bool {
	return carriageReturn.MatchString(negatedClass.ReplaceAllString(pattern, ""))
}

const multiline = regexFlags(pyregex.Multiline)

// ifNotFound holds the arguments that add what an edit did not find.
type ifNotFound struct {
	Append  bool `arg:"append_if_not_found" doc:"If it is not found, add it at the end."`
	Prepend bool `arg:"prepend_if_not_found" doc:"If it is not found, add it at the start."`
}

func (n ifNotFound) add(text, addition string) (string, error) {
	switch {
	case n.Append && n.Prepend:
		return "", errors.New("give only one of append_if_not_found and prepend_if_not_found")
	case n.Append:
		return endLine(text) + addition, nil
	case n.Prepend:
		return addition + text, nil
	}
	return text, nil
}

type replaceArgs struct {
	Name        disk.Path  `arg:"name|path,required" doc:"The file."`
	Pattern     string     `arg:"pattern,required" doc:"A regular expression, as Python reads it."`
	Replacement string     `arg:"repl,required" doc:"What replaces each match; \\1 and \\g<name> are its groups."`
	Count       int        `arg:"count" doc:"The most matches to replace; 0 is all."`
	Flags       regexFlags `arg:"flags" default:"8" doc:"A list such as [IGNORECASE, MULTILINE]; by default MULTILINE."`
	BufferSize  any        `arg:"bufsize" doc:"Accepted and ignored: the whole file is always searched."`
	ifNotFound
	NotFoundContent  *string `arg:"not_found_content" doc:"What is added then; by default repl."`
	Backup           any     `arg:"backup" default:".bak" doc:"The ending of the old file's copy, or false for none."`
	ShowChanges      bool    `arg:"show_changes" default:"true" doc:"With false, no diff is shown."`
	IgnoreIfMissing  bool    `arg:"ignore_if_missing" doc:"A missing file is no failure."`
	BackslashLiteral bool    `arg:"backslash_literal" doc:"A backslash in repl is only a backslash."`
}

func replace(_ context.Context, env *function.Env, args replaceArgs) (state.Change, error) {
	if _, err := os.Stat(string(args.Name)); isMissing(err) && args.IgnoreIfMissing {
		return state.None("%s is not there", args.Name), nil
	}
	return edit{name: args.Name, backup: args.Backup, hide: !args.ShowChanges, withCR: namesCR(args.Pattern)}.look(env, args.transform)
}

func (a replaceArgs) transform(text string) (string, error) {
	pattern, err := pyregex.Compile(a.Pattern, pyregex.Flags(a.Flags)|pyregex.ASCII)
	if err != nil {
		return "", err
	}
	replacement := a.Replacement
	if a.BackslashLiteral {
		replacement = strings.ReplaceAll(replacement, `\`, `\\`)
	}
	replaced, count, err := pattern.Sub(replacement, text, a.Count)
	if err != nil || count > 0 || !a.Append && !a.Prepend {
		return replaced, err
	}
	addition, err := a.addition(replacement)
	if err != nil {
		return "", err
	}
	wholeLines := "^" + pyregex.Escape(chomp(lines.Plain(addition))) + "$"
	if present, err := search(wholeLines, a.Flags|multiline, text); present || err != nil {
		return text, err
	}
	if namesCR(a.Pattern) && strings.Contains(text, "\r\n") && !strings.HasSuffix(addition, "\r") {
		addition += "\r"
	}
	return a.add(text, addition+"\n")
}

// addition is what is added when nothing matches. Its escapes are read as they will be once it does.
func (a replaceArgs) addition(replacement string) (string, error) {
	if a.NotFoundContent != nil {
		return strings.ReplaceAll(*a.NotFoundContent, "\r\n", "\n"), nil
	}
	nothing, err := pyregex.Compile("^", 0)
	if err != nil {
		return "", err
	}
	addition, _, err := nothing.Sub(replacement, "", 1)
	if err != nil {
		return "", fmt.Errorf("nothing matches %q, so repl has no groups to fill in; give not_found_content", a.Pattern)
	}
	return addition, nil
}
