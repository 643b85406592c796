package fleet

import (
	"errors"
	"fmt"
	"time"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/master/internal/bus"
	"orch/master/internal/store"
	"orch/proto"
)

// DefaultCluster is the cluster of a node that was given none.
const DefaultCluster = "default"

// Node is an accepted node as it was at one moment. Nothing in it ever changes, so it may be read without the lock.
type Node struct {
	Key *proto.Key
	// Grains are the node's own, with id, roles and cluster as the master assigned them.
	// The pointer is new whenever they change.
	Grains *value.Dict
	// Session is new with each start of the minion, and empty until it has connected to this master process.
	Session string
	Link    *bus.Link
	// LeftAt is when its last connection ended, by the store's clock.
	LeftAt time.Duration
	// Moving is set if that was its master's doing, until it has found another.
	Moving bool

	facts *facts
	slot  int // in the index of targets
	// contested is the link that answered while another connection had the key.
	contested *bus.Link
}

// ID returns the node's ID.
func (n *Node) ID() string { return n.Key.Id }

// Connected reports whether the minion is there to take a job.
func (n *Node) Connected() bool { return n.Link.Alive() }

// Guessed reports whether a target may match the node only because it has never reported its grains.
func (n *Node) Guessed(expr *target.Expr) bool { return n.facts == nil && expr.ExcludesByFacts() }

// Version returns which orch the minion last said it is.
func (n *Node) Version() string { return n.facts.GetVersion() }

func (f *Fleet) setFacts(n *Node, facts *proto.NodeFacts) {
	grains, err := decodeGrains(facts.GetGrains())
	if err != nil {
		grains = value.NewDict() // A node that has sent none has only the assigned ones.
	}
	grains.Update(value.NewDict("id", n.Key.Id, "roles", value.ListOf(n.Key.Roles), "cluster", n.Key.Cluster))
	n.facts, n.Grains = f.pack(facts), grains.Sharing(f.lastGrains)
	if facts != nil {
		f.lastGrains = n.Grains
	}
}

func decodeGrains(encoded []byte) (*value.Dict, error) {
	if len(encoded) > wire.MaxGrains {
		return nil, fmt.Errorf("the grains take %d bytes, and the limit is %d", len(encoded), wire.MaxGrains)
	}
	v, err := wire.Unmarshal(encoded)
	if grains, isDict := v.(*value.Dict); isDict {
		return grains, nil
	}
	return nil, errors.Join(err, errors.New("the grains are not a dict"))
}

// ErrNotAccepted answers a call that was under way when its node's key went.
var ErrNotAccepted = errors.New("this node's key is not accepted")

// Hello marks a node as connected on link.
func (f *Fleet) Hello(tx *store.Tx, link *bus.Link, hello *proto.Hello) (*Node, error) {
	id := link.Peer.Name
	before := f.nodes[id]
	if before == nil {
		return nil, ErrNotAccepted
	} else if hello.Session == "" || len(hello.Session) > 64 || len(hello.Version) > 64 || len(hello.Machine) > longestMachine {
		return nil, errors.New("the hello is malformed")
	}
	if hello.EndedEnrolment != "" && hello.EndedEnrolment == before.Key.Enrolment {
		f.deleteAgain(tx, before.Key)
		return nil, ErrNotAccepted
	}
	if err := f.checkMachine(before, hello); err != nil {
		return nil, err
	}
	started := hello.Session != before.facts.GetSession()
	facts := &proto.NodeFacts{Id: id, Grains: hello.Grains, Version: hello.Version, Session: hello.Session, Machine: hello.Machine}
	if _, err := f.recordFacts(tx, before, facts); err != nil {
		return nil, err
	}
	f.arrive(before, hello.Session, link)
	f.presence(tx, "new", id)
	if started {
		f.feed.Publish(tx, "salt/minion/"+id+"/start", value.NewDict("id", id))
	}
	f.changed(tx, id)
	return f.nodes[id], nil
}

// LastArrival is when a node last connected to this master process for the first time or after moving, by the store's clock.
func (f *Fleet) LastArrival(*store.Tx) time.Duration { return f.lastArrival }

// Left notes the end of a link.
func (f *Fleet) Left(link *bus.Link) {
	f.store.Submit(func(tx *store.Tx) {
		id := link.Peer.Name
		if node := f.nodes[id]; node == nil || node.Link != link {
			return
		}
		f.edit(id, func(node *Node) { node.Link, node.LeftAt, node.Moving = nil, f.clock.Now(), link.Moving() })
		f.presence(tx, "lost", id)
		f.changed(tx, id)
	})
}

func (f *Fleet) presence(tx *store.Tx, change, id string) {
	data := value.NewDict("new", value.NewList(), "lost", value.NewList())
	data.Set(change, value.NewList(id))
	f.feed.Publish(tx, "salt/presence/change", data)
}

// SetGrains takes what a node says of itself.
func (f *Fleet) SetGrains(tx *store.Tx, id string, encoded []byte) error {
	node := f.nodes[id]
	if node == nil {
		return ErrNotAccepted
	}
	facts := &proto.NodeFacts{Id: id, Grains: encoded, Version: node.Version(), Session: node.facts.GetSession(), Machine: node.facts.GetMachine()}
	differs, err := f.recordFacts(tx, node, facts)
	if differs {
		f.changed(tx, id)
	}
	return err
}

func (f *Fleet) recordFacts(tx *store.Tx, node *Node, facts *proto.NodeFacts) (differs bool, err error) {
	if protobuf.Equal(facts, node.facts.unpack()) {
		return false, nil
	}
	if _, err := decodeGrains(facts.Grains); err != nil {
		return false, err
	}
	tx.Record(&proto.Record{Kind: &proto.Record_NodeFacts{NodeFacts: facts}})
	return true, nil
}
