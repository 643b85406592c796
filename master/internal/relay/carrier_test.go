package relay

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nkeys"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/rpc/wire"
	"orch/master/internal/bus"
	"orch/master/internal/pki"
	"orch/proto"
)

const patience, poll = time.Minute, time.Millisecond

// welcoming is a Service that lets every node in, and tells of the link of each call.
type welcoming struct {
	Service
	links chan *bus.Link
}

func (welcoming) Settings([]byte) ([]byte, error)                  { return []byte("settings"), nil }
func (welcoming) Occupied(context.Context, wire.Peer, string) bool { return false }
func (welcoming) Admit(wire.Peer, string) bool                     { return true }
func (welcoming) Standing(bus.Call) []byte                         { return []byte("welcomed") }
func (welcoming) Left(*bus.Link)                                   {}

func (w welcoming) Handle(_ context.Context, call bus.Call) ([]byte, error) {
	w.links <- call.Link
	return nil, nil
}

// passing is a Local that does nothing itself.
type passing struct{}

func (passing) Configure([]byte) error { return nil }
func (passing) Left(wire.Peer)         {}

func (passing) Handle(ctx context.Context, call bus.Call, active Active) ([]byte, error) {
	return active.Pass(ctx, call)
}

// carryNode returns the hub's link to a node behind gate, and what stops its carrier.
func carryNode(t *testing.T, gate *Gate) (link *bus.Link, stop func()) {
	t.Helper()
	ca, err := pki.Open(filepath.Join(t.TempDir(), "ca.pem"))
	require.NoError(t, err)
	own, err := bus.Start(bus.Config{Listen: "127.0.0.1:0", TLS: gate.Guard(ca.ServerTLS()), Log: zerolog.Nop()})
	require.NoError(t, err)
	t.Cleanup(own.Close)
	conn, service := connect(t), welcoming{links: make(chan *bus.Link, 1)}
	carrier := NewCarrier("a", conn, own, gate, passing{}, zerolog.Nop())
	require.NoError(t, own.Serve(carrier))
	require.NoError(t, own.Listen())
	ctx, cancel := context.WithCancel(t.Context())
	var carrying, serving sync.WaitGroup
	carrying.Go(func() { assert.NoError(t, carrier.Run(ctx)) })
	serving.Go(func() { assert.NoError(t, NewHub(conn, 1, zerolog.Nop()).Serve(t.Context(), service)) })
	stop = func() {
		cancel()
		carrying.Wait()
	}
	t.Cleanup(stop)
	t.Cleanup(serving.Wait)
	require.Eventually(t, gate.IsOpen, patience, poll)

	key, err := nkeys.CreateUser()
	require.NoError(t, err)
	trust := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: wire.ServerName}
	trust.RootCAs.AppendCertsFromPEM(ca.Bundle())
	node, err := wire.Dial(t.Context(), own.Address().String(), patience, wire.Peer{Kind: wire.Node, Name: "w1"}, key, trust)
	require.NoError(t, err)
	t.Cleanup(func() { node.Close() })
	require.NoError(t, node.Call(t.Context(), wire.Hello, &proto.Hello{}, &proto.Welcome{}))
	return <-service.links, stop
}

func TestACarrierThatStopsLeavesItsNodesMovingAndItsGateEmpty(t *testing.T) {
	t.Parallel()
	gate := NewGate()
	link, stop := carryNode(t, gate)
	require.EqualValues(t, 1, gate.connections.Load())
	stop()
	assert.Zero(t, gate.connections.Load())
	<-link.Ended()
	assert.True(t, link.Moving())
}

func TestANodeIsSilentOnlySinceAnOrderHasReachedIt(t *testing.T) {
	t.Parallel()
	link, _ := carryNode(t, NewGate())
	time.Sleep(100 * time.Millisecond)
	ordered := time.Now()
	link.Order(nil)
	require.Eventually(t, func() bool { return link.Silence() > 0 }, patience, poll)
	assert.LessOrEqual(t, link.Silence(), time.Since(ordered))
}
