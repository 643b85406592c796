package engine

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"orch/internal/salt/sls"
)

// graph decides from the results so far what a state's requisites allow. It does no I/O.
type graph struct {
	chunks []*sls.Chunk
	// prereqs holds, for a chunk, those that name it in a prereq. It requires them.
	prereqs map[int][]int
}

func newGraph(chunks []*sls.Chunk) graph {
	g := graph{chunks: chunks, prereqs: map[int][]int{}}
	for index, chunk := range chunks {
		for _, requisite := range chunk.Requisites {
			if requisite.Kind == "prereq" {
				for _, target := range requisite.Targets {
					g.prereqs[target] = append(g.prereqs[target], index)
				}
			}
		}
	}
	return g
}

// before returns the requisites that must be settled before a chunk's turn.
func (g graph) before(index int) []sls.Requisite {
	requisites := slices.DeleteFunc(slices.Clone(g.chunks[index].Requisites), func(r sls.Requisite) bool { return r.Kind == "listen" })
	if first := g.prereqs[index]; first != nil {
		requisites = append(requisites, sls.Requisite{Kind: "require", Targets: first})
	}
	return requisites
}

// group identifies a requisite's targets. Those that name the same SLS or pattern share one, and it is
// looked at once, so that many states which require many others cost their sum and not their product.
type group struct {
	kind  string
	first *int
	count int
}

func groupOf(r sls.Requisite) group {
	if len(r.Targets) == 0 {
		return group{kind: r.Kind}
	}
	return group{r.Kind, &r.Targets[0], len(r.Targets)}
}

// verdict is what a state's requisites say.
type verdict struct {
	// stop is the state's result when it must not run.
	stop *result
	// notified is set when something that it watches has changed.
	notified bool
}

// tally sums up the targets of one kind of requisite.
type tally struct {
	count  int
	failed []string
	// Each is set when at least one target is so. A failed one counts for none of the first three.
	ranWell, changed, pending, succeeded, ranBadly bool
}

func (t *tally) add(chunk *sls.Chunk, r result) {
	t.count++
	t.ranBadly = t.ranBadly || r.status != succeeded && !r.notRun
	if r.status == failed {
		t.failed = append(t.failed, chunk.SLS+"."+chunk.ID)
		return
	}
	t.ranWell = t.ranWell || !r.notRun
	t.changed = t.changed || r.changed()
	t.pending = t.pending || r.status == pending
	t.succeeded = t.succeeded || r.status == succeeded
}

func (t tally) plus(other tally) tally {
	return tally{
		count: t.count + other.count, failed: slices.Concat(t.failed, other.failed),
		ranWell: t.ranWell || other.ranWell, changed: t.changed || other.changed, pending: t.pending || other.pending,
		succeeded: t.succeeded || other.succeeded, ranBadly: t.ranBadly || other.ranBadly,
	}
}

// judge weighs a chunk's requisites. sum gives the tally of those of a requisite's
// targets that have a result, which for a prereq is a prediction.
func (g graph) judge(index int, sum func(sls.Requisite) tally) verdict {
	tallies := map[string]tally{}
	for _, requisite := range g.before(index) {
		if t := sum(requisite); t.count > 0 {
			tallies[requisite.Kind] = tallies[requisite.Kind].plus(t)
		}
	}
	var blockers []string
	var notified, wantsChanges, hasChanges, lacksFailure, lacksPending bool
	for kind, t := range tallies {
		family, anyWillDo := strings.CutSuffix(kind, "_any")
		excused := anyWillDo && t.ranWell
		switch family {
		case "watch":
			notified = notified || t.changed
		case "onchanges":
			wantsChanges, hasChanges, excused = true, hasChanges || t.changed, anyWillDo && t.changed
		case "onfail":
			lacksFailure, excused = lacksFailure || t.succeeded && !t.ranBadly, true
		case "onfail_all":
			lacksFailure, excused = lacksFailure || t.succeeded, true
		case "prereq":
			lacksPending = !t.pending
		}
		if !excused {
			blockers = append(blockers, t.failed...)
		}
	}
	switch {
	case len(blockers) > 0:
		slices.Sort(blockers)
		return verdict{stop: notRun(failed, "One or more requisite failed: "+strings.Join(slices.Compact(blockers), ", "))}
	case lacksPending:
		return verdict{stop: notRun(succeeded, "Not run: no prereq is about to change")}
	case lacksFailure && (!hasChanges || !notified):
		return verdict{stop: notRun(succeeded, "Not run: no onfail requisite failed")}
	case wantsChanges && !hasChanges:
		return verdict{stop: notRun(succeeded, "Not run: no onchanges requisite changed")}
	}
	return verdict{notified: notified}
}

// listeners returns those of the chosen chunks that listen to a changed one. Each takes
// the place of the first state that declared such a listen or listen_in.
func (g graph) listeners(chosen []int, changed func(int) bool) []int {
	places, anyChanged := map[int]int{}, map[group]bool{}
	for _, index := range chosen {
		for _, requisite := range g.chunks[index].Requisites {
			if requisite.Kind != "listen" {
				continue
			}
			targets := groupOf(requisite)
			if _, known := anyChanged[targets]; !known {
				anyChanged[targets] = slices.ContainsFunc(requisite.Targets, changed)
			}
			if !anyChanged[targets] {
				continue
			}
			place := index
			if requisite.Inverted {
				place = requisite.Targets[0]
			}
			if earlier, found := places[index]; !found || place < earlier {
				places[index] = place
			}
		}
	}
	return slices.SortedFunc(maps.Keys(places), func(a, b int) int { return cmp.Or(places[a]-places[b], a-b) })
}

// needed returns, in order, the chunks with an ID and all that must run before them.
func (g graph) needed(id string) []int {
	runs, seen, entered := map[int]bool{}, map[int]bool{}, map[group]bool{}
	var visit func(index int, onlyPredicted bool)
	visit = func(index int, onlyPredicted bool) {
		if runs[index] || onlyPredicted && seen[index] {
			return
		}
		seen[index] = true
		if !onlyPredicted {
			runs[index] = true
		}
		for _, requisite := range g.before(index) {
			if entered[groupOf(requisite)] {
				continue
			}
			entered[groupOf(requisite)] = true
			for _, target := range requisite.Targets {
				visit(target, requisite.Kind == "prereq")
			}
		}
	}
	for index, chunk := range g.chunks {
		if chunk.ID == id {
			visit(index, false)
		}
	}
	return slices.Sorted(maps.Keys(runs))
}
