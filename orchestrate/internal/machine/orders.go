package machine

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/plan/migration"
	"orch/internal/rpc/wire"
	"orch/internal/salt/source/suggest"
	"orch/orchestrate/internal/scope"
	"orch/proto"
)

// Check returns why the run cannot take an operator's order, or nil.
func (m *Machine) Check(order *proto.RunEntry) error {
	id, status := m.scope.Started.Run, m.Status()
	over := status == proto.RunStatus_RUN_STATUS_SUCCEEDED || status == proto.RunStatus_RUN_STATUS_ABORTED
	switch {
	case over:
		return fmt.Errorf("run %s is over: it %s", id, map[bool]string{true: "was aborted", false: "succeeded"}[m.aborted])
	case order.GetAborted():
		return nil
	case order.GetResumed() != nil:
		return m.checkResume(order.GetResumed())
	case status == proto.RunStatus_RUN_STATUS_FAILED:
		return fmt.Errorf("run %s has failed; to go on: %s", id, m.next())
	case order.GetApproved() && m.approved(order) == nil:
		return fmt.Errorf("run %s is not waiting for approval", id)
	case order.GetPaused() && m.aborted:
		return fmt.Errorf("run %s is being aborted", id)
	}
	return nil
}

func (m *Machine) checkResume(resumed *proto.RunResumed) error {
	id := m.scope.Started.Run
	switch {
	case m.endedMs != 0:
	case m.aborted || m.root.failed:
		return fmt.Errorf("run %s is still stopping; wait for it with: orchctl runs watch %s", id, id)
	case !m.paused && m.awaitedApproval() != nil:
		return fmt.Errorf("run %s waits for approval; to go on: %s", id, m.next())
	case !m.paused:
		return fmt.Errorf("run %s is running, and neither paused nor failed", id)
	}
	for _, node := range resumed.Skip {
		if m.scope.Node(node) == nil {
			var ids []string
			for _, known := range m.scope.Started.Nodes {
				ids = append(ids, known.Id)
			}
			return fmt.Errorf("%q is not a node of run %s%s", node, id, suggest.Hint(node, ids))
		}
	}
	if resumed.Plan == nil {
		return nil
	}
	for _, s := range m.root.steps {
		kept := func(step *proto.RenderedStep) bool { return step.Id == s.ID && step.Kind == s.Kind }
		if s.active && !slices.ContainsFunc(resumed.Plan.Steps, kept) {
			return errors.New("the step " + s.ID + " is under way, and the plan no longer has it; put it back, or abort the run")
		}
	}
	return nil
}

func (m *Machine) resume(resumed *proto.RunResumed, operator string) {
	m.resumes++
	m.paused, m.endedMs, m.reason, m.snapshot = false, 0, "", resumed.Snapshot
	m.trees = resumed.Trees
	m.mayNotDelete = m.mayNotDelete && !resumed.Confirmed
	m.seen.watch(resumed.EventTags)
	m.say(nil, "", false, "resumed%s", by(operator))
	for _, change := range resumed.TreeChanges {
		m.say(nil, "", false, "tree: %s", change)
	}
	for _, entry := range resumed.Settled {
		debt := scope.Debt{Node: entry.Node, Migration: entry.Migration, Hook: entry.Hook}
		m.scope.Settle(debt)
		m.adopted[debt] = true
		m.say(nil, entry.Node, false, "%s has succeeded meanwhile", migration.SLS(entry.Migration, entry.Hook))
	}
	if err := m.root.load(resumed.Plan); err != nil {
		m.end(ending{status: failed, comment: err.Error()})
		return
	}
	for _, node := range resumed.Skip {
		m.skip(node, "the operator said so")
	}
	m.heldAndSkipped = slices.DeleteFunc(m.heldAndSkipped, func(node string) bool { return slices.Contains(resumed.Skip, node) })
	m.admit(resumed.Unreachable, resumed.SkipUnreachable)
}

func (m *Machine) abort(operator string) {
	again := m.aborted
	m.aborted, m.paused, m.endedMs, m.root.over = true, false, 0, false
	if again {
		m.say(nil, "", false, "aborting again%s: the jobs in flight are killed", by(operator))
	} else {
		m.say(nil, "", false, "aborting%s: the jobs in flight finish, then the onfail steps run", by(operator))
	}
	for _, o := range inOrder(m.open) {
		for s := o.step; s != nil; s = s.frame.parent {
			s.cut = true
		}
		if _, isJob := o.What.(*Job); isJob && again {
			m.output.Kill = append(m.output.Kill, o.ID)
		}
		o.cancel(again)
	}
	callOff(m.open, true)
	m.later(m.root.advance)
}

// awaitedApproval returns the step's ask that has waited longest for approval, or nil.
func (m *Machine) awaitedApproval() *open {
	for len(m.approval) > 0 && m.open[m.approval[0].ID] == nil {
		m.approval = m.approval[1:]
	}
	if len(m.approval) == 0 {
		return nil
	}
	return m.approval[0]
}

// approved returns the ask that an approval is for, or nil. In older journals approvals name none.
func (m *Machine) approved(order *proto.RunEntry) *open {
	if order.Ask == "" {
		return m.awaitedApproval()
	}
	if o := m.open[order.Ask]; slices.Contains(m.approval, o) {
		return o
	}
	return nil
}

// gate returns the name of the gate that has waited longest, or "".
func (m *Machine) gate() string {
	if o := m.awaitedApproval(); o != nil {
		return strings.TrimPrefix(o.ID, m.scope.Started.Run+"-")
	}
	return ""
}

// Approval returns the order that passes a gate. With no name it is for the run's first, so that
// one that is late or repeated cannot pass a gate that its operator has not seen.
func (m *Machine) Approval(gate string) (*proto.RunEntry, error) {
	run := m.scope.Started.Run
	order := &proto.RunEntry{Fact: &proto.RunEntry_Approved{Approved: true}}
	if err := m.Check(order); err != nil {
		return nil, err
	}
	fault := fmt.Sprintf("run %s is past its first gate, so an approval must name its gate", run)
	order.Ask = m.firstGate.ID
	if gate != "" {
		fault, order.Ask = fmt.Sprintf("run %s is not waiting at the gate %.40q", run, gate), run+"-"+strings.ToUpper(gate)
	}
	if m.approved(order) == nil {
		waiting := m.awaitedApproval().step
		return nil, fmt.Errorf("%s. It is now at %s; to pass that: orchctl runs approve %s --gate %s",
			fault, m.mask(join(waiting.frame.node, waiting.ID, waiting.comment)), run, m.gate())
	}
	return order, nil
}

// next returns the one command that takes things further.
func (m *Machine) next() string {
	started := m.scope.Started
	switch status := m.Status(); {
	case status == proto.RunStatus_RUN_STATUS_FAILED || m.paused:
		return "orchctl runs resume " + started.Run
	case m.awaitedApproval() != nil:
		return "orchctl runs approve " + started.Run + " --gate " + m.gate()
	case status == proto.RunStatus_RUN_STATUS_RUNNING:
		return "orchctl runs watch " + started.Run
	case len(m.scope.Skipped()) > 0 && !m.aborted && !m.test():
		return repeat(started.Request)
	}
	return ""
}

// repeat returns the command that starts a run again. Without its limit and its pillar
// it could reboot what the first spared. The pillar may be secret, so it is only asked for.
func repeat(request *proto.RunRequest) string {
	command := "orchctl run " + request.Plan
	if request.Cluster != "" {
		command += " --cluster " + request.Cluster
	}
	if request.Limit != "" {
		command += " --limit '" + strings.ReplaceAll(request.Limit, "'", `'\''`) + "'"
	}
	if wire.DecodeDict(request.Pillar).Len() > 0 {
		command += " --pillar <as before>"
	}
	return command
}

func by(operator string) string {
	if operator == "" {
		return ""
	}
	return " (" + operator + ")"
}
