// Package target is the one grammar that picks nodes, on the command line and in
// plans, top files and access rules.
package target

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
)

// Node is what an expression is matched against.
type Node struct {
	ID string
	// SelfNamed keeps the ID from matching a bare word, or in another case, where a match would give the node something.
	SelfNamed bool
	// Grains holds the node's roles too, as the grain "roles".
	Grains *value.Dict
	// Pillar is called only when the answer depends on it. It may be nil.
	Pillar func() *value.Dict
	// Deadline, if set, is when matching gives up.
	Deadline time.Time
	// Slot is the node's place in an [Index]: a small number that it keeps.
	Slot int
}

// trial is one node being matched.
type trial struct {
	Node
	// undecided is why a term could not answer. Its "no" must not count, or `not` would make it a yes.
	undecided error
	sweep     *Sweep // nil where there is no index
}

// goesOn reports whether there is still a point in asking a term, and time for it.
func (t *trial) goesOn() bool {
	if t.undecided == nil && !t.Deadline.IsZero() && time.Now().After(t.Deadline) {
		t.undecided = errors.New("it takes too long; use roles, IDs or a simpler pattern")
	}
	return t.undecided == nil
}

type predicate func(*trial) bool

// Expr is a parsed expression. Many goroutines may use one.
type Expr struct {
	text       string
	match      predicate
	words      []string
	grainKeys  []string
	usesPillar bool
	listed     []string
	// These are under `not`, where a term that matches nothing widens the target.
	excludedWords, excludedIDs []string
	excludesByFacts            bool
	indexedTerms               int
}

// Match reports whether the expression picks n. It fails where a term cannot tell.
func (e *Expr) Match(n Node) (bool, error) { return e.try(&trial{Node: n}) }

func (e *Expr) try(t *trial) (bool, error) {
	matched := t.goesOn() && e.match(t)
	if t.undecided != nil {
		return false, fmt.Errorf("cannot tell whether the target matches %s: %w", t.ID, t.undecided)
	}
	return matched, nil
}

// String returns the expression as it was written.
func (e *Expr) String() string { return e.text }

// Words returns the bare words, each of which is meant as a role or an ID.
func (e *Expr) Words() []string { return sortedSet(e.words) }

// Listed returns the IDs that the expression's own L@ terms ask for.
func (e *Expr) Listed() []string { return sortedSet(e.listed) }

// Excluded returns the bare words and the listed IDs that are under `not`.
func (e *Expr) Excluded() (words, ids []string) {
	return sortedSet(e.excludedWords), sortedSet(e.excludedIDs)
}

// ExcludesByFacts reports whether a term under `not` depends on the grains that a node reports.
func (e *Expr) ExcludesByFacts() bool { return e.excludesByFacts }

// IsAssigned reports whether a grain is one that the master sets.
func IsAssigned(grain string) bool { return grain == "id" || grain == "roles" || grain == "cluster" }

// GrainKeys returns the top-level grains that the expression reads, sorted. "*" stands for any.
// Bare words are left out, though they read "roles".
func (e *Expr) GrainKeys() []string { return sortedSet(e.grainKeys) }

// UsesPillar reports whether the expression may ask for a node's pillar.
func (e *Expr) UsesPillar() bool { return e.usesPillar }

// CheckWords refuses a bare word that is neither in known, the roles and IDs, nor in
// [AlwaysRoles]. Otherwise `pool and not mastr` would reach the masters.
func (e *Expr) CheckWords(known []string) error { return CheckWords(e.words, known) }

// CheckWords is [Expr.CheckWords] for some of an expression's words.
func CheckWords(words, known []string) error {
	for _, word := range words {
		if slices.Contains(AlwaysRoles(), word) || slices.Contains(known, word) {
			continue
		}
		hint := suggest.Hint(word, slices.Concat(AlwaysRoles(), known))
		if hint == "" {
			hint = fmt.Sprintf("; for a name that may match nothing, write G@roles:%s or G@id:%[1]s", word)
		}
		return fmt.Errorf("%q is neither a role nor a node's ID%s", word, hint)
	}
	return nil
}

func sortedSet(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }
