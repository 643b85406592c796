package pkg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/state"
)

const (
	aptMainList   = "/etc/apt/sources.list"
	aptListFolder = "/etc/apt/sources.list.d"
)

func aptListFiles() []string { return filesMatching(aptMainList, aptListFolder+"/*.list") }

// aptSource is one line of sources.list.
type aptSource struct {
	disabled        bool
	kind, uri, dist string
	options, comps  []string
	comment         string
}

func parseSource(line string) (s aptSource, ok bool) {
	line = strings.TrimSpace(line)
	s.disabled = strings.HasPrefix(line, "#")
	line, s.comment, _ = strings.Cut(strings.TrimLeft(line, "# \t"), "#")
	s.comment = strings.TrimSpace(s.comment)
	s.kind, line = span(line, func(r rune) bool { return isLetter(r) || r == '-' })
	if rest, hasOptions := strings.CutPrefix(strings.TrimSpace(line), "["); hasOptions {
		var options string
		options, line, _ = strings.Cut(rest, "]")
		s.options = strings.Fields(options)
	}
	fields := strings.Fields(line)
	if s.kind != "deb" && s.kind != "deb-src" || len(fields) < 2 || !strings.Contains(fields[0], ":") {
		return s, false
	}
	s.uri, s.dist, s.comps = fields[0], fields[1], fields[2:]
	return s, true
}

func (s aptSource) String() string {
	return strings.Join(slices.Concat(
		flags(s.disabled, "#"), []string{s.kind}, flags(len(s.options) > 0, "["+strings.Join(s.options, " ")+"]"),
		[]string{s.uri, s.dist}, s.comps, flags(s.comment != "", "#", s.comment)), " ")
}

func (s aptSource) option(key string) string {
	for _, option := range s.options {
		if text, found := strings.CutPrefix(option, key+"="); found {
			return text
		}
	}
	return ""
}

func (s *aptSource) setOption(key, text string) {
	if text != "" {
		s.options = slices.DeleteFunc(s.options, func(option string) bool { return strings.HasPrefix(option, key+"=") })
		s.options = append(s.options, key+"="+text)
	}
}

// is reports whether s is the repository that wanted means, though its details may differ.
func (s aptSource) is(wanted aptSource) bool {
	return s.kind == wanted.kind && s.dist == wanted.dist && strings.TrimRight(s.uri, "/") == strings.TrimRight(wanted.uri, "/") &&
		(len(wanted.comps) == 0 || slices.Contains(s.comps, wanted.comps[0]))
}

// identity is the same for as long as a line stands for the same repository.
func (s aptSource) identity() string {
	return strings.Join(append([]string{s.kind, strings.TrimRight(s.uri, "/"), s.dist}, s.comps[:min(len(s.comps), 1)]...), " ")
}

func (s aptSource) satisfies(wanted aptSource) bool {
	sameSet := func(a, b []string) bool {
		return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
	}
	return s.is(wanted) && s.disabled == wanted.disabled && sameSet(s.comps, wanted.comps) && sameSet(s.options, wanted.options) &&
		(wanted.comment == "" || s.comment == wanted.comment)
}

func wantedSource(args repoArgs) (aptSource, error) {
	s, _ := parseSource(args.Name)
	s.disabled = s.disabled || !args.enabled()
	s.dist = cmp.Or(args.Dist, s.dist)
	s.comment = cmp.Or(strings.Join(args.Comments, " "), s.comment)
	if args.Comps != nil {
		s.comps = strings.Fields(strings.ReplaceAll(strings.Join(args.Comps, " "), ",", " "))
	}
	s.setOption("arch", strings.Join(args.Architectures, ","))
	s.setOption("signed-by", args.SignedBy)
	// One malformed line makes apt refuse to do anything at all.
	line := s.String()
	if _, ok := parseSource(line); !ok || strings.Contains(line+strings.TrimSpace(args.Name), "\n") || strings.HasSuffix(s.dist, "/") != (len(s.comps) == 0) {
		return s, fmt.Errorf(`%q is not one line of sources.list, such as "deb [signed-by=KEY] URL DIST COMPONENT" or "deb URL FOLDER/"`, args.Name)
	}
	return s, nil
}

func withoutSource(text string, unwanted aptSource) string {
	return strings.Join(slices.DeleteFunc(slices.Collect(strings.Lines(text)), func(line string) bool {
		s, ok := parseSource(line)
		return ok && s.is(unwanted)
	}), "")
}

// placeSource returns the edits that leave wanted in one of files, and the line that it replaces.
func placeSource(files []string, wanted aptSource, target string, clean bool) (edits rewrites, replaced string, err error) {
	texts, edits := map[string]string{}, rewrites{}
	var found struct{ file, line string }
	for _, file := range append([]string{target}, files...) {
		if texts[file], err = disk.Read(file); err != nil {
			return nil, "", err
		}
		for line := range strings.Lines(texts[file]) {
			s, ok := parseSource(line)
			if !ok || !s.is(wanted) {
				continue
			}
			// A line in use goes before one that is commented out.
			if s.satisfies(wanted) && !s.disabled {
				return edits, "", nil
			} else if earlier, _ := parseSource(found.line); found.line == "" || earlier.disabled && (!s.disabled || s.satisfies(wanted)) {
				found.file, found.line = file, line
			}
		}
	}
	if s, _ := parseSource(found.line); s.satisfies(wanted) {
		return edits, "", nil
	}
	line := wanted.String() + "\n"
	switch {
	case found.line == "":
		edits[target] = endLine(texts[target]) + line
	case clean:
		edits[found.file] = withoutSource(texts[found.file], wanted)
	default:
		edits[found.file] = strings.Replace("\n"+texts[found.file], "\n"+found.line, "\n"+line, 1)[1:]
	}
	if clean {
		edits[target] = line
	}
	return edits, strings.TrimSpace(found.line), nil
}

func endLine(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}

func (p packages) aptRepo(ctx context.Context, args repoArgs) (state.Change, error) {
	wanted, err := wantedSource(args)
	if err != nil {
		return state.Change{}, err
	}
	if strings.HasSuffix(args.File, ".sources") {
		return state.Change{}, fmt.Errorf("%s is in deb822 format; name a .list file, or write it with file.managed", args.File)
	}
	edits, replaced, err := placeSource(aptListFiles(), wanted, cmp.Or(args.File, aptMainList), args.CleanFile)
	if err != nil {
		return state.Change{}, err
	}
	change := state.Change{Summary: "configure the repository " + args.Name, Changes: value.NewDict()}
	for key := range args.Settings.All() {
		if key != "gpgcheck" {
			change.Warnings = append(change.Warnings, fmt.Sprintf("pkgrepo.managed has no argument %q for apt", key))
		}
	}
	if replaced != "" {
		change.Changes.Set("line", oldAndNew(replaced, wanted.String()))
	} else if len(edits) > 0 {
		change.Changes.Set("repo", args.Name)
	}
	listEdits := len(edits)
	keyring, err := p.aptKey(ctx, args, wanted, edits)
	if errors.Is(err, errNotRenewed) {
		change.Warnings, err = append(change.Warnings, err.Error()), nil
	}
	if err != nil && !p.env.Test {
		return state.Change{}, err
	} else if err != nil {
		change.Warnings = append(change.Warnings, "The key cannot be read yet: "+err.Error())
	}
	if len(edits) > listEdits || err != nil {
		change.Changes.Set("key", keyring)
	}
	if args.Refresh != nil && !*args.Refresh {
		return p.configure(args.Name, change, edits, nil), nil
	}
	return p.configure(args.Name, change, edits, func(ctx context.Context) error { return p.freshen(ctx, options{Refresh: new(true)}) }), nil
}
