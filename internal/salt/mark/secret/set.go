package secret

import (
	"encoding/base64"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"orch/internal/salt/value"
)

const (
	// A line of a longer secret is masked by itself from this length on. Shorter
	// ones, such as a lone brace, would blot out text that tells nothing.
	shortestLine = 6
	// From this length on, such a line makes a secret of whatever holds it. "[client]" does not.
	tellingLine = 20
	// Up to this length a secret may stand in a text by chance, as "admin" does in "administrator".
	longestWord = 8
	// Forms are looked up by this many of their first bytes.
	headSize = 4
)

// Set holds the texts that are marked secret. The zero value is ready to use,
// and a nil *Set masks nothing. Adding one costs the same however many there are.
type Set struct {
	mu      sync.RWMutex
	used    atomic.Bool
	texts   map[string]struct{}
	forms   map[string]form
	lengths map[string][]int // of the forms with one head, longest first
	short   []int            // the lengths of forms that have no whole head, longest first
	starts  [256]bool        // the first bytes of forms
	public  map[string]bool  // texts that spell a secret by chance, trimmed
}

// form is one way in which a secret can stand in a text.
type form struct {
	mark  string // the secret, or the line of one, that it spells
	whole bool
}

type match struct {
	form
	start, end int
}

// Any reports whether anything is marked.
func (s *Set) Any() bool { return s != nil && s.used.Load() }

// Add marks texts as secret.
func (s *Set) Add(texts ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, text := range texts {
		if _, known := s.texts[text]; known || strings.TrimSpace(text) == "" {
			continue
		}
		if s.texts == nil {
			s.texts, s.forms, s.lengths = map[string]struct{}{}, map[string]form{}, map[string][]int{}
			s.public = map[string]bool{}
			s.used.Store(true)
		}
		s.texts[text] = struct{}{}
		for _, spelling := range wholeSpellings(text) {
			s.addForm(spelling, form{mark: text, whole: true})
		}
		for line := range strings.Lines(text) {
			// Every certificate has the first and last lines of a secret one.
			if line = strings.TrimSpace(line); len(line) >= shortestLine && !strings.HasPrefix(line, "-----") {
				s.addForm(line, form{mark: line})
			}
		}
	}
}

// AddPublic notes that a text was written with no help from a secret, so that a short one which it happens to spell does not count.
// A text that is nothing but a secret stays one.
func (s *Set) AddPublic(text string) {
	text = strings.TrimSpace(text)
	spellsOne := false
	for found := range s.matches(text) {
		if length := found.end - found.start; length > longestWord || length == len(text) {
			return
		}
		spellsOne = true
	}
	if spellsOne {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.public[text] = true
	}
}

// wholeSpellings returns the forms that a secret takes outside templates too: plain, quoted and encoded.
func wholeSpellings(text string) []string {
	unquoted := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	return []string{
		strings.TrimSpace(text),
		unquoted(strconv.Quote(text)),
		unquoted(value.Repr(text)),
		base64.StdEncoding.EncodeToString([]byte(text)),
	}
}

func (s *Set) addForm(spelling string, f form) {
	if s.forms[spelling].whole {
		return
	}
	s.forms[spelling], s.starts[spelling[0]] = f, true
	with := func(lengths []int) []int {
		at, known := slices.BinarySearchFunc(lengths, len(spelling), func(a, b int) int { return b - a })
		if known {
			return lengths
		}
		return slices.Insert(lengths, at, len(spelling))
	}
	if len(spelling) < headSize {
		s.short = with(s.short)
	} else {
		s.lengths[spelling[:headSize]] = with(s.lengths[spelling[:headSize]])
	}
}

// Texts returns what is marked, sorted.
func (s *Set) Texts() []string {
	if s == nil {
		return nil
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Sorted(maps.Keys(s.texts))
}

// matches yields each form in text, by its start and then the longest first. The caller must not add to s meanwhile.
func (s *Set) matches(text string) iter.Seq[match] {
	return func(yield func(match) bool) {
		if !s.Any() {
			return
		}
		s.mu.RLock()
		defer s.mu.RUnlock()
		if s.public[strings.TrimSpace(text)] {
			return
		}
		for start := range len(text) {
			if !s.starts[text[start]] {
				continue
			}
			rest := text[start:]
			for _, lengths := range [...][]int{s.lengths[rest[:min(len(rest), headSize)]], s.short} {
				for _, length := range lengths {
					if length > len(rest) {
						continue
					}
					if f, found := s.forms[rest[:length]]; found && !yield(match{f, start, start + length}) {
						return
					}
				}
			}
		}
	}
}
