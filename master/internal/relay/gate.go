package relay

import (
	"crypto/tls"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// It is less than a minion waits for a master's first byte.
	gateWait = 3 * time.Second
	// One part in so many of the files that the process may open is kept from peers.
	spareFilesShare = 16
)

var errShut = errors.New("this master takes no peer now")

// Gate keeps peers from a handshake with a master that cannot serve them, so that they dial another.
type Gate struct {
	// Shut turns peers away at once while there is no trunk. Otherwise they wait a moment, as for an election.
	Shut atomic.Bool

	// connections counts the seats, and those who wait.
	connections atomic.Int64
	capacity    int64

	mu     sync.Mutex
	trunk  *trunk
	opened chan struct{} // closed and replaced with each trunk
}

// NewGate returns one that is not open.
func NewGate() *Gate {
	g := &Gate{opened: make(chan struct{}), capacity: math.MaxInt64}
	var files unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &files) == nil {
		g.capacity = int64(min(files.Cur-files.Cur/spareFilesShare, math.MaxInt64))
	}
	return g
}

// Guard returns config with the gate before each handshake.
func (g *Gate) Guard(config *tls.Config) *tls.Config {
	config = config.Clone()
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (unchanged *tls.Config, err error) {
		if !g.pass() {
			_ = hello.Conn.Close() // or the peer would be told of an internal error
			return nil, errShut
		}
		return unchanged, nil
	}
	return config
}

func (g *Gate) pass() bool {
	defer g.connections.Add(-1)
	if g.connections.Add(1) > g.capacity {
		return false
	}
	g.mu.Lock()
	opened := g.opened
	g.mu.Unlock()
	if !g.IsOpen() && !g.Shut.Load() {
		select {
		case <-opened:
		case <-time.After(gateWait):
		}
	}
	return g.IsOpen()
}

// IsOpen reports whether this master has a trunk to an active one. A nil Gate is not open.
func (g *Gate) IsOpen() bool { return g != nil && g.current() != nil }

// current returns nil unless the gate is open.
func (g *Gate) current() *trunk {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.trunk.alive() {
		return nil
	}
	return g.trunk
}

func (g *Gate) open(t *trunk) {
	g.mu.Lock()
	defer g.mu.Unlock()
	close(g.opened)
	g.trunk, g.opened = t, make(chan struct{})
}
