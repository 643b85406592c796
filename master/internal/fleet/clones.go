package fleet

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/master/internal/bus"
	"orch/master/internal/store"
	"orch/proto"
)

// A minion closes its connection before it opens another. So if the first still answers when
// a second arrives, two machines have the key, and the one that came first keeps the node.

const (
	// How long the first connection has to answer, beside its round trips.
	probePatience = 2 * time.Second
	// How long a node's place is kept for its machine, once that could have dialled again.
	keptPlace = 5 * time.Second

	maxClones      = 8
	longestMachine = 64
)

// probe is a ping that is not a job.
type probe struct {
	link     *bus.Link
	answered context.CancelFunc
}

// Occupied reports whether a node's minion is connected and answers, when another connection has proved its key.
func (f *Fleet) Occupied(ctx context.Context, id, public string) bool {
	var node *Node
	f.store.View(func(*store.Tx) { node = f.nodes[id] })
	if node == nil || node.Key.PublicKey != public || !node.Connected() {
		return false
	}
	// A clone keeps dialling, and must not win against a node that is too busy to answer in time.
	if node.contested == node.Link && len(node.Key.Clones) > 0 && node.Link.Silence() < probePatience {
		return true
	}
	if !f.answers(ctx, node.Link) {
		return false
	}
	f.store.View(func(*store.Tx) { f.edit(id, func(now *Node) { now.contested = node.Link }) })
	return true
}

func (f *Fleet) answers(ctx context.Context, link *bus.Link) bool {
	offer := &proto.Offer{Job: rand.Text(), Call: &proto.Call{Function: "test.ping"}}
	packet, err := wire.Pack(&proto.Order{Kind: &proto.Order_Offer{Offer: offer}})
	if err != nil {
		return false
	}
	answer, answered := context.WithCancel(context.Background())
	defer answered()
	f.probes.Store(offer.Job, probe{link, answered})
	defer f.probes.Delete(offer.Job)
	link.Order(packet)
	select {
	case <-answer.Done():
		return true
	case <-link.Ended():
	case <-ctx.Done():
	case <-time.After(probePatience + 2*link.RoundTrip()):
	}
	return false
}

// AnswersProbe reports whether a result is the answer to Occupied, and so of no job.
func (f *Fleet) AnswersProbe(link *bus.Link, job string) bool {
	found, is := f.probes.Load(job)
	if is && found.(probe).link == link {
		found.(probe).answered()
	}
	return is
}

// isOther reports whether a machine is known not to be the one that the node last connected from.
func (n *Node) isOther(machine string) bool {
	own := n.facts.GetMachine()
	return machine != "" && own != "" && machine != own
}

func (n *Node) isClone(machine string) bool {
	return n.isOther(machine) && slices.ContainsFunc(n.Key.Clones, func(clone *proto.Clone) bool { return clone.Machine == machine })
}

// isCopy reports whether a machine that has the node's key can give that up, and the node still have it.
func (n *Node) isCopy(machine string) bool {
	return n.isClone(machine) || machine != "" && n.Connected() && (n.isOther(machine) || len(n.Key.Clones) > 0)
}

func errClone(id string) error {
	return wire.Unavailable("this machine has the key of %s, which is another machine; %s", id, wire.CloneRemedy)
}

// keepOut answers a minion that asks to enrol with an accepted key, as one does that Occupied has turned away.
func (f *Fleet) keepOut(tx *store.Tx, node *Node, clone *proto.Clone) error {
	if !node.Connected() || node.contested != node.Link {
		return nil
	}
	if !node.isOther(clone.Machine) {
		// It may also be the node itself after a reboot, so the connection is asked again at its next try.
		f.edit(node.ID(), func(node *Node) { node.contested = nil })
		clone.Machine = ""
	}
	known := clone.Machine == "" && len(node.Key.Clones) > 0 || node.isClone(clone.Machine)
	if !known && len(node.Key.Clones) < maxClones {
		f.recordClone(tx, node, clone)
	}
	return errClone(node.ID())
}

func (f *Fleet) recordClone(tx *store.Tx, node *Node, clone *proto.Clone) {
	key := protobuf.CloneOf(node.Key)
	key.Clones = append(key.Clones, clone)
	tx.Record(&proto.Record{Kind: &proto.Record_Key{Key: key}})
	f.config.Log.Warn().Str("node", key.Id).Str("address", clone.Address).Msg("a second machine has this node's key, and is kept out; " + wire.CloneRemedy)
	f.feed.Publish(tx, "salt/key", value.NewDict("act", "clone", "id", key.Id, "address", clone.Address))
}

// checkMachine keeps a clone from taking the place of a node that is away.
func (f *Fleet) checkMachine(node *Node, hello *proto.Hello) error {
	if node.isClone(hello.Machine) {
		return errClone(node.ID())
	}
	untold := slices.ContainsFunc(node.Key.Clones, func(clone *proto.Clone) bool { return clone.Machine == "" })
	if !node.isOther(hello.Machine) && (!untold || hello.Session == node.facts.GetSession()) {
		return nil
	}
	left := node.LeftAt
	if node.Session == "" {
		left = f.clock.Grace()
	} else if node.Moving {
		left += MoveGrace
	}
	// With a link, its end has not been noted yet.
	if node.Link != nil || f.clock.Now() < left+keptPlace {
		return wire.Unavailable("the node %s was last another machine, which has a few seconds to come back", node.ID())
	}
	return nil
}

// forgetClone is for a machine that has a key of its own now.
func (f *Fleet) forgetClone(tx *store.Tx, machine string) {
	if machine == "" {
		return
	}
	for id := range maps.Clone(f.cloned) {
		key := protobuf.CloneOf(f.keys[id])
		key.Clones = slices.DeleteFunc(key.Clones, func(clone *proto.Clone) bool { return clone.Machine == machine })
		if len(key.Clones) < len(f.keys[id].Clones) {
			tx.Record(&proto.Record{Kind: &proto.Record_Key{Key: key}})
		}
	}
}
