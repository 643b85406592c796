package secret

import (
	"slices"
	"strings"

	"orch/internal/value"
)

// Within returns the marks that may travel with v, sorted. They tell whoever gets v nothing
// that v does not: of a secret that has only some lines in v, they are those lines.
func (s *Set) Within(v any) []string {
	marked := s.Texts()
	if len(marked) == 0 {
		return nil
	}
	var scalars strings.Builder
	writeScalars(&scalars, v, 0)
	isHeld := func(form string) bool { return strings.Contains(scalars.String(), form) }
	var held []string
	for _, text := range marked {
		if slices.ContainsFunc(wholeSpellings(text), isHeld) {
			held = append(held, text)
			continue
		}
		for _, line := range longLines(text) {
			if isHeld(line) {
				held = append(held, line)
			}
		}
	}
	slices.Sort(held)
	return slices.Compact(held)
}

// writeScalars also writes numbers, which a secret turns into when a template copies it unquoted.
func writeScalars(to *strings.Builder, v any, depth int) {
	items, isList := value.Items(v)
	dict, isDict := v.(*value.Dict)
	if depth > value.MaxDepth {
		return
	} else if !isList && !isDict {
		to.WriteString(value.Str(v) + "\x00")
	}
	for _, item := range items {
		writeScalars(to, item, depth+1)
	}
	for key, item := range dict.All() {
		writeScalars(to, key, depth+1)
		writeScalars(to, item, depth+1)
	}
}
