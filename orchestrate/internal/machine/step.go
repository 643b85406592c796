package machine

import (
	"fmt"
	"slices"

	"orch/internal/plan"
	"orch/orchestrate/internal/scope"
	"orch/proto"
)

// step is one step of a frame, over all its attempts.
type step struct {
	*plan.Step
	machine *Machine
	frame   *frame
	path    string

	// status is running also while a pause holds the step between two nodes.
	status proto.NodeStatus
	// active is set from begin until the step ends or is held.
	active bool
	// rescue is set on an onfail step once it is decided on. Nothing but a further abort stops it.
	rescue bool
	// broke is set if it failed by itself, and cut if an abort found it under way.
	broke, cut bool
	// confirms is set on a step that was holding its node out of service when its plan was taken up again.
	confirms  bool
	changed   bool
	comment   string
	returned  *proto.Value
	tries     int
	startedMs int64
	endedMs   int64

	// matched is frozen once the target is resolved.
	matched *proto.ResolvedTarget
	seats   map[string]*seat
	order   []*seat
	frames  map[string]*frame // sub-plans that have not succeeded
	open    map[string]*open
	asked   int
	// hook is the migration's plan that the step runs now, or ran last.
	hook *scope.Hook
	// window is that of an orch.rolling, once it has begun.
	window *window
}

// seat is a node's place in a step.
type seat struct {
	node     string
	status   proto.NodeStatus
	comment  string
	changes  []string
	step     string // the step of its own plan that it is at
	job      string
	returned *proto.Value
	// bootID is that of the boot which the node was told to end.
	bootID string
	// turn is set in an orch.rolling, from when the node starts until it has succeeded.
	turn       *turn
	rolledBack bool
}

func (s *seat) finished() bool { return s.status == ok || s.status == skipped }

// seat gives s these nodes in this order. Those that it had keep what they have done.
func (s *step) seat(nodes []string) {
	before := s.seats
	s.seats, s.order = make(map[string]*seat, len(nodes)), make([]*seat, 0, len(nodes))
	for _, node := range nodes {
		place := before[node]
		if place == nil {
			place = &seat{node: node}
		}
		if !place.finished() && s.machine.scope.Skips(node) {
			place.status = skipped
		}
		if s.seats[node] == nil {
			s.seats[node], s.order = place, append(s.order, place)
		}
	}
}

// reset makes s ready for another attempt on the nodes that have not finished.
func (s *step) reset() {
	s.status, s.comment, s.endedMs, s.tries = pending, "", 0, 0
	s.rescue, s.broke, s.cut = false, false, false
	s.unseatFailures()
}

func (s *step) unseatFailures() {
	for _, place := range s.order {
		if !place.finished() {
			place.status, place.comment, place.rolledBack = pending, "", false
		}
	}
}

func (s *step) begin() {
	s.status, s.active = running, true
	s.tries++
	if s.startedMs == 0 {
		s.startedMs = s.machine.now
	}
	if owner := s.frame.owner(); owner != nil {
		owner.step = s.ID
	}
	s.machine.later(s.dispatch)
}

func (s *step) dispatch() {
	switch spec := s.Spec.(type) {
	case *plan.State:
		s.withNodes("", func(nodes []string) { s.applyState(spec, nodes) })
	case *plan.Function:
		s.withNodes("", func(nodes []string) { s.callFunction(spec, nodes) })
	case *plan.Release:
		s.withNodes("", s.setRelease)
	case *plan.Rolling:
		s.withNodes(spec.Domain, func(nodes []string) { s.roll(spec, nodes) })
	case *plan.Reboot:
		s.withNodes("", func(nodes []string) { s.reboot(spec, nodes) })
	case *plan.Gate:
		s.gate(spec)
	case *plan.Soak:
		s.soak(spec)
	case *plan.Undo:
		s.undo(spec)
	case *plan.Window:
		s.awaitWindow(spec)
	case *plan.Migrations:
		s.migrate(spec)
	case *plan.Select:
		s.selected()
	case *plan.Approve:
		s.approve(spec)
	case *plan.WaitForEvent:
		s.waitForEvent(spec)
	case *plan.Runner:
		s.callRunner(spec)
	case *plan.Verdict:
		s.verdict(spec)
	case plan.Operation:
		s.operate(spec)
	}
}

// withNodes resolves the step's target, once for the whole run, and goes on if it takes any node.
func (s *step) withNodes(domain string, then func(nodes []string)) {
	switch {
	case s.Target.Expression == "":
		s.matched = &proto.ResolvedTarget{Nodes: []string{s.frame.node}}
	case s.matched == nil:
		s.resolve(domain, func(resolved *proto.ResolvedTarget) {
			switch {
			case resolved.Error != "":
				s.finish(failed, resolved.Error)
			case len(resolved.Nodes) > 0:
				s.matched = resolved
				s.withNodes(domain, then)
			case s.Target.Optional:
				s.seat(nil)
				s.finish(skipped, "no node matches")
			case s.machine.test():
				s.finish(skipped, "no node matches unless an earlier step makes it so")
			default:
				s.finish(failed, fmt.Sprintf("no node matches %s; if that is fine, give the step optional: true", s.Target.Expression))
			}
		})
		return
	}
	nodes := s.machine.scope.Narrow(s.Target, s.matched.Nodes, s.frame.parent == nil)
	if s.seat(nodes); len(nodes) == 0 {
		s.finish(skipped, "no node needs it")
		return
	}
	if s.frame.parent == nil {
		s.machine.say(s, "", false, "started on %s", names(nodes))
	}
	then(nodes)
}

func (s *step) resolve(domain string, then func(*proto.ResolvedTarget)) {
	if fixed := s.machine.scope.Fixed(s.Target.Expression, domain); fixed != nil {
		then(fixed)
		return
	}
	s.ask(&Resolve{Target: s.Target.Expression, Domain: domain}, false, func(entry *proto.RunEntry) { then(entry.GetResolved()) })
}

// finish ends the step, or tries it again if it failed and says retry.
func (s *step) finish(status proto.NodeStatus, comment string) {
	m := s.machine
	comment = m.mask(comment)
	if status != failed || s.tries >= s.Retry.Attempts || s.stopping() {
		s.conclude(status, comment, status == failed)
		return
	}
	m.say(s, "", false, "try %d of %d failed, and the next is in %s: %s", s.tries, s.Retry.Attempts, s.Retry.Interval, comment)
	s.ask(&Sleep{For: s.Retry.Interval}, false, func(entry *proto.RunEntry) {
		if entry == nil {
			s.conclude(status, comment, true)
			return
		}
		s.unseatFailures()
		s.begin()
	})
}

// conclude ends the step for good. With stops, no later step but an onfail one starts.
func (s *step) conclude(status proto.NodeStatus, comment string, stops bool) {
	s.status, s.comment, s.active, s.endedMs, s.broke = status, comment, false, s.machine.now, status == failed
	for _, o := range s.open {
		o.close()
	}
	if s.broke && s.onlyInterrupted() {
		s.status = interrupted
	}
	s.report()
	if stops {
		s.frame.fail()
	}
	s.machine.later(s.frame.advance)
}

func (s *step) onlyInterrupted() bool {
	has := func(statuses ...proto.NodeStatus) bool {
		return slices.ContainsFunc(s.order, func(place *seat) bool { return slices.Contains(statuses, place.status) })
	}
	return has(interrupted) && !has(failed, unreachable, timeout, held)
}

// halt ends a step that has nodes left and may not start them. After a pause it begins anew.
func (s *step) halt() {
	if s.stopping() {
		s.conclude(interrupted, "the run stopped first", false)
		return
	}
	s.active = false
	s.tries--
	s.machine.later(s.frame.advance)
}

func (s *step) stopping() bool { return !s.rescue && s.frame.stopping() }

// halted reports whether s may start no further node.
func (s *step) halted() bool { return s.stopping() || !s.rescue && s.frame.held() }

// wentWrong is what onfail asks. An abort counts against every step that had not succeeded by then.
func (s *step) wentWrong() bool {
	unfinished := s.status != ok && s.status != skipped
	return s.broke || s.status == interrupted || s.frame.aborted() && (s.cut || unfinished)
}

// changesNodes reports whether the step's seats are nodes that it acts on, and not just looks at.
func (s *step) changesNodes() bool {
	_, isGate := s.Spec.(*plan.Gate)
	return !isGate
}

// needsEveryNode reports whether a silent node among its seats stops the run at the start.
func (s *step) needsEveryNode() bool {
	_, rolls := s.Spec.(*plan.Rolling)
	return rolls
}

// owner returns the seat of the node that the plan is about, in the step that runs the plan.
func (f *frame) owner() *seat {
	if f.parent == nil {
		return nil
	}
	return f.parent.seats[f.node]
}
