package harness

import (
	"net"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// Proxy forwards connections on loopback. While it is cut they stay open and carry nothing, as across a partition.
type Proxy struct {
	Address string

	mu      sync.Mutex
	flowing chan struct{} // closed unless it is cut
	cut     bool
}

// NewProxy listens on the host of target until the test ends.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	host, _, err := net.SplitHostPort(target)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", host+":0")
	require.NoError(t, err)
	p := &Proxy{Address: listener.Addr().String(), flowing: make(chan struct{})}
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

// Cut stops the traffic, or lets it go on.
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
	go p.pump(far, near)
	p.pump(near, far)
}

func (p *Proxy) pump(to, from net.Conn) {
	defer to.Close()
	buffer := make([]byte, 32<<10)
	for {
		size, readErr := from.Read(buffer)
		p.await()
		if _, err := to.Write(buffer[:size]); err != nil || readErr != nil {
			return
		}
	}
}
