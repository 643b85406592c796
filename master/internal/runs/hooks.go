package runs

import (
	"fmt"
	"strings"
	"time"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/plan/migration"
	"orch/internal/rpc/wire"
	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/orchestrate"
	"orch/proto"
)

// What keeps the ledger true to the nodes, so that no hook runs twice and none is passed over.

func inLedger(node *fleet.Node) migration.Node {
	return migration.Node{ID: node.ID(), Enrolment: node.Key.Enrolment, Cluster: node.Key.Cluster}
}

func enter(tx *store.Tx, entries ...*proto.LedgerEntry) {
	if len(entries) > 0 {
		tx.Record(wrap(&proto.RunRecord{Ledger: entries}))
	}
}

// doubtNodes follows a restore: hooks may have run on any node since the backup was taken.
func (d *Driver) doubtNodes(tx *store.Tx) {
	for _, node := range d.Fleet.Nodes(tx) {
		d.ledger.Record(migration.Doubt(inLedger(node)))
	}
}

// endDoubts keeps the operator's word that the ledger is right about the nodes of a run.
func (d *Driver) endDoubts(tx *store.Tx, started *proto.RunStarted) {
	if !started.Request.TrustLedger || started.Request.Test {
		return
	}
	var notes []*proto.LedgerEntry
	for _, due := range started.Preview.Due {
		if node := d.Fleet.Node(tx, due.Node); node != nil && d.ledger.Doubts(inLedger(node)) {
			notes = append(notes, migration.Trust(inLedger(node)))
		}
	}
	enter(tx, notes...)
}

// Hello squares the ledger with the record of a minion that has just connected. An older minion has none.
func (d *Driver) Hello(tx *store.Tx, node *fleet.Node, own *proto.HookRecord) {
	if own == nil {
		delete(d.keepers, node.ID())
		return
	}
	d.keepers[node.ID()] = true
	if undone := d.ledger.Undo(inLedger(node), own, time.Now().UnixMilli()); len(undone) > 0 {
		d.Log.Warn().Str("node", node.ID()).Msg("the node has gone back to before hooks that it had run, and they are pending again")
		enter(tx, undone...)
		d.noteRelease(tx, node)
	}
	d.TakeHooks(tx, node, own)
}

// TakeHooks adds a node's record to the ledger, and tells the node what that lacks.
func (d *Driver) TakeHooks(tx *store.Tx, node *fleet.Node, own *proto.HookRecord) {
	enter(tx, d.ledger.Learn(inLedger(node), own, time.Now().UnixMilli())...)
	if told := d.ledger.Tell(inLedger(node), own); told != nil {
		tell(tx, node, told)
	}
}

// tell has a node add to its record. If that is lost, its next hello shows what it lacks.
func tell(tx *store.Tx, node *fleet.Node, hooks *proto.HookRecord) {
	tx.After(func() {
		if packet, err := wire.Pack(&proto.Order{Kind: &proto.Order_Hooks{Hooks: hooks}}); err == nil && node.Connected() {
			node.Link.Order(packet)
		}
	})
}

// tellOfPlans has nodes keep the hooks that have run for them on the master.
func (d *Driver) tellOfPlans(tx *store.Tx, entries []*proto.LedgerEntry) {
	for _, entry := range entries {
		node := d.Fleet.Node(tx, entry.Node)
		ranHere := entry.Status == proto.HookStatus_HOOK_STATUS_DONE && strings.HasPrefix(entry.Hook, migration.PlanPrefix)
		if ranHere && node != nil && node.Key.Enrolment == entry.Enrolment {
			tell(tx, node, migration.RecordOf(entry))
		}
	}
}

// TakeResult follows the board's Finish. A success counts in the ledger even if its run has stopped waiting.
func (d *Driver) TakeResult(tx *store.Tx, node *fleet.Node, result *proto.Result) {
	if result.Status == proto.NodeStatus_NODE_STATUS_OK {
		enter(tx, d.ledger.Succeeded(inLedger(node), result.Job, time.Now().UnixMilli())...)
	}
}

func (d *Driver) noteRelease(tx *store.Tx, node *fleet.Node) {
	enter(tx, d.ledger.Arrived(inLedger(node), migration.Release(node.Grains))...)
}

// verdict is how a job ends on a node that it is not sent to.
type verdict struct {
	status  proto.NodeStatus
	comment string
}

// consultLedger returns why a job is not to go to a node, or nil.
func (d *Driver) consultLedger(tx *store.Tx, r *run, job *orchestrate.Job, id string) *verdict {
	node := d.Fleet.Node(tx, id)
	if node == nil {
		return nil
	}
	if job.SetsRelease {
		if undone := d.ledger.UndoneSince(inLedger(node), r.summary.StartedMs); undone != "" {
			return &verdict{proto.NodeStatus_NODE_STATUS_FAILED, "it has gone back to before the migration " + undone + " since the run began; start a new run"}
		}
	}
	if job.Once == nil {
		return nil
	}
	entry, isHook := d.ledger.Entry(job.Once.Migration, job.Once.Hook, inLedger(node)), job.Call.Hook != nil
	switch {
	case entry.GetStatus() == proto.HookStatus_HOOK_STATUS_DONE:
		if !isHook {
			// A plan may run again for other nodes, so its step's late success counts once.
			spent := protobuf.CloneOf(entry)
			spent.Status, spent.Job, spent.Replaces = proto.HookStatus_HOOK_STATUS_FAILED, "", true
			enter(tx, spent)
		}
		return &verdict{status: proto.NodeStatus_NODE_STATUS_OK}
	case isHook && d.keepers[id]:
		// The job waits its turn there, and then the minion looks in its own record.
	case d.Jobs.MayStillRun(tx, entry.GetJob(), node):
		return &verdict{proto.NodeStatus_NODE_STATUS_UNREACHABLE,
			fmt.Sprintf("its earlier job may still be running; wait for that, or end it with: orchctl jobs kill %s", entry.Job)}
	}
	return nil
}
