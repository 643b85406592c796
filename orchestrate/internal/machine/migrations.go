package machine

import (
	"fmt"
	"slices"
	"strings"

	"orch/internal/plan"
	"orch/internal/plan/migration"
	"orch/internal/salt/value"
	"orch/orchestrate/internal/scope"
	"orch/proto"
)

// selected reports what orch.select chose when the run started.
func (s *step) selected() {
	preview := s.machine.scope.Started.Preview
	taking := fmt.Sprintf("taking %d nodes", len(preview.Due))
	if len(preview.Due) == 1 {
		taking = "taking " + preview.Due[0].Node
	}
	switch {
	case preview.Replacement != nil:
		s.finish(ok, strings.Join(preview.Replacement.Tallies, "; "))
	case len(preview.Due) == 0 && preview.Release != "":
		s.finish(ok, "every node is at "+preview.Release+", with nothing pending")
	case len(preview.Due) == 0:
		s.finish(ok, "no migration is pending")
	case preview.Release != "":
		s.finish(ok, taking+" to "+preview.Release)
	default:
		s.finish(ok, taking)
	}
}

func (s *step) migrate(spec *plan.Migrations) {
	if m := s.machine; spec.Hook == "post-reboot" && m.scope.Started.Preview.Replacement != nil {
		// The machine is new since the run began, and a later run must find what is pending on it.
		for _, debt := range m.scope.Debts(s.frame.node) {
			m.record(debt, proto.HookStatus_HOOK_STATUS_PENDING)
		}
	}
	hooks := s.machine.scope.Hooks(spec.Hook, s.frame.node)
	if rollback := s.frame.rollback(); rollback != nil && spec.Hook == migration.Rollback {
		hooks = s.machine.scope.RollbackHooks(rollback.node, rollback.undoes.migrations)
	}
	var nodes []string
	for _, place := range s.order {
		nodes = append(nodes, place.node)
	}
	for _, hook := range hooks {
		nodes = append(nodes, hook.Nodes...)
	}
	if s.seat(nodes); len(nodes) == 0 {
		s.finish(skipped, "no hook is pending")
		return
	}
	s.runHooks(spec, hooks)
}

func (s *step) runHooks(spec *plan.Migrations, hooks []scope.Hook) {
	if len(hooks) == 0 {
		for _, place := range s.order {
			if place.status == pending { // its hook has succeeded late
				place.status = ok
			}
		}
		s.finish(ok, "")
		return
	}
	if s.halted() {
		s.halt()
		return
	}
	hook, next := hooks[0], func() { s.runHooks(spec, hooks[1:]) }
	var nodes []string
	for _, node := range hook.Nodes {
		adopted := s.machine.adopted[scope.Debt{Node: node, Migration: hook.Migration, Hook: hook.Name}]
		if !adopted && !s.machine.scope.Skips(node) {
			s.seats[node].status, nodes = pending, append(nodes, node)
		}
	}
	if hook.Plan && len(nodes) > 0 {
		s.runHookPlan(hook, nodes, next)
		return
	}
	c := call{function: "state.apply", positional: []any{hook.SLS()}, keywords: value.NewDict(), timeout: spec.Timeout}
	if !hook.Repeats {
		c.hook = &proto.HookRun{Migration: hook.Migration, Hook: hook.Name, Run: s.machine.scope.Started.Run, TimeMs: s.machine.now}
	}
	(&window{step: s, stages: oneStage(nodes, spec.Batch.Of(len(nodes))), then: next, work: func(w *window, nodes []string) {
		s.sendStates(c, nil, nodes, func(place *seat, result *proto.StepResult) {
			for _, change := range result.Changes {
				s.noteChanges(place, join(hook.Migration, change))
			}
			if !differs(result) {
				s.hookRan(hook, place, result.Status)
			}
			w.release(place.node, result.Status, blame(hook, result.Status, result.Comment))
		})
	}}).fill()
}

func (s *step) runHookPlan(hook scope.Hook, nodes []string, next func()) {
	for _, node := range nodes {
		s.seats[node].status = running
	}
	s.hook = &hook
	s.runPlan(hook.SLS(), hook.SLS(), s.frame.node, nodes, func(result ending) {
		for _, node := range nodes {
			place := s.seats[node]
			s.hookRan(hook, place, result.status)
			place.status, place.step, place.comment = result.status, "", blame(hook, result.status, result.describe())
		}
		if result.status == ok {
			next()
		} else {
			s.finish(failed, blame(hook, result.status, result.describe()))
		}
	})
}

// partOfHook returns the name in the ledger of a step of a migration's plan, or nil for any other.
func (s *step) partOfHook() *proto.HookRun {
	if !slices.Contains([]string{"salt.state", "salt.function"}, s.Kind) {
		return nil
	}
	for above := s.frame.parent; above != nil; above = above.frame.parent {
		if above.hook != nil && !above.hook.Repeats {
			return &proto.HookRun{Migration: above.hook.Migration, Hook: join(above.hook.Name, s.frame.node, s.machine.mask(s.ID))}
		}
	}
	return nil
}

func blame(hook scope.Hook, status proto.NodeStatus, comment string) string {
	if status == ok {
		return ""
	}
	return join(hook.SLS(), comment)
}

func (s *step) hookRan(hook scope.Hook, place *seat, status proto.NodeStatus) {
	m, debt := s.machine, scope.Debt{Node: place.node, Migration: hook.Migration, Hook: hook.Name}
	if status == unreachable || status == held || hook.Repeats {
		return
	}
	s.noteHook(debt)
	if !m.firstRan[hook.Migration] {
		m.firstRan[hook.Migration] = true
		m.record(scope.Debt{Migration: hook.Migration}, proto.HookStatus_HOOK_STATUS_DONE)
	}
	switch {
	case status == ok:
		m.scope.Settle(debt)
		m.record(debt, proto.HookStatus_HOOK_STATUS_DONE)
	case hook.Plan:
		m.recordFailure(debt, "")
	default:
		m.recordFailure(debt, place.job)
	}
}

// recordFailure names the job, if any, whose success would yet make the debt done.
func (m *Machine) recordFailure(debt scope.Debt, job string) {
	if m.record(debt, proto.HookStatus_HOOK_STATUS_FAILED); !m.test() {
		m.output.Ledger[len(m.output.Ledger)-1].Job = job
	}
}

func (m *Machine) record(debt scope.Debt, status proto.HookStatus) {
	if m.test() {
		return
	}
	m.output.Ledger = append(m.output.Ledger, &proto.LedgerEntry{
		Migration: debt.Migration, Hook: debt.Hook, Node: debt.Node, Enrolment: m.scope.Node(debt.Node).GetEnrolment(),
		Cluster: m.scope.Started.Preview.Cluster, Status: status, Run: m.scope.Started.Run, TimeMs: m.now,
	})
}
