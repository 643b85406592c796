package machine

import (
	"slices"

	"orch/internal/plan"
	"orch/proto"
)

// Operation asks for a step to be done from the master. It is answered with any lines
// of progress, and then a result. A crash can repeat it.
type Operation struct {
	Kind string
	Spec plan.Operation
	// Node is empty where the step is about the whole cluster.
	Node string
	// Changes is set unless it only looks. The run must then hold the node's lock.
	Changes bool
	// Cancelled is set once an abort has called it off. It is still asked for after a crash, so that it can tidy up.
	Cancelled bool
	// Confirms is set if it took its node out of service before a resume or a rollback, and need only see that it still holds.
	Confirms bool
}

// Window is the orch.rolling step that an operation is part of.
type Window struct {
	// Size is how many of Nodes may be out of service at once. It is 0 outside any window.
	Size int
	// Nodes are all that match the step's target, also those that the run leaves alone.
	Nodes []string
	// Busy are those whose turn it is now.
	Busy []string
}

func (s *step) operate(spec plan.Operation) {
	conduct := spec.Conduct()
	standsIn := s.machine.test() && !conduct.Predicts
	switch {
	case standsIn && (conduct.Looks || s.Target == nil):
		s.changed = !conduct.Looks
		s.finish(skipped, "would run "+s.Kind)
	case s.Target == nil:
		s.askOperation(spec, "", s.operated)
	default:
		s.withNodes("", func(nodes []string) {
			(&window{step: s, stages: oneStage(nodes, 1), work: func(w *window, nodes []string) {
				if standsIn {
					s.predict(w, nodes, "run "+s.Kind)
					return
				}
				place := s.seats[nodes[0]]
				if conduct.Deletes && s.machine.mayNotDelete {
					w.release(place.node, failed, "nobody has agreed to "+conduct.Disruption+" "+place.node+"; if that is meant, resume with --yes")
					return
				}
				s.askOperation(spec, place.node, func(result *proto.StepResult) {
					place.returned = result.Return
					s.noteChanges(place, result.Changes...)
					w.release(place.node, result.Status, result.Comment)
				})
			}}).fill()
		})
	}
}

func (s *step) askOperation(spec plan.Operation, node string, then func(*proto.StepResult)) {
	m := s.machine
	operation := &Operation{Kind: s.Kind, Spec: spec, Node: node, Changes: !spec.Conduct().Looks && !m.test(),
		Cancelled: !s.rescue && s.frame.aborted(), Confirms: s.confirms || s.frame.undoes != nil}
	o := s.ask(operation, false, func(entry *proto.RunEntry) {
		result := entry.GetResult()
		changes := make([]string, len(result.Changes))
		for i, change := range result.Changes {
			changes[i] = m.mask(change)
		}
		then(&proto.StepResult{Status: result.Status, Comment: result.Comment, Return: result.Return, Changes: changes})
	})
	o.told = func(line string) { m.say(s, node, false, "%s", shorten(line, maxComment)) }
}

// operated ends a step that has no seat to hold its changes, so they become lines of progress.
func (s *step) operated(result *proto.StepResult) {
	for _, change := range result.Changes {
		s.machine.say(s, "", false, "%s", change)
	}
	s.returned, s.changed = result.Return, len(result.Changes) > 0
	if result.Status == interrupted {
		s.conclude(interrupted, result.Comment, false)
		return
	}
	s.finish(result.Status, result.Comment)
}

// holdsNodeOut reports whether s takes the node of its plan out of service, for steps that are still to come.
func (s *step) holdsNodeOut() bool {
	if !s.Conduct().TakesOut || s.frame.node == "" || s.rescue {
		return false
	}
	return !slices.ContainsFunc(s.frame.steps[slices.Index(s.frame.steps, s):], func(later *step) bool {
		return later.status == ok && !later.rescue && later.Conduct().Releases
	})
}

// cancel calls off an operation, since one may wait for long. That of an onfail step takes a second abort.
func (o *open) cancel(again bool) {
	if operation, is := o.What.(*Operation); is && (again || !o.step.rescue && o.step.frame.aborted()) {
		operation.Cancelled = true
		o.step.machine.output.Kill = append(o.step.machine.output.Kill, o.ID)
	}
}

// Window returns how the window around an open ask stands.
func (m *Machine) Window(askID string) Window {
	o := m.open[askID]
	if o == nil {
		return Window{}
	}
	for s := o.step; s != nil; s = s.frame.parent {
		rolling, rolls := s.Spec.(*plan.Rolling)
		if !rolls {
			continue
		}
		w := Window{Size: rolling.Batch.Of(len(s.matched.Nodes)), Nodes: slices.Clone(s.matched.Nodes)}
		for _, place := range s.order {
			if place.status == running {
				w.Busy = append(w.Busy, place.node)
			}
		}
		return w
	}
	return Window{}
}
