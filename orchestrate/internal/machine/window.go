package machine

import (
	"fmt"
	"slices"
	"strings"

	"orch/internal/plan"
	"orch/orchestrate/internal/scope"
	"orch/proto"
)

// window takes the nodes of a step through some work, a few at a time.
type window struct {
	step   *step
	stages []scope.Stage
	// work starts on nodes, and calls release for each when it is done with it.
	work func(w *window, nodes []string)
	// budget is how many nodes may fail before no other starts.
	budget int
	// excused, if set, names failures that do not count.
	excused func(*seat) bool
	// then, if set, follows in place of the step's end once every node has had its turn.
	then func()
	// hours, if set, is when a node may start.
	hours *plan.Hours

	opening  *open // the question whether it may now, until that is so
	opened   bool
	soaking  map[string]*soak // canaries that take no place, though their turns are not over
	busy     int
	failures int
	broken   bool
	filling  bool // a call of fill is queued
}

func oneStage(nodes []string, size int) []scope.Stage {
	return []scope.Stage{{Nodes: nodes, Window: size}}
}

// fill starts as many nodes as may start, and ends the window when none is left.
func (w *window) fill() {
	s := w.step
	w.filling = false
	if w.opening != nil && w.broken {
		w.opening.close()
		w.opening, s.comment = nil, ""
	}
	for len(w.stages) > 0 {
		stage := &w.stages[0]
		var nodes []string
		for len(stage.Nodes) > 0 {
			place := s.seats[stage.Nodes[0]]
			if !place.finished() {
				if w.broken || s.halted() || w.busy+len(nodes) >= stage.Window || !w.mayStart() {
					break
				}
				place.status, nodes = running, append(nodes, place.node)
			}
			stage.Nodes = stage.Nodes[1:]
		}
		w.opened = false
		if w.busy += len(nodes); len(nodes) > 0 {
			w.work(w, nodes)
			return
		}
		if w.busy > 0 || w.isAsking() {
			return
		}
		moreCanaries := len(w.stages) > 1 && w.stages[1].Canary
		if len(stage.Nodes) > 0 || len(w.soaking) > 0 && !moreCanaries {
			break
		}
		w.stages = w.stages[1:]
	}
	switch {
	case len(w.soaking) > 0:
		w.startSoaks()
	case w.opening != nil:
	case w.broken:
		s.finish(failed, s.failures())
	case len(w.stages) > 0:
		s.halt()
	case w.then != nil:
		w.then()
	default:
		s.finish(ok, s.failures())
	}
}

// release records how a node came out, and frees its place in the window.
func (w *window) release(node string, status proto.NodeStatus, comment string) {
	s := w.step
	place := s.seats[node]
	s.settle(place, status, comment)
	w.busy--
	if !place.finished() && (w.excused == nil || !w.excused(place)) {
		w.failures++
		w.broken = w.broken || w.failures > w.budget || w.stages[0].Canary
	}
	if w.broken {
		w.stop()
	}
	w.refill()
}

// stop lets no other node start.
func (w *window) stop() {
	w.broken = true
	// Steps that run beside this one must not go on while its last nodes finish.
	if s := w.step; !s.frame.failed && s.tries >= s.Retry.Attempts {
		s.frame.fail()
	}
}

func (w *window) refill() {
	if !w.filling {
		w.filling = true
		w.step.machine.later(w.fill)
	}
}

func (s *step) settle(place *seat, status proto.NodeStatus, comment string) {
	place.status, place.comment = status, s.machine.mask(comment)
	if place.finished() {
		place.step = ""
	}
	if s.frame.node != place.node {
		s.machine.say(s, place.node, !place.finished(), "%s", place.describe(s.machine.test() || s.onlyTests()))
	}
}

// failures names the nodes that went wrong, grouped by how, or returns "".
func (s *step) failures() string {
	var parts []string
	var only *seat
	count := 0
	for _, status := range []proto.NodeStatus{failed, unreachable, timeout, interrupted, held} {
		var nodes []string
		for _, place := range s.order {
			if place.status == status {
				nodes, only = append(nodes, place.node), place
			}
		}
		if count += len(nodes); len(nodes) > 0 {
			parts = append(parts, fmt.Sprintf("%s: %s", status.Word(), names(nodes)))
		}
	}
	if count == 1 {
		return only.node + ": " + only.describe(false)
	}
	return strings.Join(parts, "; ")
}

// arrange puts the seats in the order of the stages, and after them those that are in none.
func (s *step) arrange(stages []scope.Stage) {
	var nodes []string
	for _, stage := range stages {
		nodes = append(nodes, stage.Nodes...)
	}
	for _, place := range s.order {
		nodes = append(nodes, place.node)
	}
	s.seat(slices.Clip(nodes))
}
