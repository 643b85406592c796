package bus

import (
	"maps"
	"slices"

	"github.com/nats-io/nats-server/v2/server"
)

// How many bytes a connection may leave unread.
const (
	// The master's own take in what the whole fleet sends.
	ownPending = 1 << 30
	// NATS ends a peer's at peerPending, whatever it has asked for, pongs and errors included.
	// From three quarters of that on it drops answers in silence, so the bus cuts the peer off before.
	peerPending = 32 << 20
	maxUnread   = 16 << 20
	// Asking costs by the number of connections.
	askAfterBytes = 2 << 20
)

// sent counts bytes that were sent to a peer, and cuts it off if it leaves too many unread.
func (l *Link) sent(size int) {
	if total := l.sentBytes.Add(int64(size)); total/askAfterBytes != (total-int64(size))/askAfterBytes {
		go l.checkUnread()
	}
}

func (l *Link) checkUnread() {
	l.bus.mu.RLock()
	clients := slices.Collect(maps.Keys(l.clients))
	l.bus.mu.RUnlock()
	for _, client := range clients {
		found, err := l.bus.server.Connz(&server.ConnzOptions{CID: client})
		if err == nil && len(found.Conns) == 1 && found.Conns[0].Pending > maxUnread {
			l.bus.bar(l, "it does not read what it asks for")
		}
	}
}
