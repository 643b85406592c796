package pkg

import (
	"cmp"
	"slices"
	"strings"

	"orch/minion/internal/disk"
	"orch/minion/internal/lines"
)

const stanzaSuffix = ".sources"

// stanza is the lines of one paragraph of a .sources file, or one blank line.
type stanza []string

func parseStanzas(text string) (stanzas []stanza) {
	open := false
	for _, line := range lines.Split(text) {
		isBlank := strings.TrimSpace(line) == ""
		if isBlank || !open {
			stanzas = append(stanzas, nil)
		}
		stanzas[len(stanzas)-1], open = append(stanzas[len(stanzas)-1], line), !isBlank
	}
	return stanzas
}

// span returns the lines that a field takes. Without the field, that is none, at the end.
func (s stanza) span(field string) (start, end int) {
	start = slices.IndexFunc(s, func(line string) bool {
		name, _, _ := strings.Cut(line, ":")
		return strings.EqualFold(name, field)
	})
	if start < 0 {
		return len(s), len(s)
	}
	for end = start + 1; end < len(s) && strings.ContainsAny(s[end][:1], " \t"); {
		end++
	}
	return start, end
}

func (s stanza) get(field string) []string {
	start, end := s.span(field)
	_, text, _ := strings.Cut(strings.Join(s[start:end], " "), ":")
	return strings.Fields(text)
}

// with returns a copy in which the field has these values, or is left out if there are none.
func (s stanza) with(field string, values ...string) stanza {
	if slices.Equal(slices.Sorted(slices.Values(s.get(field))), slices.Sorted(slices.Values(values))) {
		return s
	}
	start, end := s.span(field)
	return slices.Replace(slices.Clone(s), start, end, flags(len(values) > 0, field+": "+strings.Join(values, " "))...)
}

func (s stanza) disabled() bool {
	return slices.Contains([]string{"no", "false", "off", "0", "disable", "without"}, strings.ToLower(strings.Join(s.get("Enabled"), "")))
}

// split returns the part of s that is about wanted, or nil, and stanzas that stand for all its other sources.
func (s stanza) split(wanted aptSource) (own stanza, others []stanza) {
	own = s
	for _, axis := range []struct {
		field  string
		values []string
	}{{"Types", []string{wanted.kind}}, {"URIs", []string{wanted.uri}}, {"Suites", []string{wanted.dist}}, {"Components", wanted.comps}} {
		var ours, theirs []string
		for _, text := range own.get(axis.field) {
			if slices.ContainsFunc(axis.values, func(v string) bool { return archiveOf(v) == archiveOf(text) }) {
				ours = append(ours, text)
			} else {
				theirs = append(theirs, text)
			}
		}
		if ours == nil && len(axis.values) > 0 {
			return nil, []stanza{s}
		}
		if theirs != nil {
			others, own = append(others, own.with(axis.field, theirs...)), own.with(axis.field, ours...)
		}
	}
	return own, others
}

// configured returns s with the components, the options and the state of wanted. Its other fields stay.
func (s stanza) configured(wanted aptSource) stanza {
	s = s.with("Components", wanted.comps...)
	for _, option := range wanted.options {
		key, text, _ := strings.Cut(option, "=")
		name := strings.TrimRight(key, "+-")
		field := cmp.Or(map[string]string{"arch": "Architectures", "lang": "Languages", "target": "Targets", "signed-by": "Signed-By", "trusted": "Trusted"}[name], name)
		s = s.with(field+map[string]string{"+": "-Add", "-": "-Remove"}[key[len(name):]], strings.Split(text, ",")...)
	}
	if s.disabled() != wanted.disabled {
		s = s.with("Enabled", flags(wanted.disabled, "no")...)
	}
	return s
}

func newStanza(wanted aptSource) stanza {
	return stanza(flags(wanted.comment != "", "# "+wanted.comment)).
		with("Types", wanted.kind).with("URIs", wanted.uri).with("Suites", wanted.dist).configured(wanted)
}

// replaceStanzas returns text with what replace gives in the place of each part that is about wanted.
func replaceStanzas(text string, wanted aptSource, replace func(own stanza) stanza) string {
	var result []string
	changed := false
	for _, s := range parseStanzas(text) {
		own, parts := s.split(wanted)
		if own != nil {
			if next := replace(own); slices.Equal(next, own) {
				parts = []stanza{s}
			} else if changed = true; next != nil {
				parts = append(parts, next)
			}
		}
		for i, part := range parts {
			result = slices.Concat(result, flags(i > 0, ""), part)
		}
	}
	if !changed {
		return text
	}
	return lines.Rewrite(text, result)
}

// withoutRepository removes a source from the text of a file of either format.
func withoutRepository(file, text string, unwanted aptSource) string {
	if !strings.HasSuffix(file, stanzaSuffix) {
		return withoutSource(text, unwanted)
	}
	return replaceStanzas(text, unwanted, func(stanza) stanza { return nil })
}

func aptSourceFiles() []string {
	return append(aptListFiles(), filesMatching(aptListFolder+"/*"+stanzaSuffix)...)
}

// configuredSources returns what the node has of wanted in either format, those in use first. A stanza's has no options.
func configuredSources(wanted aptSource) (found []listedSource, _ error) {
	for _, file := range aptSourceFiles() {
		text, err := disk.Read(file)
		if err != nil {
			return nil, err
		}
		for _, s := range parseStanzas(text) {
			if own, _ := s.split(wanted); own != nil && strings.HasSuffix(file, stanzaSuffix) {
				source := aptSource{disabled: own.disabled(), kind: wanted.kind, uri: own.get("URIs")[0], dist: wanted.dist, comps: own.get("Components")}
				found = append(found, listedSource{aptSource: source, file: file})
			}
			for _, line := range s {
				if source, ok := parseSource(line); ok && source.is(wanted) && !strings.HasSuffix(file, stanzaSuffix) {
					found = append(found, listedSource{aptSource: source, file: file})
				}
			}
		}
	}
	inUse := slices.DeleteFunc(slices.Clone(found), func(s listedSource) bool { return s.disabled })
	return append(inUse, slices.DeleteFunc(found, func(s listedSource) bool { return !s.disabled })...), nil
}

// placeRepository is [placeSource] for both formats. A source is changed where it is, since apt refuses two copies that differ.
func placeRepository(wanted aptSource, target string, clean bool) (edits rewrites, replaced string, err error) {
	found, err := configuredSources(wanted)
	if err != nil {
		return nil, "", err
	}
	// To turn a source off takes every copy. Otherwise the first is the one.
	if !wanted.disabled {
		found = found[:min(1, len(found))]
	}
	homes := []string{target}
	for i, s := range found {
		homes = append(homes[:i], s.file)
	}
	edits = rewrites{}
	inStanzas := func(file string) bool { return strings.HasSuffix(file, stanzaSuffix) }
	if at := slices.IndexFunc(homes, func(file string) bool { return !inStanzas(file) }); at >= 0 {
		listTarget := target
		if inStanzas(target) {
			listTarget = homes[at]
		}
		if edits, replaced, err = placeSource(aptListFiles(), wanted, listTarget, clean && !inStanzas(target)); err != nil {
			return nil, "", err
		}
	}
	for _, file := range homes {
		if inStanzas(file) {
			if err := edits.placeStanza(file, wanted); err != nil {
				return nil, "", err
			}
		}
	}
	if clean && len(edits) > 0 && (inStanzas(target) || slices.ContainsFunc(homes, inStanzas)) {
		edits, err = aloneIn(target, wanted)
	}
	return edits, replaced, err
}

func (r rewrites) placeStanza(file string, wanted aptSource) error {
	text, err := disk.Read(file)
	placed := false
	edited := replaceStanzas(text, wanted, func(own stanza) stanza {
		if placed && !wanted.disabled {
			return own
		}
		placed = true
		return own.configured(wanted)
	})
	if !placed {
		edited = lines.Rewrite(text, slices.Concat(lines.Split(text), flags(text != "", ""), newStanza(wanted)))
	}
	if edited != text {
		r[file] = edited
	}
	return err
}

// aloneIn returns the edits that take wanted out of every file, and make it all that target holds.
func aloneIn(target string, wanted aptSource) (rewrites, error) {
	edits, err := removals(aptSourceFiles(), func(file, text string) string { return withoutRepository(file, text, wanted) })
	edits[target] = wanted.String() + "\n"
	if strings.HasSuffix(target, stanzaSuffix) {
		edits[target] = lines.Join(newStanza(wanted))
	}
	return edits, err
}
