package sls

import (
	"cmp"
	"container/heap"
	"fmt"
	"slices"
	"strings"
)

// need is a requisite that orders a chunk.
type need struct {
	kind  string
	group *group
	at    location
}

// vertex is a chunk, the look ahead at a chunk that is a prereq's target, or the end of a group.
type vertex struct {
	chunk   int // -1 for a group
	waits   []edge
	pending int // how many of waits are not done
	next    []*vertex
	// pulls are the chunks that wait for this one. The earliest can pull it forward.
	pulls   []pull
	urgency float64
}

type edge struct {
	from *vertex
	at   location // of the requisite; nowhere from a group to its members
}

type pull struct{ chunk, precedence int }

func (v *vertex) waitFor(from *vertex, at location) {
	v.waits = append(v.waits, edge{from, at})
	v.pending++
	from.next = append(from.next, v)
}

type graph struct {
	chunks []*Chunk
	// vertices starts with the chunks' own.
	vertices []*vertex
	ends     map[*group]*vertex
	looks    map[int]*vertex
}

func (g *graph) add(chunk int) *vertex {
	v := &vertex{chunk: chunk}
	g.vertices = append(g.vertices, v)
	return v
}

// schedule returns the indexes of chunks in the order to run. Of the chunks that
// wait for nothing more, Salt takes the one whose order, or whose dependent's, is lowest.
func schedule(chunks []*Chunk, needs [][]need) ([]int, error) {
	g := newGraph(chunks, needs)
	ready := &queue{chunks: chunks}
	for _, v := range g.vertices {
		if v.urgency = g.urgency(v); v.pending == 0 {
			heap.Push(ready, v)
		}
	}
	order := make([]int, 0, len(chunks))
	var looked []*Chunk
	for ready.Len() > 0 {
		v := heap.Pop(ready).(*vertex)
		switch {
		case v.chunk < 0:
		case g.looks[v.chunk] == v:
			looked = append(looked, chunks[v.chunk])
		default:
			order = append(order, v.chunk)
			chunks[v.chunk].looksBefore, looked = looked, nil
		}
		for _, next := range v.next {
			if next.pending--; next.pending == 0 {
				heap.Push(ready, next)
			}
		}
	}
	if len(order) < len(chunks) {
		return nil, g.cycle()
	}
	return order, nil
}

func newGraph(chunks []*Chunk, needs [][]need) *graph {
	g := &graph{chunks: chunks, ends: map[*group]*vertex{}, looks: map[int]*vertex{}}
	for i := range chunks {
		g.add(i)
	}
	for i := range chunks {
		for _, n := range needs[i] {
			if n.kind != "prereq" {
				end := g.end(n.group)
				g.vertices[i].waitFor(end, n.at)
				g.pull(end, pull{i, precedence(n.kind)})
				continue
			}
			for _, target := range n.group.members {
				look := g.look(target, needs[target])
				g.vertices[i].waitFor(look, n.at)
				g.pull(look, pull{i, precedence("prereq")})
				g.vertices[target].waitFor(g.vertices[i], n.at)
				g.pull(g.vertices[i], pull{target, precedence("require")})
			}
		}
	}
	for _, v := range g.vertices {
		if v.chunk < 0 {
			for _, member := range v.waits {
				member.from.pulls = append(member.from.pulls, v.pulls...)
			}
		}
	}
	return g
}

// end returns the vertex that is done when a group's members are.
func (g *graph) end(of *group) *vertex {
	if g.ends[of] == nil {
		g.ends[of] = g.add(-1)
		for _, member := range of.members {
			g.ends[of].waitFor(g.vertices[member], location{})
		}
	}
	return g.ends[of]
}

// look returns the vertex at which it can be told whether a chunk is about to change.
func (g *graph) look(chunk int, needs []need) *vertex {
	if g.looks[chunk] == nil {
		g.looks[chunk] = g.add(chunk)
		for _, n := range needs {
			if n.kind != "prereq" {
				g.looks[chunk].waitFor(g.end(n.group), n.at)
			}
		}
	}
	return g.looks[chunk]
}

// pull keeps the earliest dependent of each precedence.
func (g *graph) pull(v *vertex, p pull) {
	i := slices.IndexFunc(v.pulls, func(have pull) bool { return have.precedence == p.precedence })
	if i < 0 {
		v.pulls = append(v.pulls, p)
	} else if g.chunks[p.chunk].order < g.chunks[v.pulls[i].chunk].order {
		v.pulls[i] = p
	}
}

// urgency is the lowest order among a chunk and its dependents. As in Salt, a
// dependent does not count after one whose requisite has a higher precedence.
func (g *graph) urgency(v *vertex) float64 {
	if v.chunk < 0 {
		return -1
	}
	slices.SortStableFunc(v.pulls, func(a, b pull) int { return cmp.Compare(a.chunk, b.chunk) })
	urgency, highest := g.chunks[v.chunk].order, 0
	for _, p := range v.pulls {
		if p.precedence >= highest {
			urgency, highest = min(urgency, g.chunks[p.chunk].order), p.precedence
		}
	}
	return urgency
}

// cycle describes one of the cycles among the vertices that are not done.
func (g *graph) cycle() error {
	v := g.vertices[slices.IndexFunc(g.vertices, func(v *vertex) bool { return v.pending > 0 })]
	var path []edge // from is here the vertex that waits
	seen := map[*vertex]int{}
	for seen[v] == 0 {
		wait := v.waits[slices.IndexFunc(v.waits, func(e edge) bool { return e.from.pending > 0 })]
		path = append(path, edge{v, wait.at})
		seen[v], v = len(path), wait.from
	}
	path = slices.DeleteFunc(path[seen[v]-1:], func(e edge) bool { return e.from.chunk < 0 })
	var names []string
	var steps strings.Builder
	for _, step := range path {
		chunk, at := g.chunks[step.from.chunk], step.at.position()
		names = append(names, fmt.Sprintf("%s (%s)", chunk.ID, chunk.Module))
		if len(names) > 1 {
			fmt.Fprintf(&steps, "\n  %s: %s", at, strings.TrimSpace(at.Text))
		}
	}
	names = append(names, names[0])
	first := path[0].at.errorf("these states wait for each other, in a cycle: %s", strings.Join(names, " -> "))
	return fmt.Errorf("%w%s", first, steps.String())
}

// queue is a heap of the vertices that wait for nothing.
type queue struct {
	chunks   []*Chunk
	vertices []*vertex
}

func (q *queue) Len() int      { return len(q.vertices) }
func (q *queue) Swap(i, j int) { q.vertices[i], q.vertices[j] = q.vertices[j], q.vertices[i] }
func (q *queue) Push(v any)    { q.vertices = append(q.vertices, v.(*vertex)) }

func (q *queue) Pop() any {
	last := q.vertices[len(q.vertices)-1]
	q.vertices = q.vertices[:len(q.vertices)-1]
	return last
}

func (q *queue) Less(i, j int) bool {
	v, w := q.vertices[i], q.vertices[j]
	if v.urgency != w.urgency || v.chunk < 0 || w.chunk < 0 {
		return v.urgency < w.urgency
	}
	a, b := q.chunks[v.chunk], q.chunks[w.chunk]
	if a.order != b.order {
		return a.order < b.order
	}
	return cmp.Or(strings.Compare(a.Module+a.Name+a.Function, b.Module+b.Name+b.Function), v.chunk-w.chunk) < 0
}
