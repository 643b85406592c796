package secret

import (
	"strings"

	"orch/internal/salt/mark/standin"
)

// What was made of a secret is marked from this length on. A shorter mark would be found in any text.
const shortestMade = 4

// Hide returns text with a stand-in for each secret.
func (s *Set) Hide(text string) string { return s.replace(text, standin.Word) }

// Follow marks what some work has made of the secrets in the texts that it was given. rehearse does the same
// work on those texts after [Set.Hide]: what comes out the same either way owes nothing to a secret.
// It reports whether some of what was made is too short to be marked.
func (s *Set) Follow(given, made []string, rehearse func() []string) (crumbled bool) {
	if len(made) == 0 || !s.loses(given, made) {
		return false
	}
	for _, piece := range differences(made, rehearse()) {
		if !s.AddMade(piece) && strings.TrimSpace(piece) != "" {
			crumbled = true
		}
	}
	return crumbled
}

// loses reports whether a secret stands in given more often than in made, as when one of its two copies was escaped.
func (s *Set) loses(given, made []string) bool {
	missing := map[string]int{}
	for _, mark := range s.marksIn(given) {
		missing[mark]++
	}
	for _, mark := range s.marksIn(made) {
		if missing[mark]--; missing[mark] <= 0 {
			delete(missing, mark)
		}
	}
	return len(missing) > 0
}

// AddMade marks a text that was made of a secret, and reports whether it is long enough for that.
func (s *Set) AddMade(text string) bool {
	if len(strings.TrimSpace(text)) < shortestMade {
		return false
	}
	s.Add(text)
	return true
}

// differences returns the parts of made that its rehearsal lacks.
func differences(made, rehearsed []string) (pieces []string) {
	public := map[string]bool{}
	for _, text := range rehearsed {
		for line := range strings.Lines(text) {
			public[strings.TrimSpace(line)] = true
		}
	}
	for i, text := range made {
		if len(made) == len(rehearsed) {
			if gaps, aligned := standin.Gaps(text, rehearsed[i]); aligned {
				pieces = append(pieces, gaps...)
				continue
			}
		}
		for line := range strings.Lines(text) {
			if line = strings.TrimSpace(line); !public[line] {
				pieces = append(pieces, line)
			}
		}
	}
	return pieces
}
