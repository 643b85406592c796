// Package reported follows what nodes report (grains, the mine, returns and events) through
// templates, so that it stays a value and never becomes another's YAML, include or argument.
//
// Each text that holds some has a shadow: the same text with a stand-in for each part that a node
// chose. A shadow is all the author's own, so it has the shape that the text was meant to have.
package reported

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"unicode/utf8"

	"orch/internal/salt/mark/secret"
	"orch/internal/salt/mark/standin"
	"orch/internal/salt/value"
)

// Commented stands in for a text that YAML would cut short, as a comment, unless it is in quotes.
const Commented = "__91__"

// Set knows texts by where they came from, so an author's word is never taken for a node's equal one.
// The zero value is ready to use, and a nil *Set follows nothing.
type Set struct {
	mu      sync.RWMutex
	shadows map[value.TextID]string
	used    atomic.Bool
}

// Any reports whether there is anything to follow.
func (s *Set) Any() bool { return s != nil && s.used.Load() }

// Mark returns a copy of v in which each text, keys too, is known as a node's.
func (s *Set) Mark(v any) any {
	return secret.MapText(v, func(text string) string {
		text = strings.Clone(text)
		s.Add(text)
		return text
	})
}

// MarkGrains returns a copy of a node's grains, marked but for those that the master assigns.
func (s *Set) MarkGrains(grains *value.Dict) *value.Dict {
	s.reserve(textsPerGrain * grains.Len())
	marked := value.NewDict()
	for key, v := range grains.All() {
		if key == "id" || key == "roles" || key == "cluster" {
			marked.Set(key, value.DeepCopy(v))
		} else {
			marked.Set(s.Mark(key), s.Mark(v))
		}
	}
	return marked
}

// textsPerGrain is about how many a machine has, with the keys.
const textsPerGrain = 5

// reserve makes room in a new set, since growing it would cost more than filling it.
func (s *Set) reserve(texts int) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shadows == nil {
		s.shadows = make(map[value.TextID]string, texts)
	}
}

// Add notes that a node chose all of text.
func (s *Set) Add(text string) {
	if strings.HasPrefix(text, "#") || strings.Contains(text, " #") || strings.Contains(text, "\t#") {
		s.AddMixed(text, Commented)
	} else {
		s.AddMixed(text, standin.Word)
	}
}

// AddMixed notes that a node chose the parts of text for which shadow has stand-ins.
func (s *Set) AddMixed(text, shadow string) {
	if s == nil || text == "" {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shadows == nil {
		s.shadows = map[value.TextID]string{}
	}
	s.used.Store(true)
	s.shadows[value.IDOf(text)] = shadow
}

// Following returns change, made to note that a node chose what it makes of a node's text.
func (s *Set) Following(change func(string) string) func(string) string {
	return func(text string) string {
		changed := change(text)
		if changed == text {
			return text
		}
		if s.Has(text) {
			s.Add(changed)
		}
		return changed
	}
}

// Shadow returns the shadow of a text, or the text itself and false if a node chose none of it.
func (s *Set) Shadow(text string) (string, bool) {
	if !s.Any() {
		return text, false
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if shadow, found := s.shadows[value.IDOf(text)]; found {
		return shadow, true
	}
	return text, false
}

// Has reports whether v is a text of which a node chose some.
func (s *Set) Has(v any) bool {
	text, _ := v.(string)
	_, found := s.Shadow(text)
	return found
}

// IsAll reports whether v is a text of which a node chose everything but white space.
func (s *Set) IsAll(v any) bool {
	text, _ := v.(string)
	shadow, found := s.Shadow(text)
	return found && strings.TrimSpace(strings.Join(standin.Around(shadow), "")) == ""
}

// CheckPath refuses the path of a file with which a node could pick any, or leave the author's folder.
// One that starts with a dot is read from folder.
func (s *Set) CheckPath(name, folder string) error {
	shadow, found := s.Shadow(name)
	if !found {
		return nil
	}
	adds := func(part string) bool { return strings.Count(name, part) > strings.Count(shadow, part) }
	meant := strings.TrimPrefix(shadow, "salt://")
	if strings.HasPrefix(meant, ".") {
		meant = path.Join(folder, meant)
	}
	own := standin.Around(strings.TrimSuffix(meant, ".sls"))
	isBlank := func(parts ...string) bool { return strings.Trim(strings.Join(parts, ""), "./") == "" }
	if adds("..") || isBlank(own...) || isBlank(own[0]) && adds("/") {
		return fmt.Errorf("what a node reported cannot choose the file %.80q; it may be a word in a path such as 'os/' ~ grains.os ~ '.yaml'", name)
	}
	return nil
}

// Within returns the texts in v of which a node chose some, for [Adopt] in another process.
func (s *Set) Within(v any) []string {
	if !s.Any() {
		return nil
	}
	return within(v, func(text string) bool { return s.Has(text) })
}

func within(v any, isReported func(string) bool) []string {
	texts := slices.DeleteFunc(value.Texts(v), func(text string) bool { return !isReported(text) || !utf8.ValidString(text) })
	slices.Sort(texts)
	return slices.Compact(texts)
}

// Texts holds what nodes have reported by its letters alone, which is all that outlasts storing or sending it.
type Texts map[string]bool

// Add notes texts as a node's.
func (t *Texts) Add(texts ...string) {
	for _, text := range texts {
		if *t == nil {
			*t = Texts{}
		}
		(*t)[text] = true
	}
}

// Within is like [Set.Within].
func (t Texts) Within(v any) []string {
	if len(t) == 0 {
		return nil
	}
	return within(v, func(text string) bool { return t[text] })
}

// Adopt returns v, or a copy in which the texts that equal one of those given are known as a node's.
func Adopt[T any](s *Set, v T, texts []string) T {
	if len(texts) == 0 {
		return v
	}
	var given Texts
	given.Add(texts...)
	adopted, _ := secret.MapText(v, func(text string) string {
		if given[text] {
			text = strings.Clone(text)
			s.Add(text)
		}
		return text
	}).(T)
	return adopted
}
