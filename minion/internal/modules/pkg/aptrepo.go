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
	"orch/minion/internal/lines"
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
	return s.sharesArchive(wanted) && (len(wanted.comps) == 0 || slices.Contains(s.comps, wanted.comps[0]))
}

func (s aptSource) sharesArchive(other aptSource) bool {
	return s.kind == other.kind && s.dist == other.dist && archiveOf(s.uri) == archiveOf(other.uri)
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

// strip returns what is left of line without the components of unwanted, which is one line or none.
func strip(line string, unwanted aptSource) []string {
	s, ok := parseSource(line)
	others := slices.DeleteFunc(slices.Clone(s.comps), func(comp string) bool { return slices.Contains(unwanted.comps, comp) })
	if !ok || !s.sharesArchive(unwanted) || len(others) > 0 && len(others) == len(s.comps) {
		return []string{line}
	}
	s.comps = others
	return flags(len(others) > 0, s.String())
}

func withoutSource(text string, unwanted aptSource) string {
	before := lines.Split(text)
	var after []string
	for _, line := range before {
		after = append(after, strip(line, unwanted)...)
	}
	if slices.Equal(before, after) {
		return text
	}
	return lines.Rewrite(text, after)
}

// listedSource is a source, and where it is written.
type listedSource struct {
	aptSource
	file, line string
	at         int
}

// outdated returns the lines among found that must change for wanted to hold. One in use goes before one that is commented out.
func outdated(found []listedSource, wanted aptSource) []listedSource {
	inUse := slices.DeleteFunc(slices.Clone(found), func(s listedSource) bool { return s.disabled })
	switch {
	case wanted.disabled && len(inUse) > 0:
		return inUse
	case slices.ContainsFunc(found, func(s listedSource) bool { return s.satisfies(wanted) }):
		return nil
	case len(inUse) > 0:
		return inUse[:1]
	}
	return found[:1]
}

// replacement returns the lines that take the place of s. A line that starts with another component keeps those that are not wanted's.
func (s listedSource) replacement(wanted aptSource) []string {
	if len(s.comps) > 0 && !slices.Contains(wanted.comps, s.comps[0]) {
		return append(strip(s.line, wanted), wanted.String())
	}
	wanted.comment = cmp.Or(wanted.comment, s.comment)
	return []string{wanted.String()}
}

// placeSource returns the edits that leave wanted in one of files, and the line that it replaces.
func placeSource(files []string, wanted aptSource, target string, clean bool) (edits rewrites, replaced string, err error) {
	texts, edits := map[string]string{}, rewrites{}
	var found []listedSource
	for _, file := range append([]string{target}, files...) {
		if _, read := texts[file]; read {
			continue
		}
		if texts[file], err = disk.Read(file); err != nil {
			return nil, "", err
		}
		for at, line := range lines.Split(texts[file]) {
			if s, ok := parseSource(line); ok && s.is(wanted) {
				found = append(found, listedSource{s, file, line, at})
			}
		}
	}
	if found == nil {
		edits[target] = lines.Rewrite(texts[target], append(lines.Split(texts[target]), wanted.String()))
	} else {
		for _, s := range slices.Backward(outdated(found, wanted)) {
			old := texts[s.file]
			if clean {
				texts[s.file] = withoutSource(old, wanted)
			} else {
				texts[s.file] = lines.Rewrite(old, slices.Replace(lines.Split(old), s.at, s.at+1, s.replacement(wanted)...))
			}
			edits[s.file], replaced = texts[s.file], strings.TrimSpace(s.line)
		}
	}
	if clean && len(edits) > 0 {
		edits[target] = wanted.String() + "\n"
	}
	return edits, replaced, nil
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
	edits, replaced, err := placeRepository(wanted, cmp.Or(args.File, aptMainList), args.CleanFile)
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
