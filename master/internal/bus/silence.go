package bus

import (
	"time"

	"orch/internal/daemon/idle"
	"orch/internal/rpc/wire"
)

// NATS's own pings find dead operators, and dead minions where the kernel does not count a socket's bytes.
// They are rare, since each connection's timer wakes the master.
const ownPingInterval = 30 * time.Second

// watchSilence ends the links of minions that have stopped pinging, until the bus closes.
func (b *Bus) watchSilence() {
	for idle.Pause(b.ctx, idle.About(wire.PingInterval)) {
		b.endSilent(wire.LongestSilence)
	}
}

func (b *Bus) endSilent(longest func(roundTrip time.Duration) time.Duration) {
	b.mu.RLock()
	nodes := make([]*Link, 0, len(b.links))
	for peer, link := range b.links {
		if peer.Kind == wire.Node {
			nodes = append(nodes, link)
		}
	}
	b.mu.RUnlock()
	for _, link := range nodes {
		if silence := link.Silence(); silence != unknownSilence && silence > longest(link.RoundTrip()) {
			b.mu.Lock()
			b.end(link)
			b.mu.Unlock()
		}
	}
}
