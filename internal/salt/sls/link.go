package sls

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"orch/internal/salt/glob"
)

// NoTargetError is in the error of a requisite or an extend that names a state that the program lacks.
type NoTargetError struct {
	Module string // also "sls", or "id" for any module
	Name   string
}

func (e NoTargetError) Error() string {
	if e.Module == "id" {
		return fmt.Sprintf("no state matches %q", e.Name)
	}
	return fmt.Sprintf("no state matches %q", e.Module+": "+e.Name)
}

// group is the chunks that a selector matches. Every reference with that selector
// shares it, so many states that require many others cost their sum and not their product.
type group struct{ members []int }

// index finds groups.
type index struct {
	groups map[selector]*group
	// sorted holds the selectors that are no pattern.
	sorted   func() []selector
	patterns map[selector]*group
}

// withoutIncludes selects as "sls" does, but only the file's own states. No module has a dot in its name.
const withoutIncludes = "sls.own"

// includedBy reports whether the SLS called name brought u in, directly or not.
func (u *unit) includedBy(name string) bool {
	return u.includer != nil && (dotted(u.includer.name) == dotted(name) || u.includer.includedBy(name))
}

func compareSelectors(a, b selector) int {
	return cmp.Or(strings.Compare(a.module, b.module), strings.Compare(a.name, b.name))
}

func newIndex(chunks []*Chunk) *index {
	x := &index{groups: map[selector]*group{}, patterns: map[selector]*group{}}
	x.sorted = sync.OnceValue(func() []selector { return slices.SortedFunc(maps.Keys(x.groups), compareSelectors) })
	if !slices.ContainsFunc(chunks, (*Chunk).hasReferences) {
		return x
	}
	for i, chunk := range chunks {
		for _, module := range []string{chunk.Module, "id"} {
			x.add(selector{module, chunk.ID}, i)
			x.add(selector{module, chunk.Name}, i)
		}
		x.add(selector{withoutIncludes, dotted(chunk.SLS)}, i)
		for u := chunk.state.unit; u != nil; u = u.includer {
			x.add(selector{"sls", dotted(u.name)}, i)
		}
	}
	return x
}

func (c *Chunk) hasReferences() bool {
	return slices.ContainsFunc(c.arguments, func(a argument) bool { return len(a.references) > 0 })
}

func (x *index) add(key selector, chunk int) {
	if g := x.groups[key]; g == nil {
		x.groups[key] = &group{[]int{chunk}}
	} else if g.members[len(g.members)-1] != chunk {
		g.members = append(g.members, chunk)
	}
}

// find returns nil when nothing matches. A pattern of SLS names may match nothing.
func (x *index) find(r reference) *group {
	key := selector{r.module, r.name}
	if r.module == "sls" {
		key.name = dotted(r.name)
	}
	if !glob.IsPattern(key.name) || r.inverted {
		return x.groups[key]
	}
	g, known := x.patterns[key]
	if known {
		return g
	}
	prefix := key.name[:strings.IndexAny(key.name+"*", "*?[")]
	sorted := x.sorted()
	from, _ := slices.BinarySearchFunc(sorted, selector{key.module, prefix}, compareSelectors)
	var members []int
	for _, candidate := range sorted[from:] {
		if candidate.module != key.module || !strings.HasPrefix(candidate.name, prefix) {
			break
		} else if candidate == key || glob.Match(key.name, candidate.name) {
			members = append(members, x.groups[candidate].members...)
		}
	}
	if slices.Sort(members); members != nil || r.module == "sls" {
		g = &group{slices.Compact(members)}
	}
	x.patterns[key] = g
	return g
}

// link resolves the chunks' requisites, and returns the chunks in the order to run, if there is one.
func (c *compiler) link(chunks []*Chunk) []*Chunk {
	x := newIndex(chunks)
	needs := make([][]need, len(chunks))
	for i, chunk := range chunks {
		for _, a := range chunk.arguments {
			if isDirect(a.key) {
				needs[i] = append(needs[i], c.resolve(x, chunk, a)...)
			}
		}
	}
	order, err := schedule(chunks, needs)
	if err != nil {
		c.errs = append(c.errs, err)
		return chunks
	}
	sorted := make([]*Chunk, len(chunks))
	moved := make([]int, len(chunks))
	for to, from := range order {
		sorted[to], moved[from] = chunks[from], to
	}
	for _, groups := range []map[selector]*group{x.groups, x.patterns} {
		for _, g := range groups {
			g.renumber(moved)
		}
	}
	c.invertListens(x, sorted)
	return sorted
}

// renumber works in place, so it reaches the Targets of every requisite that has the group.
func (g *group) renumber(moved []int) {
	if g == nil {
		return
	}
	for i, member := range g.members {
		g.members[i] = moved[member]
	}
	slices.Sort(g.members)
}

// resolve adds the requisites of one argument to chunk, and returns those that order it.
func (c *compiler) resolve(x *index, chunk *Chunk, a argument) []need {
	var needs []need
	for _, r := range a.references {
		if m, _ := sole(r.written); m.key != nil && m.value == nil {
			c.warn(r.at, "this entry of %s names no state, and is ignored", a.key)
			continue
		}
		requisite := Requisite{Kind: a.key, Inverted: r.inverted}
		g := x.find(r)
		if r.module == "sls" && chunk.state.unit.includedBy(r.name) {
			// With its includes, that SLS would hold this very state.
			g = cmp.Or(x.groups[selector{withoutIncludes, dotted(r.name)}], g)
		}
		if g == nil && a.key == "listen" {
			requisite.Err = c.unmatched(a.key, r)
		} else if g == nil {
			c.errs = append(c.errs, c.unmatched(a.key, r))
		} else if len(g.members) == 0 {
			continue
		} else if requisite.Targets = g.members; a.key != "listen" {
			needs = append(needs, need{a.key, g, r.at})
		}
		chunk.Requisites = append(chunk.Requisites, requisite)
	}
	return needs
}

func (c *compiler) invertListens(x *index, chunks []*Chunk) {
	for i, chunk := range chunks {
		at := indexOf(chunk.arguments, "listen_in")
		if at < 0 {
			continue
		}
		for _, r := range chunk.arguments[at].references {
			g := x.find(r)
			if g == nil {
				chunk.Requisites = append(chunk.Requisites, Requisite{Kind: "listen", Err: c.unmatched("listen_in", r)})
				continue
			}
			for _, target := range g.members {
				listener := chunks[target]
				listener.Requisites = append(listener.Requisites, Requisite{Kind: "listen", Targets: []int{i}, Inverted: true})
			}
		}
	}
}

func (c *compiler) unmatched(key string, r reference) error {
	if r.inverted {
		return r.at.errorf("%s_in: the state %q is excluded, so nothing can wait for it", key, r.name)
	}
	return r.at.errorf("%s: %w%s", key, NoTargetError{r.module, r.name}, c.hint(func() string { return c.remedyFor(r) }))
}

// remedyFor ends the message about a reference that matches nothing.
func (c *compiler) remedyFor(r reference) string {
	var candidates []string
	if r.module == "sls" {
		for _, u := range c.units {
			if candidates = append(candidates, u.name); dotted(u.name) == dotted(r.name) {
				return "; that SLS has no states here"
			}
		}
		return remedy(r.name, candidates)
	}
	for _, s := range c.states {
		for _, d := range s.declarations {
			same := s.id == r.name || d.name() == r.name
			switch mine := r.module == d.module || r.module == "id"; {
			case mine && same:
				return "; it is excluded"
			case mine:
				candidates = append(candidates, s.id, d.name())
			case same && s.declared(r.module) == nil:
				return fmt.Sprintf(`; did you mean "%s: %s"?`, d.module, r.name)
			}
		}
	}
	return remedy(r.name, candidates)
}
