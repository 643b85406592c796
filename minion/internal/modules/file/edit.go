package file

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/fetch"
	"orch/minion/internal/lines"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

// edit is a change to part of a text file.
type edit struct {
	name disk.Path
	// backup, if it is truthy, is the ending of the name under which the old text is kept.
	backup any
	hide   bool
	// withCR shows the transform the line endings as they are. Otherwise it sees and writes LF alone.
	withCR bool
	// create lets the file be missing.
	create, makeDirs bool
	// want is what the file should have besides, and owner how the operator wrote that.
	want  disk.Perms
	owner disk.Owner
}

// readText reads a file that is to be searched or edited in memory.
func readText(path string) (string, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return "", err
	case !info.Mode().IsRegular():
		return "", fmt.Errorf("%s is not a regular file", path)
	case info.Size() > fetch.MaxText:
		return "", fmt.Errorf("%s is larger than the %d MiB that a text may be", path, fetch.MaxText>>20)
	}
	data, err := os.ReadFile(path)
	return string(data), err
}

// look returns the Change that takes the file's text through transform.
func (e edit) look(env *function.Env, transform func(text string) (string, error)) (state.Change, error) {
	path, err := disk.Resolve(string(e.name))
	if err != nil {
		return state.Change{}, err
	}
	before, err := readText(path)
	if err != nil && (!isMissing(err) || !e.create) {
		return state.Change{}, err
	}
	after, err := e.edited(before, transform)
	if err != nil {
		return state.Change{}, fmt.Errorf("%s: %w", e.name, err)
	}
	info, err := lstat(path)
	if err != nil {
		return state.Change{}, err
	}
	changes := value.NewDict()
	if after != before || info == nil {
		changes.Set("diff", hiddenDiff)
		if !e.hide {
			changes.Set("diff", disk.SafeDiff(env, path, before, after))
		}
		disk.TellWitness(env, value.Str(changes.At("diff")), before, after)
	}
	change := state.None("%s is in the correct state", e.name)
	secret := env.Secrets.Holds(after)
	if secret {
		change.Warnings = exposure(path, info, e.want)
		if err := disk.NoteSecret(env, path, true); err != nil {
			return state.Change{}, err
		}
	}
	if info != nil && e.owner.Describe(e.want.Lacking(info), changes).Len() == 0 {
		return change, nil
	}
	if info == nil && secret && e.want.Mode == nil {
		e.want = e.want.ForOwner()
	}
	change.Summary, change.Changes = "edit "+string(e.name), changes
	change.Undo = []undo.Subject{undo.Path(path)}
	if value.Truthy(e.backup) {
		change.Undo = append(change.Undo, undo.Path(e.backupOf(path)))
	}
	change.Apply = func(context.Context, *state.Outcome) (err error) {
		switch {
		case info == nil:
			err = needParent(path, e.makeDirs, disk.Perms{})
		case after == before:
			return e.want.Set(path)
		case value.Truthy(e.backup):
			err = e.keepOld(env, path, before)
		}
		if err != nil {
			return err
		}
		return disk.WriteThen(path, strings.NewReader(after), e.want, syncInJob(env))
	}
	return change, nil
}

func (e edit) edited(text string, transform func(text string) (string, error)) (string, error) {
	if strings.Contains(text, "\x00") {
		return "", errors.New("it is a binary file or UTF-16, and cannot be edited as text")
	}
	if e.withCR {
		body := strings.TrimPrefix(text, "\ufeff")
		after, err := transform(body)
		return text[:len(text)-len(body)] + after, err
	}
	if strings.Contains(text, "\r") && !strings.Contains(text, "\n") {
		return "", errors.New("its lines end in CR alone; convert them to LF or CRLF")
	}
	after, err := transform(lines.Plain(text))
	return lines.Restore(text, after), err
}

func (e edit) keepOld(env *function.Env, path, text string) error {
	perms, err := permsOfCopy(env, path)
	if err != nil {
		return err
	}
	return disk.Write(e.backupOf(path), strings.NewReader(text), perms)
}

func (e edit) backupOf(path string) string {
	if e.backup == true {
		return path + ".bak"
	}
	return path + value.Str(e.backup)
}

// splitLines keeps each line's ending.
func splitLines(text string) []string { return slices.Collect(strings.Lines(text)) }

func chomp(line string) string { return strings.TrimRight(line, "\r\n") }

// indentOf returns the blanks that line starts with.
func indentOf(line string) string { return strings.TrimSuffix(line, strings.TrimLeft(line, " \t")) }

// inWord reports whether c may be part of a name or a number. Every byte of a letter outside ASCII may.
func inWord(c byte) bool {
	return c >= utf8.RuneSelf || c == '_' || unicode.IsLetter(rune(c)) || unicode.IsDigit(rune(c))
}

// hasWord reports whether text is more than blanks and punctuation.
func hasWord(text string) bool { return slices.ContainsFunc([]byte(text), inWord) }

// indexWhole returns where part is in line without running on into a longer name, as web does in web2 and web-old, or -1.
func indexWhole(line, part string) int {
	for from := 0; part != ""; from++ {
		at := strings.Index(line[from:], part)
		if at < 0 {
			break
		}
		from += at
		rest := strings.TrimLeft(line[from+len(part):], "-./:")
		runsOn := rest != "" && inWord(rest[0]) && inWord(part[len(part)-1])
		runsBack := from > 0 && inWord(line[from-1]) && inWord(part[0])
		if !runsOn && !runsBack {
			return from
		}
	}
	return -1
}

// textSources holds the arguments that take the text of an edit from templates.
type textSources struct {
	Source  string   `arg:"source" doc:"A template that gives the text."`
	Sources []string `arg:"sources" doc:"Several such templates."`
	Hash    string   `arg:"source_hash" doc:"The hash of source."`
	Hashes  []string `arg:"source_hashes" doc:"The hashes of sources."`
	fetch.Template
}

func (s textSources) render(ctx context.Context, env *function.Env) ([]string, error) {
	if s.Source != "" {
		if s.Sources != nil {
			return nil, errors.New("give only one of source and sources")
		}
		s.Sources, s.Hashes = []string{s.Source}, []string{s.Hash}
	}
	if s.Engine == "" {
		s.Engine = "jinja"
	}
	var rendered []string
	for i, location := range s.Sources {
		request := fetch.Unverified(location)
		if i < len(s.Hashes) && s.Hashes[i] != "" {
			request.Hash, request.SkipVerify = s.Hashes[i], false
		}
		source, err := fetch.Find(ctx, env, request)
		if err != nil {
			return nil, err
		}
		text, err := source.Render(ctx, s.Template, nil)
		source.Close()
		if err != nil {
			return nil, err
		}
		rendered = append(rendered, text)
	}
	return rendered, nil
}
