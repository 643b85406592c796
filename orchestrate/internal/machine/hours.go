package machine

import (
	"slices"

	"orch/internal/plan"
	"orch/proto"
)

// Opening asks to be told when a maintenance window is open, which may be at once. Until then, a line of
// progress says when that will be. The machine does not work it out, since the rules of a zone can change.
type Opening struct{ Hours *plan.Hours }

// askOpening calls closed whenever the wait turns out to last, and then with whether the window has opened.
func (s *step) askOpening(hours *plan.Hours, closed func(), then func(opened bool)) *open {
	m := s.machine
	o := s.ask(&Opening{Hours: hours}, true, func(entry *proto.RunEntry) {
		s.comment = ""
		then(entry != nil)
	})
	o.told = func(line string) {
		s.comment, m.opening = line, o
		m.say(s, "", false, "%s", line)
		closed()
	}
	return o
}

// callOffOpenings lets a pause end the steps that wait for a window, so that a resume reads it anew.
func (m *Machine) callOffOpenings() {
	for _, o := range inOrder(m.open) {
		if _, waits := o.What.(*Opening); waits && o.step.halted() {
			o.close()
			o.answer(nil)
		}
	}
}

func (s *step) awaitWindow(spec *plan.Window) {
	started := s.machine.scope.Started
	taken := slices.ContainsFunc(started.Nodes, func(node *proto.RunNode) bool { return !node.Spared }) ||
		slices.ContainsFunc(s.frame.steps, func(other *step) bool { return other.Target != nil && other.Target.Unselected })
	switch {
	case !taken && started.Preview.Replacement == nil:
		s.finish(skipped, "no node needs it")
	case s.machine.test():
		s.forgo("wait for the window " + spec.Hours.String())
	case s.halted():
		s.halt()
	default:
		s.askOpening(&spec.Hours, func() {}, func(opened bool) {
			if opened {
				s.finish(ok, "")
			} else {
				s.halt()
			}
		})
	}
}

// mayStart reports whether the maintenance window has just been found open. If not, fill is called again when it is.
func (w *window) mayStart() bool {
	if w.hours == nil || w.opened {
		return true
	}
	if w.opening == nil {
		w.opening = w.step.askOpening(w.hours, w.refill, func(opened bool) {
			w.opening, w.opened = nil, opened
			w.refill()
		})
	}
	return false
}

// isAsking reports whether it is not yet known if the maintenance window is open.
func (w *window) isAsking() bool { return w.opening != nil && w.step.comment == "" }
