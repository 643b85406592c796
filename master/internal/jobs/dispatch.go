package jobs

import (
	"slices"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/proto"
)

// A larger call is fetched by the minion in bulk, instead of being pushed at it.
const maxPushedCall = 16 << 10

// advance gives nodes their turn until the window is full. The window is always
// the first unfinished nodes, so it is the same after a restart.
func (b *Board) advance(tx *store.Tx, j *job) {
	now := b.clock.Now()
	for ; j.next < len(j.spec.Nodes) && j.hasRoom(now); j.next++ {
		t := &j.lineup[j.next]
		if t.status.Final() {
			continue
		}
		if j.stopped() && t.status == proto.NodeStatus_NODE_STATUS_PENDING {
			b.conclude(tx, t, &proto.Outcome{Status: proto.NodeStatus_NODE_STATUS_SKIPPED, Comment: "the batch stopped at a failure"})()
			continue
		}
		if hold := b.holdAgainstOffer(tx, t); hold != nil {
			b.conclude(tx, t, heldOutcome(hold))()
			continue
		}
		t.since, t.heardAt = now, now
		t.active, j.active = true, j.active+1
		b.offered[t.node] = append(b.offered[t.node], t)
		b.order(tx, t)
	}
}

// stopped reports whether a batch has had too many failures to go on. Of one from a backup, it is not known who was spared.
func (j *job) stopped() bool {
	return j.spec.StopAfter > 0 && j.failures >= int(j.spec.StopAfter) && !j.restored
}

// order tells a node, if it is there, to take a job or to drop a killed one.
func (b *Board) order(tx *store.Tx, t *task) {
	node := b.fleet.Node(tx, t.node)
	if node == nil || !node.Connected() {
		return
	}
	packet, link := b.packOrder(t.job, node), node.Link
	t.sentAt = b.clock.Now()
	tx.After(func() { link.Order(packet) })
}

// packedOffer is a job's latest offer, which serves each further node that would get the same.
type packedOffer struct {
	offer  *proto.Offer
	packet []byte
}

func (p packedOffer) serves(j *job, node *fleet.Node) bool {
	return p.offer != nil && !j.spec.Sealed && p.offer.Snapshot == SnapshotOn(j.spec, node.ID()) &&
		p.offer.Cluster == node.Key.Cluster && slices.Equal(p.offer.Roles, node.Key.Roles)
}

// packOrder cannot fail: all that is in an order has been encoded before, for the log.
func (b *Board) packOrder(j *job, node *fleet.Node) []byte {
	if j.killed {
		packet, _ := wire.Pack(&proto.Order{Kind: &proto.Order_Kill{Kill: j.spec.Id}})
		return packet
	}
	if !j.packed.serves(j, node) {
		// If the call cannot be read, the minion asks for it and reports why.
		j.packed.offer, _ = b.offer(j, node)
		if len(j.spec.SealedCall) > maxPushedCall {
			j.packed.offer.Call = nil
		}
		j.packed.packet, _ = wire.Pack(&proto.Order{Kind: &proto.Order_Offer{Offer: j.packed.offer}})
	}
	return j.packed.packet
}

func (b *Board) offer(j *job, node *fleet.Node) (*proto.Offer, error) {
	call, err := b.callOf(j)
	offer := &proto.Offer{Job: j.spec.Id, Call: call, Snapshot: SnapshotOn(j.spec, node.ID()), Roles: node.Key.Roles, Cluster: node.Key.Cluster}
	if j.spec.Sealed {
		offer.Seal = b.sealOf(j.spec.Id, node.ID())
	}
	b.offerReview(j.spec, offer)
	return offer, err
}

// sealOf returns the key that keeps a sealed job's return out of its minion's journal.
func (b *Board) sealOf(job, node string) []byte {
	key, _ := b.sealer.Derive("return of " + job + " on " + node) // only a key too long to derive is an error
	return key
}

func (b *Board) callOf(j *job) (*proto.Call, error) {
	if j.call == nil {
		plain, err := b.sealer.Unseal(j.spec.SealedCall)
		if err != nil {
			return nil, err
		}
		var call proto.Call
		if err := protobuf.Unmarshal(plain, &call); err != nil {
			return nil, err
		}
		j.call = &call
	}
	return j.call, nil
}

// settle gives a task its final status, and the next node its turn.
func (b *Board) settle(tx *store.Tx, t *task, outcome *proto.Outcome) {
	if t.active && mayHaveRun(outcome.Status) {
		t.job.rest(b.clock.Now())
	}
	tell := b.conclude(tx, t, outcome)
	b.advance(tx, t.job)
	tell()
}

// conclude records a task's final status, and returns what tells of it.
func (b *Board) conclude(tx *store.Tx, t *task, outcome *proto.Outcome) (tell func()) {
	event := b.feed.Record(tx, b.recordOf(t, outcome), t.job.spec.Function)
	return func() {
		b.feed.Tell(tx, event)
		for _, observer := range b.observers {
			observer(tx, t.job.spec, outcome)
		}
	}
}

func (b *Board) recordOf(t *task, outcome *proto.Outcome) *proto.Record {
	outcome.Node = t.node
	if t.job.spec.Sealed {
		outcome = protobuf.CloneOf(outcome)
		outcome.Return = b.sealer.Seal(outcome.Return)
	}
	return &proto.Record{Kind: &proto.Record_JobOutcome{JobOutcome: &proto.JobOutcome{Job: t.job.spec.Id, Outcome: outcome}}}
}
