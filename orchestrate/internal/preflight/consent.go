package preflight

import (
	"fmt"
	"slices"
	"strings"

	"orch/internal/plan/migration"
	"orch/orchestrate/internal/scope"
	"orch/proto"
)

// What a run does only on the operator's word.

// CheckConsent refuses to start a run that deletes something, unless the operator has agreed.
func CheckConsent(started *proto.RunStarted) error {
	if what := describeDeletions(started.Preview.Disruptions); what != "" && started.MayNotDelete {
		return fmt.Errorf("the run would %s. Nobody has agreed to that, so nothing was started; "+
			"give --yes, or over HTTP and in a reaction or a schedule, confirm: true", what)
	}
	return nil
}

func mayNotDelete(started *proto.RunStarted) bool {
	request := started.Request
	// An operator who was shown no deletion has agreed to none.
	asked := request.PreviewDigest != "" && describeDeletions(started.Preview.Disruptions) != ""
	return !request.Test && !request.Confirmed && !asked
}

// checkNewDeletions refuses to resume a run that would now delete more than it was started for.
func checkNewDeletions(started *proto.RunStarted, now []*proto.Disruption) error {
	agreed := map[[2]string]bool{}
	for _, disruption := range started.Preview.Disruptions {
		agreed[[2]string{disruption.Action, disruption.Node}] = true
	}
	added := slices.DeleteFunc(slices.Clone(now), func(d *proto.Disruption) bool { return agreed[[2]string{d.Action, d.Node}] })
	if what := describeDeletions(added); what != "" && !started.Request.Test {
		return fmt.Errorf("the run would now also %s; if that is meant, resume with --yes, or over HTTP, confirm: true", what)
	}
	return nil
}

func describeDeletions(disruptions []*proto.Disruption) string {
	var actions []string
	nodes := map[string][]string{}
	for _, disruption := range disruptions {
		if !disruption.Deletes {
			continue
		}
		if nodes[disruption.Action] == nil {
			actions = append(actions, disruption.Action)
		}
		nodes[disruption.Action] = append(nodes[disruption.Action], disruption.Node)
	}
	for i, action := range actions {
		actions[i] = action + " " + strings.Join(nodes[action], ", ")
	}
	return strings.Join(actions, "; ")
}

// checkLedger refuses to go by the ledger for a node that cannot bear it out.
func (c *catalog) checkLedger(started *proto.RunStarted, m *migration.Migration, node Node, pending []string) error {
	request, debtor := started.Request, c.debtor(node, started.Preview.Release)
	switch {
	case request.TrustLedger || request.SkipUnreachable && !node.Connected:
	case len(pending) > 0 && c.Ledger.Doubts(debtor):
		return fmt.Errorf("the master was restored from a backup, and %s may have run on %s after that was taken: its minion has not connected since, "+
			"or is too old to say. If it did, name it in the pillar migrations:skip; if not, run with --trust-ledger", m.Name, node.ID)
	case c.targets[m.Name] != nil && !among(c.targets[m.Name], node.ID):
	case c.Ledger.WentBack(m, debtor, c.releases):
		return fmt.Errorf("%s has gone back to %s since %s ran on it, and its minion cannot say whether that was undone too. "+
			"If it was, delete its key and enrol it with an empty data folder; if not, run with --trust-ledger", node.ID, c.releases[debtor.At], m.Name)
	}
	return nil
}

// checkResumedLedger is checkLedger for a run that a restore has brought back.
func (w World) checkResumedLedger(frozen *scope.Scope, resumed *proto.RunResumed) error {
	for _, node := range frozen.Started.Nodes {
		leftOut := frozen.Skips(node.Id) || resumed.SkipUnreachable && slices.Contains(resumed.Unreachable, node.Id)
		if frozen.Started.Request.Test || leftOut || len(frozen.Debts(node.Id)) == 0 {
			continue
		}
		if w.Ledger.Doubts(migration.Node{ID: node.Id, Enrolment: node.Enrolment}) {
			return fmt.Errorf("the master was restored from a backup, and migrations may have run on %s after that was taken: its minion has not connected since, "+
				"or is too old to say. Resume once it has, or with --skip %[1]s; or abort, and start a new run", node.Id)
		}
	}
	return nil
}
