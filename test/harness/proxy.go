package harness

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// A proxy takes in this many pieces before its sender has to wait, like a router with large buffers.
	piecesInFlight = 1024
	fastPiece      = 32 << 10
	limitedPiece   = 1500
	// A sleep that ends late by less than this costs a limited link none of its rate.
	sleepSlack = 20 * time.Millisecond
)

// Proxy forwards connections on loopback, as a network would that is far, narrow or partitioned.
type Proxy struct {
	Address string

	delay       atomic.Int64
	bandwidth   atomic.Pointer[Bandwidth]
	carried     atomic.Int64
	connections atomic.Int64

	mu      sync.Mutex
	flowing chan struct{} // closed unless it is cut
	cut     bool
	open    map[net.Conn]bool
}

// NewProxy listens on the host of target until the test ends.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	host, _, err := net.SplitHostPort(target)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", host+":0")
	require.NoError(t, err)
	p := &Proxy{Address: listener.Addr().String(), flowing: make(chan struct{}), open: map[net.Conn]bool{}}
	close(p.flowing)
	t.Cleanup(func() {
		_ = listener.Close()
		p.Cut(false)
	})
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go p.serve(conn, target)
		}
	}()
	return p
}

// Delay holds every byte back for so long in each direction, so a round trip takes twice that.
func (p *Proxy) Delay(oneWay time.Duration) *Proxy {
	p.delay.Store(int64(oneWay))
	return p
}

// Limit has the traffic pass through bandwidth, which other proxies may share. Nil lifts the limit.
func (p *Proxy) Limit(bandwidth *Bandwidth) *Proxy {
	p.bandwidth.Store(bandwidth)
	return p
}

// Cut stops the traffic, or lets it go on. Connections stay open meanwhile, as across a partition.
func (p *Proxy) Cut(cut bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if cut && !p.cut {
		p.flowing = make(chan struct{})
	} else if !cut && p.cut {
		close(p.flowing)
	}
	p.cut = cut
}

// Stall stops the traffic for a while, and returns when it goes on.
func (p *Proxy) Stall(length time.Duration) {
	p.Cut(true)
	time.Sleep(length)
	p.Cut(false)
}

// Drop closes the connections that are open, and loses what is on its way.
func (p *Proxy) Drop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for conn := range p.open {
		_ = conn.Close()
	}
}

// Carried returns how many bytes have been delivered, in both directions together.
func (p *Proxy) Carried() int { return int(p.carried.Load()) }

// Connections returns how many connections have been made.
func (p *Proxy) Connections() int { return int(p.connections.Load()) }

func (p *Proxy) await() {
	p.mu.Lock()
	flowing := p.flowing
	p.mu.Unlock()
	<-flowing
}

func (p *Proxy) serve(near net.Conn, target string) {
	defer near.Close()
	p.await()
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	p.connections.Add(1)
	p.mu.Lock()
	p.open[near], p.open[far] = true, true
	p.mu.Unlock()

	var both sync.WaitGroup
	both.Go(func() { p.pump(far, near, toTarget) })
	both.Go(func() { p.pump(near, far, fromTarget) })
	both.Wait()

	p.mu.Lock()
	delete(p.open, near)
	delete(p.open, far)
	p.mu.Unlock()
}

type piece struct {
	data []byte
	due  time.Time
}

func (p *Proxy) pump(to, from net.Conn, way direction) {
	pieces := make(chan piece, piecesInFlight)
	go p.read(from, pieces)
	for next := range pieces {
		time.Sleep(time.Until(next.due))
		p.bandwidth.Load().pass(way, len(next.data))
		p.await()
		if _, err := to.Write(next.data); err != nil {
			_ = from.Close()
			break
		}
		p.carried.Add(int64(len(next.data)))
	}
	_ = to.Close()
	for range pieces {
		continue // The reader may be waiting for room.
	}
}

// read ends with an empty piece, so that the end of a connection is delayed and cut like its bytes.
func (p *Proxy) read(from net.Conn, pieces chan<- piece) {
	defer close(pieces)
	buffer := make([]byte, fastPiece)
	for {
		room := buffer
		if p.bandwidth.Load() != nil {
			room = buffer[:limitedPiece]
		}
		size, err := from.Read(room)
		p.await()
		pieces <- piece{data: append([]byte(nil), room[:size]...), due: time.Now().Add(time.Duration(p.delay.Load()))}
		if err != nil {
			return
		}
	}
}

type direction int

const (
	toTarget direction = iota
	fromTarget
)

// Bandwidth is a rate in each direction. The connections that share it take turns.
type Bandwidth struct {
	bitsPerSecond int

	mu   sync.Mutex
	free [2]time.Time // when each direction has carried what it has been given
}

// NewBandwidth returns a Bandwidth of so many bits a second.
func NewBandwidth(bitsPerSecond int) *Bandwidth { return &Bandwidth{bitsPerSecond: bitsPerSecond} }

// pass returns when size bytes have had their turn. A nil Bandwidth has no limit.
func (b *Bandwidth) pass(way direction, size int) {
	if b == nil {
		return
	}
	b.mu.Lock()
	if now := time.Now(); now.Sub(b.free[way]) > sleepSlack {
		b.free[way] = now
	}
	b.free[way] = b.free[way].Add(time.Duration(size) * 8 * time.Second / time.Duration(b.bitsPerSecond))
	done := b.free[way]
	b.mu.Unlock()
	time.Sleep(time.Until(done))
}
