package notify

import (
	"fmt"
	"time"

	"orch/internal/salt/value"
	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/proto"
)

// Nodes are looked at together from time to time, so that a thousand that go at once make one notification.

const (
	// How often they are looked at within LostAfter.
	looks = 4
	// How long a node may be away after a job has rebooted it.
	rebootTime = 15 * time.Minute
	// A large fleet takes up to this long to find a master that has just started.
	longestReturn = 5 * time.Minute
)

func alertRecord(alert *proto.NodeAlert) *proto.Record {
	return &proto.Record{Kind: &proto.Record_NodeAlert{NodeAlert: alert}}
}

func (n *Notifier) applyToNodes(record *proto.Record) {
	switch kind := record.Kind.(type) {
	case *proto.Record_NodeAlert:
		told := n.alerts[kind.NodeAlert.Type]
		for _, id := range kind.NodeAlert.Raised {
			told[id] = true
		}
		for _, id := range kind.NodeAlert.Cleared {
			delete(told, id)
		}
	case *proto.Record_KeyDeleted:
		id := kind.KeyDeleted.Id
		delete(n.alerts[nodeLost], id)
		delete(n.alerts[nodeDrifted], id)
		delete(n.rebootedMs, id)
	case *proto.Record_JobOutcome:
		outcome := kind.JobOutcome.Outcome
		// The reboot may have swallowed the result.
		mayReboot := outcome.Status == proto.NodeStatus_NODE_STATUS_OK || outcome.Status == proto.NodeStatus_NODE_STATUS_TIMEOUT
		if mayReboot && record.Mark.GetFunction() == "system.reboot" {
			n.rebootedMs[outcome.Node] = record.Mark.TimeMs
		}
	}
}

// jobEnded catches drift that comes and goes between two looks, as when a reaction fixes it.
func (n *Notifier) jobEnded(tx *store.Tx, job *proto.Job, outcome *proto.Outcome) {
	if !job.Highstate {
		return
	}
	id := outcome.Node
	switch status, told := n.Drift.Of(tx, id).GetStatus(), n.alerts[nodeDrifted][id]; {
	case status == proto.Drift_DRIFTED && !told:
		n.strayed[id] = true
	case status == proto.Drift_CLEAN && told:
		tx.Record(alertRecord(&proto.NodeAlert{Type: nodeDrifted, Cleared: []string{id}}))
	}
}

// Tick looks at the nodes if that is due.
func (n *Notifier) Tick() {
	if now := n.Clock.Now(); len(n.Webhooks) > 0 && now-n.lookedAt >= n.LostAfter/looks {
		n.lookedAt = now
		n.Store.Submit(func(tx *store.Tx) { n.look(tx, now) })
	}
}

func (n *Notifier) look(tx *store.Tx, now time.Duration) {
	lost, drifted := &proto.NodeAlert{Type: nodeLost}, &proto.NodeAlert{Type: nodeDrifted}
	var strayed []string
	for _, node := range n.Fleet.Nodes(tx) {
		id := node.ID()
		switch told := n.alerts[nodeLost][id]; {
		case node.Connected() && told:
			lost.Cleared = append(lost.Cleared, id)
		case !node.Connected() && !told && n.isLost(tx, node, now):
			lost.Raised = append(lost.Raised, id)
		}
		// One that is back from its reboot gets no more time than any other.
		if ms := n.rebootedMs[id]; ms != 0 && node.Connected() && time.Since(time.UnixMilli(ms)) > n.LostAfter {
			delete(n.rebootedMs, id)
		}
		status := n.Drift.Of(tx, id).GetStatus()
		if n.strayed[id] || status == proto.Drift_DRIFTED && !n.alerts[nodeDrifted][id] {
			strayed = append(strayed, id)
			if status != proto.Drift_CLEAN {
				drifted.Raised = append(drifted.Raised, id)
			}
		}
	}
	clear(n.strayed)
	for _, alert := range []*proto.NodeAlert{lost, drifted} {
		if len(alert.Raised)+len(alert.Cleared) > 0 {
			tx.Record(alertRecord(alert))
		}
	}
	n.tellOfNodes(tx, nodeLost, lost.Raised, "Lost: %s\nDetails: orchctl nodes")
	n.tellOfNodes(tx, nodeReturned, lost.Cleared, "Back after being lost: %s")
	n.tellOfNodes(tx, nodeDrifted, strayed, "Drifted from the highstate: %s\nDetails: orchctl drift")
}

// isLost reports whether a node that is away has been so for too long. The master's own downtime does not count.
func (n *Notifier) isLost(tx *store.Tx, node *fleet.Node, now time.Duration) bool {
	since := node.LeftAt
	if node.Session == "" {
		since = max(since, n.Clock.Grace(), min(n.Fleet.LastArrival(tx), longestReturn))
	}
	rebooting := n.Runs.AwaitsReboot(tx, node.ID()) || time.Since(time.UnixMilli(n.rebootedMs[node.ID()])) < rebootTime
	return now-since >= n.LostAfter && !rebooting
}

func (n *Notifier) tellOfNodes(tx *store.Tx, kind string, nodes []string, format string) {
	if len(nodes) > 0 {
		n.tell(tx, kind, fmt.Sprintf(format, some(nodes)), value.NewDict("nodes", value.ListOf(nodes)))
	}
}
