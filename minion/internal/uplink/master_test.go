package uplink

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/daemon/certificate"
	"orch/internal/rpc/wire"
	"orch/proto"
)

const patience = 90 * time.Second

// master is a real NATS server, at which the test itself takes each call.
type master struct {
	t      *testing.T
	ca     *x509.Certificate
	server *server.Server
	calls  chan *nats.Msg
	nodes  sync.Map // the keys that may connect as a node
}

func startMaster(t *testing.T) *master {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	der, err := certificate.Issue(x509.Certificate{DNSNames: []string{wire.ServerName}, IsCA: true, BasicConstraintsValid: true}, 1, public, nil, private)
	require.NoError(t, err)
	m := &master{t: t, calls: make(chan *nats.Msg, 256)}
	m.ca, err = x509.ParseCertificate(der)
	require.NoError(t, err)
	m.server, err = server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, NoLog: true, CustomClientAuthentication: m, AlwaysEnableNonce: true,
		TLSConfig:         &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}},
		TLSHandshakeFirst: true, TLSTimeout: patience.Seconds(), AuthTimeout: patience.Seconds(),
	})
	require.NoError(t, err)
	m.server.Start()
	t.Cleanup(m.server.Shutdown)
	require.True(t, m.server.ReadyForConnections(patience))
	own, err := nats.Connect("", nats.InProcessServer(m.server), nats.Timeout(patience))
	require.NoError(t, err)
	t.Cleanup(own.Close)
	for _, lane := range []wire.Lane{wire.Control, wire.Bulk} {
		_, err = own.ChanSubscribe(lane.Subject(), m.calls)
		require.NoError(t, err)
	}
	require.NoError(t, own.FlushTimeout(patience))
	return m
}

// Check implements server.Authentication.
func (m *master) Check(client server.ClientAuthentication) bool {
	_, known := m.nodes.Load(client.GetOpts().Nkey)
	return known || wire.ParsePeer(client.GetOpts().Name).Kind != wire.Node
}

func (m *master) accept(key string) { m.nodes.Store(key, true) }

// call is one that the master has yet to answer.
type call struct {
	t       *testing.T
	message *nats.Msg
}

// hears requires the next call to be the one named, such as "node hello", and decodes it into request.
func (m *master) hears(want string, request protobuf.Message) call {
	m.t.Helper()
	for {
		select {
		case <-time.After(patience):
			require.FailNow(m.t, "the master did not hear "+want)
		case message := <-m.calls:
			peer, method, _ := wire.ParseUp(message.Subject)
			if method == wire.Alive {
				continue
			}
			require.Equal(m.t, want, fmt.Sprint(peer.Kind, " ", method))
			var packet proto.Packet
			require.NoError(m.t, errors.Join(protobuf.Unmarshal(message.Data, &packet), protobuf.Unmarshal(packet.Body, request)))
			return call{m.t, message}
		}
	}
}

func (m *master) welcomes(welcome *proto.Welcome) *proto.Hello {
	m.t.Helper()
	var hello proto.Hello
	welcome.CaBundle = []byte(certificate.PEM(m.ca.Raw))
	m.hears("node hello", &hello).answer(welcome)
	return &hello
}

// hangsUp ends the node's connection.
func (m *master) hangsUp() {
	m.t.Helper()
	open, err := m.server.Connz(nil)
	require.NoError(m.t, err)
	for _, conn := range open.Conns {
		if strings.HasPrefix(conn.Name, string(wire.Node)) {
			require.NoError(m.t, m.server.DisconnectClientByID(conn.Cid))
		}
	}
}

func (c call) answer(response protobuf.Message) {
	c.t.Helper()
	data, err := wire.Pack(response)
	require.NoError(c.t, err)
	require.NoError(c.t, c.message.Respond(data))
}

func (c call) fail(code proto.Error_Code, message string) {
	c.t.Helper()
	data, err := protobuf.Marshal(&proto.Packet{Error: &proto.Error{Code: code, Message: message}})
	require.NoError(c.t, err)
	require.NoError(c.t, c.message.Respond(data))
}
