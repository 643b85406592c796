package fleet

import (
	"time"

	"orch/master/internal/bus"
	"orch/master/internal/store"
	"orch/proto"
)

// MoveGrace is how long a node gets to find another master, once its own no longer carries it.
const MoveGrace = 30 * time.Second

// IsUp reports whether a node is connected, or is on its way from one master to another. A job waits for that.
func (c Census) IsUp(node *Node) bool {
	if node.Link != nil {
		return node.Link.Alive() || node.Link.Moving()
	}
	return node.Moving && c.now < node.LeftAt+MoveGrace
}

// Rejoin is Hello for a connection that has outlasted the master that welcomed it. It returns nil unless the
// minion is still the last that said hello, with the same key, and has not been asked for a new one.
func (f *Fleet) Rejoin(tx *store.Tx, link *bus.Link, standing *proto.Standing) *Node {
	id := link.Peer.Name
	before := f.nodes[id]
	if before == nil || before.Connected() || before.Key.Rotate || before.Key.PublicKey != standing.PublicKey {
		return nil
	} else if standing.Session == "" || standing.Session != before.facts.GetSession() {
		return nil
	}
	f.arrive(before, standing.Session, link)
	// Otherwise nobody was told that it had gone.
	if before.Session != "" && before.Link == nil {
		f.presence(tx, "new", id)
	}
	f.changed(tx, id)
	return f.nodes[id]
}

func (f *Fleet) arrive(before *Node, session string, link *bus.Link) {
	if before.Session == "" || before.Moving {
		f.lastArrival = f.clock.Now()
	}
	f.edit(before.ID(), func(node *Node) { node.Session, node.Link, node.Moving = session, link, false })
}
