package machine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"orch/internal/plan"
	"orch/internal/salt/value"
	"orch/orchestrate/internal/scope"
	"orch/proto"
)

const undoFunction = "state.undo"

// turn is what the plan of an orch.rolling has done to its node, over all attempts since it was last undone.
type turn struct {
	// undoable is set if a failure is to be rolled back.
	undoable bool
	// undone counts its rollbacks, and begun those after which it starts from its first step.
	undone, begun int

	touched     bool
	jobs        []string // those of states, oldest first
	functions   []string // calls, which have no way back
	hooks       []scope.Debt
	setsRelease bool
	// migrations are those of hooks, until their own rollback hooks have run.
	migrations []string
}

// key names the frame of a turn. Each has its own, since the IDs of jobs derive from it.
func (t *turn) key(node string) string {
	if t.begun == 0 {
		return node
	}
	return fmt.Sprintf("%s, turn %d", node, t.begun+1)
}

// turns returns those of a node that s is part of. A rollback is part of none.
func (s *step) turns(node string) (turns []*turn) {
	for f := s.frame; f.parent != nil && f.undoes == nil; f = f.parent.frame {
		if place := f.owner(); f.node == node && place != nil && place.turn != nil {
			turns = append(turns, place.turn)
		}
	}
	return turns
}

// rollback returns the frame of the rollback that f is part of, or nil.
func (f *frame) rollback() *frame {
	for ; f.parent != nil; f = f.parent.frame {
		if f.undoes != nil {
			return f
		}
	}
	return nil
}

func (s *step) isUndoable(node string) bool {
	return slices.ContainsFunc(s.turns(node), func(t *turn) bool { return t.undoable })
}

// noteJob keeps what a job that changes things may have done to a node.
func (s *step) noteJob(id string, c call, result *proto.StepResult) {
	_, isCall := s.Spec.(*plan.Function)
	for _, t := range s.turns(result.Node) {
		t.touched = true
		switch applies := strings.HasPrefix(c.function, "state."); {
		case !hasRun(result), applies && c.keywords.At("test") == true:
		case c.setsRelease:
			t.setsRelease = true
		case applies && (result.Status != ok || len(result.Changes) > 0 || c.sealed):
			t.jobs = append(t.jobs, id)
		case isCall && !applies && c.function != "service.restart": // A restart leaves nothing behind.
			t.functions = append(t.functions, c.function)
		}
	}
}

// hasRun reports whether a job may have started.
func hasRun(result *proto.StepResult) bool {
	return result.Status != unreachable && result.Status != held
}

func (s *step) noteHook(debt scope.Debt) {
	for _, t := range s.turns(debt.Node) {
		if !slices.Contains(t.hooks, debt) && !s.machine.test() {
			t.touched, t.hooks, t.migrations = true, append(t.hooks, debt), append(t.migrations, debt.Migration)
		}
	}
}

// takeTurn runs the plan of an orch.rolling for one node, and its rollback plan if that fails.
func (s *step) takeTurn(w *window, spec *plan.Rolling, place *seat) {
	if place.turn == nil {
		place.turn = &turn{}
	}
	t := place.turn
	t.undoable = spec.Rollback != ""
	s.machine.say(s, place.node, false, "started")
	s.runPlan(t.key(place.node), spec.SLS, place.node, nil, func(result ending) {
		switch {
		case result.status == ok:
			place.turn = nil
		case t.undoable && t.touched:
			w.stop()
			s.rollBack(w, spec, place, result)
			return
		case t.undoable && result.status != held:
			w.stop()
		}
		place.step = result.step
		w.release(place.node, result.status, result.comment)
	})
}

func (s *step) rollBack(w *window, spec *plan.Rolling, place *seat, failure ending) {
	t, failedJob, begun := place.turn, place.job, place.turn.begun
	t.undone++
	key := fmt.Sprintf("%s, rollback %d", place.node, t.undone)
	s.machine.say(s, place.node, false, "rolling back")
	s.runPlan(key, spec.Rollback, place.node, nil, func(result ending) {
		// A check that still fails takes nothing from the rollback itself.
		unwell := result.status != ok && s.frames[key].failedAtGate()
		delete(s.frames, key)
		place.rolledBack = t.begun > begun && (result.status == ok || unwell)
		var outcome string
		switch {
		case !place.rolledBack:
			outcome = join("Not rolled back", cmp.Or(result.describe(), spec.Rollback+" has no step orch.undo"))
		case unwell:
			outcome = join("Rolled back, but still not healthy", result.comment)
		case s.frame.node != "": // It was a part of the node's turn, which has failed with it.
			outcome = "That step was rolled back"
		default:
			outcome = "Rolled back, and in service again"
		}
		if place.rolledBack {
			t.migrations = nil
		}
		place.step, place.job = failure.step, failedJob
		w.release(place.node, failure.status, strings.TrimSpace(failure.comment+"\n"+outcome))
	})
	s.frames[key].undoes = t
}

func (f *frame) failedAtGate() bool {
	return slices.ContainsFunc(f.steps, func(s *step) bool { return s.broke && !s.changesNodes() })
}

// undo has the node undo the jobs of its turn, and drop the hooks of that turn from its record.
func (s *step) undo(spec *plan.Undo) {
	t, node := s.frame.undoes, s.frame.node
	if t == nil {
		s.finish(failed, "it can only be a step of the rollback plan of an orch.rolling")
		return
	}
	c := call{function: undoFunction, positional: value.ListOf(t.jobs).Items, keywords: value.NewDict("partial", true), timeout: spec.Timeout}
	for _, debt := range t.hooks {
		c.forgets = append(c.forgets, &proto.HookRun{Migration: debt.Migration, Hook: debt.Hook})
	}
	s.seat([]string{node})
	(&window{step: s, stages: oneStage([]string{node}, 1), work: func(w *window, nodes []string) {
		s.send(c, nodes, func(place *seat, result *proto.StepResult) {
			s.noteChanges(place, result.Changes...)
			if hasRun(result) {
				s.beginAnew(t, node)
			}
			if result.Status != ok {
				w.release(node, result.Status, result.Comment)
				return
			}
			for _, function := range t.functions {
				s.noteChanges(place, "cannot be undone: ran "+function)
			}
			t.touched, t.jobs, t.functions = false, nil, nil
			s.restoreRelease(w, t, node)
		})
	}}).fill()
}

// beginAnew makes the whole turn pending again. Even an undo that failed may have taken back any part of it.
func (s *step) beginAnew(t *turn, node string) {
	m := s.machine
	for _, debt := range t.hooks {
		m.scope.Owe(debt)
		delete(m.adopted, debt)
		m.record(debt, proto.HookStatus_HOOK_STATUS_PENDING)
		m.output.Ledger[len(m.output.Ledger)-1].Replaces = true
	}
	delete(m.rebooted, node)
	delete(s.frame.parent.frames, t.key(node))
	t.hooks = nil
	t.begun++
}

// restoreRelease is for a turn that had come as far as orch.release.
func (s *step) restoreRelease(w *window, t *turn, node string) {
	if !t.setsRelease {
		w.release(node, ok, "")
		return
	}
	set := call{function: "grains.setval", positional: []any{"release", s.machine.scope.Due(node).GetRelease()}}
	s.send(set, []string{node}, func(_ *seat, result *proto.StepResult) {
		t.setsRelease = result.Status != ok
		w.release(node, result.Status, result.Comment)
	})
}
