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
	// A node that has a job calls more often than this.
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
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.spread.beats++; h.spread.beats <= settlingBeats {
		return
	}
	lines, total, fewest := h.openLines(), 0, math.MaxInt
	for _, l := range lines {
		total, fewest = total+l.nodes, min(fewest, l.nodes)
	}
	for _, l := range lines {
		if l.nodes-fewest > leeway+total/leewayShare {
			h.sendAway(l, l.nodes-total/len(lines))
		}
	}
}

// sendAway takes those that came last. So after the loss of a master, only its nodes move again.
func (h *Hub) sendAway(l *line, surplus int) {
	var latest []*far
	for _, f := range l.seats {
		if f.isIn && f.link.Peer.Kind == wire.Node && !h.spread.asked[f.move()] {
			latest = append(latest, f)
		}
	}
	slices.SortFunc(latest, func(a, b *far) int { return cmp.Compare(b.number, a.number) })
	isBusy := func(f *far) bool { return time.Since(f.calledAt) < idleAfter }
	latest = slices.DeleteFunc(latest[:min(len(latest), surplus)], isBusy)
	if h.spread.asked == nil {
		h.spread.asked = map[move]bool{}
	}
	for _, f := range latest[:min(len(latest), movesPerBeat)] {
		h.spread.asked[f.move()] = true
		f.end(errMoving)
	}
}
