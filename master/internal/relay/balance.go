package relay

import (
	"cmp"
	"math"
	"slices"
	"time"

	"orch/internal/rpc/wire"
)

const (
	// Nodes come by themselves in the first beats after a master has attached.
	settlingBeats = 5
	// Two masters may differ by so many nodes, and by one part in leewayShare of the fleet.
	leeway, leewayShare = 8, 20
	movesPerBeat        = 200
	// A node that has called more lately may be between two steps of a run.
	idleAfter = 5 * time.Second
)

// spread is the state of the balancing since a master last attached.
type spread struct {
	beats int
	// asked holds who has been sent away from where. A node that can reach no other master comes back, and then stays.
	asked map[move]bool
}

type move struct{ node, master string }

func (f *far) move() move { return move{f.link.Peer.Name, f.line.master} }

// balance ends idle connections on the masters that carry too many nodes. Their minions then dial the next master.
func (h *Hub) balance() {
	for _, f := range h.surplus() {
		if !h.service.HasJob(f.link.Peer.Name) {
			h.sendAway(f)
		}
	}
}

// surplus returns the nodes that are to move at this beat.
func (h *Hub) surplus() (nodes []*far) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.spread.beats++; h.spread.beats <= settlingBeats {
		return nil
	}
	lines, total, fewest := h.openLines(), 0, math.MaxInt
	for _, l := range lines {
		total, fewest = total+l.nodes, min(fewest, l.nodes)
	}
	for _, l := range lines {
		// A master may be far ahead of the emptiest, and still have less than its share.
		if excess := l.nodes - total/len(lines); excess > 0 && l.nodes-fewest > leeway+total/leewayShare {
			nodes = append(nodes, h.latest(l, excess)...)
		}
	}
	return nodes
}

// latest returns the quiet ones of those that came last. So after the loss of a master, only its nodes move again.
func (h *Hub) latest(l *line, count int) (nodes []*far) {
	for _, f := range l.seats {
		if f.isIn && f.link.Peer.Kind == wire.Node && !h.spread.asked[f.move()] {
			nodes = append(nodes, f)
		}
	}
	slices.SortFunc(nodes, func(a, b *far) int { return cmp.Compare(b.number, a.number) })
	isBusy := func(f *far) bool { return time.Since(f.calledAt) < idleAfter }
	nodes = slices.DeleteFunc(nodes[:min(len(nodes), count)], isBusy)
	return nodes[:min(len(nodes), movesPerBeat)]
}

func (h *Hub) sendAway(f *far) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.spread.asked == nil {
		h.spread.asked = map[move]bool{}
	}
	h.spread.asked[f.move()] = true
	f.end(errMoving)
}
