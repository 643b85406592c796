package master_test

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nkeys"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/client"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/master"
	"orch/proto"
)

const patience = 90 * time.Second

const (
	asStranger = iota
	asNode
	asLimited
	asAdmin
)

// fuzzed is a master with no minion behind its one node, so no job that an input starts is ever run.
type fuzzed struct {
	address string
	trust   *tls.Config
	keys    [asAdmin + 1]nkeys.KeyPair
	conns   [asAdmin + 1]*wire.Conn
}

func startFuzzed(f *testing.F) *fuzzed {
	dir, states := f.TempDir(), f.TempDir()
	require.NoError(f, os.Mkdir(filepath.Join(states, "orch"), 0o700))
	for name, step := range map[string]string{
		"ask":      "orch.approve: []",
		"state":    "salt.state: [{tgt: w1}, {sls: linux}]",
		"function": "salt.function: [{tgt: w1}, {name: test.ping}]",
		"secret":   "salt.function: [{tgt: w1}, {name: test.ping}, {secret_pillar: a}]",
	} {
		require.NoError(f, os.WriteFile(filepath.Join(states, "orch", name+".sls"), []byte("step: {"+step+"}"), 0o600))
	}
	ctx, stop := context.WithCancel(context.Background())
	ready, ended := make(chan struct{}), make(chan error, 1)
	go func() {
		ended <- master.Run(ctx, master.Config{DataDir: dir, Listen: "127.0.0.1:0", States: []string{states}, Log: zerolog.Nop(), Ready: func() { close(ready) }})
	}()
	select {
	case <-ready:
	case err := <-ended:
		f.Fatal(err)
	}
	f.Cleanup(func() {
		stop()
		require.NoError(f, <-ended)
	})
	admin, err := client.ReadContext(filepath.Join(dir, "admin.yaml"))
	require.NoError(f, err)
	m := &fuzzed{address: admin.Masters[0], trust: &tls.Config{RootCAs: x509.NewCertPool(), ServerName: wire.ServerName}}
	m.trust.RootCAs.AppendCertsFromPEM([]byte(admin.CA))
	for who := range asAdmin {
		m.keys[who], err = nkeys.CreateUser()
		require.NoError(f, err)
	}
	m.keys[asAdmin], err = nkeys.FromSeed([]byte(admin.Key))
	require.NoError(f, err)
	rule := &proto.Rule{Target: "w*", Functions: []string{"test.*"}, States: []string{"linux"}, Plans: []string{"ask"}}
	require.NoError(f, call(m.connection(f, asAdmin), calls.OperatorsAdd.Method, &proto.Operator{Name: rand.Text(), PublicKey: m.public(f, asLimited), Rules: []*proto.Rule{rule}}))
	return m
}

func (m *fuzzed) public(t testing.TB, who int) string {
	public, err := m.keys[who].PublicKey()
	require.NoError(t, err)
	return public
}

func (m *fuzzed) dial(t testing.TB, who int, kind wire.Kind) *wire.Conn {
	peer := wire.Peer{Kind: kind, Name: m.public(t, who)}
	if kind == wire.Node {
		peer.Name = "w1"
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		conn, err := wire.Dial(context.Background(), m.address, wire.LongestDial, peer, m.keys[who], m.trust)
		if err == nil {
			return conn
		}
		require.True(t, time.Now().Before(deadline), "%s cannot connect: %v", peer, err)
	}
}

// connection returns that of a kind of peer. A stranger gets a new one each time, since its calls are paced.
func (m *fuzzed) connection(t testing.TB, who int) *wire.Conn {
	if who == asStranger {
		conn := m.dial(t, who, wire.Stranger)
		t.Cleanup(conn.Close)
		return conn
	} else if who != asNode && !isOpen(m.conns[who]) {
		m.conns[who] = m.dial(t, who, wire.Operator)
	}
	return m.conns[who]
}

func isOpen(conn *wire.Conn) bool {
	if conn == nil {
		return false
	}
	select {
	case <-conn.Closed():
		return false
	default:
		return true
	}
}

func call(conn *wire.Conn, method wire.Method, request protobuf.Message) error {
	return conn.Call(context.Background(), method, request, &proto.Empty{})
}

// dropNode follows an input that may have changed the node's key.
func (m *fuzzed) dropNode() {
	m.conns[asNode].Close()
	m.conns[asNode] = nil
}

// mendNode enrols the node anew, unless it is still connected.
func (m *fuzzed) mendNode(t *testing.T) {
	if isOpen(m.conns[asNode]) {
		return
	}
	admin := m.connection(t, asAdmin)
	_ = call(admin, calls.KeysDelete.Method, &proto.Name{Name: "w1"}) // there may be none
	stranger := m.dial(t, asNode, wire.Stranger)
	defer stranger.Close()
	require.NoError(t, call(stranger, wire.Enrol, &proto.EnrolRequest{Id: "w1"}))
	require.NoError(t, call(admin, calls.KeysAccept.Method, &proto.Assignment{Id: "w1"}))
	m.conns[asNode] = m.dial(t, asNode, wire.Node)
	grains, err := wire.Marshal(value.NewDict())
	require.NoError(t, err)
	require.NoError(t, call(m.conns[asNode], wire.Hello, &proto.Hello{Session: "s", Grains: grains}))
}

func (m *fuzzed) startJob(t *testing.T) string {
	var started proto.JobRef
	require.NoError(t, m.connection(t, asAdmin).Call(t.Context(), calls.JobsStart.Method, &proto.JobRequest{Target: "w1", Call: &proto.Call{Function: "pillar.items"}}, &started))
	return started.Job
}

func (m *fuzzed) startRun(t *testing.T, plan string) string {
	var started proto.RunStartResponse
	require.NoError(t, m.connection(t, asAdmin).Call(t.Context(), calls.RunsStart.Method, &proto.RunRequest{Plan: plan, Cluster: "default"}, &started))
	return started.Run
}
