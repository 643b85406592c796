package relay

import (
	"math"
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
			h.sendAway(l, min(l.nodes-total/len(lines), movesPerBeat))
		}
	}
}

func (h *Hub) sendAway(l *line, count int) {
	if h.spread.asked == nil {
		h.spread.asked = map[move]bool{}
	}
	for _, f := range l.seats {
		which := move{f.link.Peer.Name, l.master}
		if count <= 0 {
			return
		} else if f.isIn && f.link.Peer.Kind == wire.Node && time.Since(f.calledAt) > idleAfter && !h.spread.asked[which] {
			h.spread.asked[which] = true
			f.end(errMoving)
			count--
		}
	}
}
