// Package secret keeps marked values out of results, logs and errors.
//
// The mark goes with the text and not with its place, so a secret is still
// found after a template has copied it into a file or a command.
package secret

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"orch/internal/value"
)

// Masked stands where a secret was.
const Masked = "**********"

// A line of a longer secret is masked by itself from this length on. Shorter
// ones, such as a lone brace, would blot out text that tells nothing.
const shortestLine = 6

// Set holds the texts that are marked secret. The zero value is ready to use,
// and a nil *Set masks nothing.
type Set struct {
	mu       sync.Mutex
	texts    map[string]struct{}
	replacer *strings.Replacer // nil until needed, and after each Add
}

// Add marks texts as secret.
func (s *Set) Add(texts ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, text := range texts {
		if strings.TrimSpace(text) == "" {
			continue
		}
		if s.texts == nil {
			s.texts = map[string]struct{}{}
		}
		s.texts[text] = struct{}{}
		s.replacer = nil
	}
}

// Texts returns what is marked, sorted.
func (s *Set) Texts() []string {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.texts))
}

// Mask returns text with each secret in it replaced.
func (s *Set) Mask(text string) string {
	if replacer := s.current(); replacer != nil {
		return replacer.Replace(text)
	}
	return text
}

// Holds reports whether text has a secret in it, or something that a template made of one.
func (s *Set) Holds(text string) bool { return s.Mask(text) != text }

// HeldIn is [Set.Holds] for each text in v, keys too.
func (s *Set) HeldIn(v any) (found bool) {
	if s.current() == nil {
		return false
	}
	MapText(v, func(text string) string {
		found = found || s.Holds(text)
		return text
	})
	return found
}

// MaskValue returns v with each secret in it replaced, in keys too. v is not changed.
func (s *Set) MaskValue(v any) any {
	if replacer := s.current(); replacer != nil {
		return MapText(v, func(text string) string { return maskReplaced(replacer.Replace(text)) })
	}
	return v
}

func (s *Set) current() *strings.Replacer {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.replacer == nil && len(s.texts) > 0 {
		var forms, pairs []string
		for text := range s.texts {
			forms = append(append(forms, wholeSpellings(text)...), longLines(text)...)
		}
		// Longest first, or a secret that starts with another would be half shown.
		slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
		for _, form := range forms {
			pairs = append(pairs, form, Masked)
		}
		s.replacer = strings.NewReplacer(pairs...)
	}
	return s.replacer
}

// wholeSpellings returns the forms that a secret commonly takes: plain, quoted and encoded.
func wholeSpellings(text string) []string {
	unquoted := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	return []string{
		strings.TrimSpace(text),
		unquoted(strconv.Quote(text)),
		unquoted(value.Repr(text)),
		base64.StdEncoding.EncodeToString([]byte(text)),
	}
}

// longLines returns the lines that are masked one by one, as they stand in a diff.
func longLines(text string) (lines []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); len(line) >= shortestLine {
			lines = append(lines, line)
		}
	}
	return lines
}

// maskReplaced masks the lines of a unified diff that give way to a masked one.
// They hold what the secret was before, which no mark covers.
func maskReplaced(text string) string {
	if !strings.Contains(text, Masked) || !strings.HasPrefix(text, "--- ") && !strings.HasPrefix(text, "@@ ") {
		return text
	}
	lines := strings.SplitAfter(text, "\n")
	secretFollows := false
	for i, line := range slices.Backward(lines) {
		switch {
		case strings.HasPrefix(line, "+"):
			secretFollows = secretFollows || strings.Contains(line, Masked)
		case strings.HasPrefix(line, "-") && secretFollows:
			lines[i] = "-" + Masked + "\n"
		case !strings.HasPrefix(line, `\`): // "\ No newline at end of file"
			secretFollows = false
		}
	}
	return strings.Join(lines, "")
}

// MapText returns a copy of v with change applied to each text in it, in keys too.
func MapText(v any, change func(string) string) any { return mapText(change, v, 0) }

func mapText(change func(string) string, v any, depth int) any {
	if depth > value.MaxDepth {
		return Masked
	}
	if items, ok := value.Items(v); ok {
		list := value.NewList()
		for _, item := range items {
			list.Append(mapText(change, item, depth+1))
		}
		return list
	}
	switch v := v.(type) {
	case string:
		return change(v)
	case value.Bytes:
		return value.Bytes(change(string(v)))
	case *value.Dict:
		dict := value.NewDict()
		for key, item := range v.All() {
			masked := mapText(change, key, depth+1)
			// Keys that differ only in a secret must stay apart.
			for text, isText := masked.(string); isText && dict.Has(masked); masked = text {
				text += "*"
			}
			dict.Set(masked, mapText(change, item, depth+1))
		}
		return dict
	}
	return v
}
