package machine

import (
	"fmt"
	"slices"
	"strings"

	"orch/internal/plan"
	"orch/proto"
)

// frame is one plan under way: the run's own, one for a node, or a migration's.
type frame struct {
	machine *Machine
	parent  *step  // nil for the run's own plan
	node    string // the node that the plan is about, if any
	path    string
	steps   []*step
	failed  bool // a step has failed, so only onfail steps may start
	over    bool
	done    func(ending)
	undoes  *turn // set if the plan is the rollback of that turn
}

// ending is how a step or a plan came out.
type ending struct {
	status  proto.NodeStatus
	comment string
	step    string // of a plan: the step that did not succeed
}

func (e ending) describe() string { return join(e.step, e.comment) }

// load gives the frame its steps. Those that it had before are known again by their
// IDs: one that succeeded stays done, and any other is tried again.
func (f *frame) load(rendered *proto.RenderedPlan) error {
	f.machine.secrets.Add(rendered.GetSecrets()...)
	f.machine.reported.Add(rendered.GetReported()...)
	written, err := f.machine.Vocabulary.Load(rendered, f.node)
	if err != nil {
		return err
	}
	before := make(map[string]*step, len(f.steps))
	for _, s := range f.steps {
		before[s.ID] = s
	}
	f.steps, f.failed, f.over = make([]*step, len(written)), false, false
	for i, definition := range written {
		s := before[definition.ID]
		if s == nil || s.Kind != definition.Kind {
			s = &step{machine: f.machine, frame: f, path: fmt.Sprintf("%s/%q", f.path, definition.ID), open: map[string]*open{}}
		}
		s.Step, f.steps[i] = definition, s
	}
	// An earlier step must not start again beside a later one that is under way.
	if !slices.ContainsFunc(f.steps, func(s *step) bool { return s.active }) {
		for _, s := range f.steps {
			s.reopen()
		}
	}
	return nil
}

func (s *step) reopen() {
	function, _ := s.Spec.(*plan.Function)
	s.confirms = s.status == ok && s.holdsNodeOut()
	switch {
	case s.confirms:
		// The admin may have put the node back in service since.
		s.seats, s.order = nil, nil
	case s.rescue, function != nil && function.SecretPillar != "":
		// A secret may have expired by now, and a rescue answered a failure that is being undone.
		s.seats, s.order, s.frames = nil, nil, nil
	case s.repeats():
		s.seats, s.order, s.frames = nil, nil, nil
	case s.status == ok || s.status == skipped:
		return
	}
	if gated := s.gated(); gated != nil && s.status == failed {
		gated.reset()
	}
	s.reset()
}

// repeats reports whether s has succeeded and is to be done again, which it is not once its node is back in service.
func (s *step) repeats() bool {
	releases := func(other *step) bool { return other.status == ok && !other.rescue && other.Conduct().Releases }
	return s.Repeat && s.status == ok && !slices.ContainsFunc(s.frame.steps, releases)
}

// advance starts whatever may start now, and ends the frame when nothing is left.
func (f *frame) advance() {
	if f.over {
		return
	}
	busy := false
	for _, s := range f.steps {
		if !s.active && !s.status.Final() {
			if f.waits(s) || !f.consider(s) {
				return
			}
		}
		if s.active && !s.Parallel {
			return
		}
		busy = busy || s.active
	}
	if !busy {
		f.over = true
		f.done(f.ending())
	}
}

func (f *frame) waits(s *step) bool {
	return slices.ContainsFunc(s.Requisites, func(requisite *proto.StepRequisite) bool {
		return slices.ContainsFunc(requisite.Steps, func(i uint32) bool { return f.steps[i].active })
	})
}

// consider starts s, or passes over it. It reports false if a pause holds it back.
func (f *frame) consider(s *step) bool {
	onFail, triggered := f.triggered(s, "onfail", (*step).wentWrong)
	onChanges, changed := f.triggered(s, "onchanges", func(t *step) bool { return t.changed })
	switch stopping := f.stopping(); {
	case onFail && triggered:
		s.rescue = true
		s.begin()
	case f.held() && !stopping:
		return false
	case onFail:
		s.status, s.comment, s.rescue = skipped, "what it follows did not fail", true
	case stopping && s.status == running:
		s.status, s.comment, s.endedMs = interrupted, "the run stopped first", f.machine.now
	case stopping:
	case onChanges && !changed:
		s.status, s.comment = skipped, "nothing changed"
	default:
		s.begin()
	}
	return true
}

// triggered reports whether s has requisites of a family, and whether they call for it.
func (f *frame) triggered(s *step, family string, holds func(*step) bool) (has, called bool) {
	all := true
	for _, requisite := range s.Requisites {
		if !strings.HasPrefix(requisite.Kind, family) {
			continue
		}
		for _, i := range requisite.Steps {
			has, called = true, called || holds(f.steps[i])
			all = all && (holds(f.steps[i]) || requisite.Kind != "onfail_all")
		}
	}
	return has, called && all
}

// held reports whether a pause keeps steps and nodes from starting. A sub-plan is in flight, and finishes.
func (f *frame) held() bool { return f.parent == nil && f.machine.paused }

func (f *frame) stopping() bool {
	return f.failed || f.aborted() || f.node == "" && f.parent != nil && f.parent.stopping()
}

// aborted is false inside an onfail step or a rollback, since those are what an abort runs.
func (f *frame) aborted() bool {
	if f.parent == nil {
		return f.machine.aborted
	}
	return !f.parent.rescue && f.undoes == nil && f.parent.frame.aborted()
}

func (f *frame) fail() {
	f.failed = true
	for _, s := range f.steps {
		if s.active && !s.rescue {
			callOff(s.open, false)
		}
	}
}

// ending picks the first step that failed by itself over those that were cut short.
func (f *frame) ending() ending {
	result := ending{status: ok}
	for _, s := range f.steps {
		switch {
		case s.status == ok || s.status == skipped:
		case s.broke:
			result = ending{status: failed, step: s.ID, comment: s.comment}
			if own := s.seats[f.node]; own != nil && !own.finished() && own.status.Final() {
				result.status, result.comment = own.status, own.comment
			}
			return result
		case result.status == ok:
			result = ending{status: interrupted, step: s.ID, comment: "the run stopped first"}
		}
	}
	return result
}

// runPlan renders a plan and runs it as part of s. Tried again under the same key,
// it goes on from the step that failed.
func (s *step) runPlan(key, sls, node string, nodes []string, done func(ending)) {
	f := s.frames[key]
	if f == nil {
		f = &frame{machine: s.machine, parent: s, node: node, path: fmt.Sprintf("%s/%q", s.path, key)}
		if s.frames == nil {
			s.frames = map[string]*frame{}
		}
		s.frames[key] = f
	}
	f.done = func(result ending) {
		if result.status == ok {
			delete(s.frames, key)
		}
		done(result)
	}
	s.ask(&Render{SLS: sls, Node: node, Variables: s.machine.scope.Variables(node, nodes)}, false, func(entry *proto.RunEntry) {
		if why := entry.GetRendered().GetHeld(); why != "" {
			done(ending{status: held, comment: why})
			return
		}
		if err := f.load(entry.GetRendered()); err != nil {
			done(ending{status: failed, comment: s.machine.mask(err.Error())})
			return
		}
		f.advance()
	})
}
