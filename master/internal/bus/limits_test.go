package bus

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/rpc/wire"
	"orch/master/internal/pki"
	"orch/proto"
)

const patience = 90 * time.Second

// openDoor admits everyone, and gives each call a full packet.
type openDoor struct{ calls atomic.Int64 }

func (*openDoor) Occupied(context.Context, wire.Peer, string) bool { return false }
func (*openDoor) Admit(wire.Peer, string) bool                     { return true }
func (*openDoor) Left(*Link)                                       {}

func (d *openDoor) Handle(context.Context, Call) ([]byte, error) {
	d.calls.Add(1)
	return make([]byte, wire.PartSize), nil
}

type testBus struct {
	*Bus
	door  openDoor
	roots *x509.CertPool
}

func startOpen(t *testing.T) *testBus {
	t.Helper()
	ca, err := pki.Open(filepath.Join(t.TempDir(), "ca.pem"))
	require.NoError(t, err)
	b := &testBus{roots: x509.NewCertPool()}
	b.roots.AppendCertsFromPEM(ca.Bundle())
	b.Bus, err = Start(Config{Listen: "127.0.0.1:0", StoreDir: t.TempDir(), TLS: ca.ServerTLS(), Log: zerolog.Nop()})
	require.NoError(t, err)
	t.Cleanup(b.Close)
	require.NoError(t, b.Listen())
	require.NoError(t, b.Serve(&b.door))
	return b
}

func (b *testBus) dial(t *testing.T, peer wire.Peer, options ...nats.Option) *nats.Conn {
	t.Helper()
	key, err := nkeys.CreateUser()
	require.NoError(t, err)
	public, err := key.PublicKey()
	require.NoError(t, err)
	conn, err := nats.Connect("tls://"+b.Address().String(), append(options, nats.Name(peer.String()), nats.Nkey(public, key.Sign), nats.NoReconnect(),
		nats.Secure(&tls.Config{RootCAs: b.roots, ServerName: wire.ServerName}), nats.TLSHandshakeFirst(), nats.Timeout(patience))...)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func TestStrangersWhoFillEveryPlaceLoseTheirOwn(t *testing.T) {
	b := startOpen(t)
	client := uint64(1 << 32)
	join := func(name, address string) wire.Peer {
		peer := wire.Peer{Kind: wire.Stranger, Name: name}
		client++
		require.True(t, b.join(peer, name, client, originOf(net.TCPAddrFromAddrPort(netip.MustParseAddrPort(address)))))
		return peer
	}
	early := join("early", "192.0.2.1:1")
	for i := range maxStrangers + 10 {
		join(fmt.Sprint(i), fmt.Sprintf("[2001:db8::%x]:1", i))
	}
	late := join("late", "192.0.2.2:1")
	b.mu.RLock()
	defer b.mu.RUnlock()
	assert.Len(t, b.links, maxStrangers)
	assert.True(t, b.links[early].Alive())
	assert.True(t, b.links[late].Alive())
}

func TestABurstFromTheWholeFleetIsNotLostWhileTheMasterIsBusy(t *testing.T) {
	const nodes, each = 6, 16
	b := startOpen(t)
	packet, err := wire.Pack(&proto.FileResponse{Data: make([]byte, 900<<10)})
	require.NoError(t, err)
	conns := map[wire.Peer]*nats.Conn{}
	for i := range nodes {
		peer := wire.Peer{Kind: wire.Node, Name: fmt.Sprint("w", i)}
		conns[peer] = b.dial(t, peer)
	}
	b.mu.Lock()
	for peer, conn := range conns {
		for range each {
			assert.NoError(t, conn.Publish(peer.Up("bulk.job.result"), packet))
		}
		assert.NoError(t, conn.FlushTimeout(patience))
	}
	b.mu.Unlock()
	assert.Eventually(t, func() bool { return b.door.calls.Load() == nodes*each }, patience, 10*time.Millisecond)
}

// deafConn stops reading when it is told to.
type deafConn struct {
	net.Conn
	deaf  atomic.Bool
	until <-chan struct{}
}

func (c *deafConn) Dial(network, address string) (_ net.Conn, err error) {
	c.Conn, err = net.Dial(network, address)
	return c, err
}

func (c *deafConn) Read(data []byte) (int, error) {
	if c.deaf.Load() {
		<-c.until
	}
	return c.Conn.Read(data)
}

func TestAPeerThatDoesNotReadIsCutOff(t *testing.T) {
	b, peer := startOpen(t), wire.Peer{Kind: wire.Node, Name: "deaf"}
	socket := &deafConn{until: t.Context().Done()}
	conn := b.dial(t, peer, nats.SetCustomDialer(socket))
	_, err := conn.SubscribeSync(peer.Inbox() + ".>")
	require.NoError(t, err)
	packet, err := wire.Pack(&proto.Empty{})
	require.NoError(t, err)
	b.mu.RLock()
	link := b.links[peer]
	b.mu.RUnlock()
	socket.deaf.Store(true)
	// Too few for the queue's limit, and far less than NATS would hold.
	for range 8 * maxUnread / wire.PartSize {
		_ = conn.PublishRequest(peer.Up("bulk.file"), peer.Inbox()+".x", packet) // it may be cut off already
	}
	require.Eventually(t, func() bool {
		link.checkUnread()
		return !link.Alive()
	}, patience, 10*time.Millisecond)
}
