package machine

import (
	"fmt"
	"slices"
	"strings"

	"orch/internal/plan"
	"orch/proto"
)

// So many nodes are named in a line before the rest are counted.
const namedNodes = 10

func (m *Machine) mask(text string) string { return strings.ToValidUTF8(m.secrets.Mask(text), "?") }

// join puts ": " between the parts that are not empty.
func join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

func names(nodes []string) string {
	if len(nodes) <= namedNodes {
		return strings.Join(nodes, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(nodes[:namedNodes], ", "), len(nodes)-namedNodes)
}

// say adds a line of progress, about a step and a node if they are given.
func (m *Machine) say(s *step, node string, failure bool, format string, args ...any) {
	event := &proto.RunEvent{TimeMs: m.now, Failure: failure, Node: node}
	text := fmt.Sprintf(format, args...)
	if s == nil || node != s.frame.node {
		text = join(node, text)
	}
	for ; s != nil; s = s.frame.parent {
		text, event.Step = join(s.ID, text), s.ID
		if f := s.frame; f.node != "" && f.node != f.parent.frame.node {
			text, event.Node = join(f.node, text), f.node
		}
	}
	event.Text = strings.Join(strings.Fields(m.mask(text)), " ")
	m.events = append(m.events, event)
}

// report tells of a step's end. In a node's plan, one with nothing to do goes unsaid.
func (s *step) report() {
	text, wrong := join(s.status.Word(), firstLine(s.comment)), s.status != ok && s.status != skipped
	if own := s.seats[s.frame.node]; own != nil && len(s.order) == 1 && own.status.Final() {
		if own.status == skipped {
			return
		}
		text = own.describe(s.machine.test() || s.onlyTests())
	}
	if s.status != skipped || s.frame.parent == nil {
		s.machine.say(s, "", wrong, "%s", text)
	}
}

// onlyTests reports whether s changes nothing even in a run that is no test.
func (s *step) onlyTests() bool {
	state, applies := s.Spec.(*plan.State)
	return applies && state.Test
}

func (s *seat) describe(test bool) string {
	text := s.status.Word()
	if s.rolledBack {
		text += " and rolled back"
	}
	switch {
	case s.status != ok:
		return join(text, s.step, firstLine(s.comment))
	case len(s.changes) == 0:
		return text
	case test:
		return fmt.Sprintf("%s, %d to change", text, len(s.changes))
	}
	return fmt.Sprintf("%s, %d changed", text, len(s.changes))
}

// Events returns every line of progress so far. The caller must not change them.
func (m *Machine) Events() []*proto.RunEvent { return slices.Clip(m.events) }

// Gate returns the name of the gate that has waited longest for approval, or "".
func (m *Machine) Gate() string { return m.gate() }

// Summary returns the run in one line's worth.
func (m *Machine) Summary() *proto.RunSummary {
	started := m.scope.Started
	return &proto.RunSummary{
		Trees: m.trees, Run: started.Run, Plan: started.Preview.Plan, Cluster: started.Preview.Cluster, Status: m.Status(), Test: m.test(),
		Release: started.Preview.Release, Limit: started.Request.Limit, Operator: m.operator, StartedMs: m.startedMs, EndedMs: m.endedMs,
	}
}

// View returns how the run stands.
func (m *Machine) View(detail proto.RunWaitRequest_Detail) *proto.RunView {
	view := &proto.RunView{Summary: m.Summary(), Reason: m.why(), Skipped: m.scope.Skipped(), Next: m.next(), Gate: m.gate()}
	if detail == proto.RunWaitRequest_SUMMARY {
		return view
	}
	full := detail == proto.RunWaitRequest_FULL
	if full {
		view.Preview = m.scope.Started.Preview
	}
	for _, s := range m.root.steps {
		view.Steps = append(view.Steps, s.view(full))
	}
	return view
}

func (m *Machine) why() string {
	switch approval := m.awaitedApproval(); {
	case m.endedMs != 0:
		return m.reason
	case m.aborted:
		return "aborting"
	case m.root.failed:
		return "a step has failed; waiting for the nodes in flight"
	case m.paused && m.inFlight > 0:
		return "pausing; waiting for the nodes in flight"
	case m.paused:
		return "paused by the operator"
	case approval != nil:
		return join(approval.step.frame.node, approval.step.ID, approval.step.comment)
	case m.opening != nil && m.open[m.opening.ID] != nil:
		return m.mask(m.opening.step.comment)
	}
	return ""
}

func (s *step) view(full bool) *proto.StepView {
	view := &proto.StepView{Id: s.machine.mask(s.ID), Kind: s.Kind, Status: s.status, Comment: s.comment, Test: s.onlyTests(),
		StartedMs: s.startedMs, EndedMs: s.endedMs, Counts: make([]uint32, len(proto.NodeStatus_name))}
	if _, operates := s.Spec.(plan.Operation); operates || s.Kind == "salt.runner" {
		view.Return = s.returned
	}
	if s.status == skipped {
		return view
	}
	for _, place := range s.order {
		view.Counts[place.status]++
		if !full && (place.finished() || place.status == pending) {
			continue
		}
		node := &proto.StepNode{Node: place.node, Status: place.status, Step: s.machine.mask(place.step), Comment: place.comment, Job: place.job}
		node.RolledBack = place.rolledBack
		if full {
			node.Changes, node.Return = slices.Clip(place.changes), place.returned
		}
		view.Nodes = append(view.Nodes, node)
	}
	return view
}
