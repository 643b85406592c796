package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/internal/salt/tree"
	"orch/internal/salt/value"
	"orch/proto"
	"orch/test/harness"
)

// impostor is a plain NATS client with a stopped minion's key.
type impostor struct {
	*nats.Conn
	t      *testing.T
	peer   wire.Peer
	errors chan error
}

func dialAs(t *testing.T, f *harness.Fleet, keyOf string, peer wire.Peer) (*impostor, error) {
	t.Helper()
	key, err := nkeys.FromSeed([]byte(f.Read("nodes/" + keyOf + "/data/node.key")))
	require.NoError(t, err)
	public, err := key.PublicKey()
	require.NoError(t, err)
	if peer.Name == "" {
		peer.Name = public
	}
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM([]byte(f.Read("nodes/"+keyOf+"/data/ca.pem"))))
	i := &impostor{t: t, peer: peer, errors: make(chan error, 100)}
	i.Conn, err = nats.Connect("tls://"+f.Address, nats.Name(peer.String()), nats.Nkey(public, key.Sign), nats.NoReconnect(),
		nats.Secure(&tls.Config{RootCAs: roots, ServerName: wire.ServerName}), nats.TLSHandshakeFirst(), nats.Timeout(harness.Patience),
		func(o *nats.Options) error { o.InboxPrefix = peer.Inbox(); return nil },
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { i.errors <- err }))
	if err == nil {
		t.Cleanup(i.Close)
	}
	return i, err
}

func node(id string) wire.Peer { return wire.Peer{Kind: wire.Node, Name: id} }

// compromised returns a fleet in which w1 is honest, and an impostor has taken the place of evil.
func compromised(t *testing.T, claimedGrains *value.Dict) (*harness.Fleet, *impostor) {
	t.Helper()
	f := harness.New(t, `
-- states/public.txt --
anyone may read this
-- pillar/top.sls --
base:
  'L@w1 or master': [private]
  L@evil: [own]
-- pillar/private.sls --
key: for-w1-only
-- pillar/own.sls --
{% import_yaml 'by-node.yaml' as passwords %}
key: for-evil
password: {{ passwords[grains.id] | json }}
-- pillar/by-node.yaml --
w1: !secret "shared line\nfor-w1-only"
evil: !secret "shared line\nevil's password"
`)
	f.Join("pool", "w1", "evil")
	f.Minions["evil"].Stop()
	evil, err := dialAs(t, f, "evil", node("evil"))
	require.NoError(t, err)
	grains, err := wire.Marshal(claimedGrains)
	require.NoError(t, err)
	require.Empty(t, evil.call(wire.Hello, &proto.Hello{Session: "s", Grains: grains}, &proto.Welcome{}))
	return f, evil
}

func pack(t *testing.T, message protobuf.Message) []byte {
	t.Helper()
	data, err := wire.Pack(message)
	require.NoError(t, err)
	return data
}

// call returns the master's refusal, or "".
func (i *impostor) call(method wire.Method, request, response protobuf.Message) string {
	i.t.Helper()
	message, err := i.Request(i.peer.Up("control."+string(method)), pack(i.t, request), harness.Patience)
	require.NoError(i.t, err)
	var packet proto.Packet
	require.NoError(i.t, protobuf.Unmarshal(message.Data, &packet))
	require.NoError(i.t, protobuf.Unmarshal(packet.Body, response))
	return packet.Error.GetMessage()
}

func (i *impostor) wasDenied(subject string) {
	i.t.Helper()
	select {
	case err := <-i.errors:
		assert.ErrorIs(i.t, err, nats.ErrPermissionViolation, subject)
		assert.ErrorContains(i.t, err, subject)
	case <-time.After(harness.Patience):
		require.Fail(i.t, "it was allowed", subject)
	}
}

func TestAKeyIsGoodForItsOwnSubjectsOnly(t *testing.T) {
	t.Parallel()
	f, evil := compromised(t, value.NewDict())
	for _, subject := range []string{">", "orch.>", node("w1").Orders(), node("w1").Inbox() + ".>", "orch.up.>", "$SYS.>", "_INBOX.>"} {
		_, err := evil.SubscribeSync(subject)
		require.NoError(t, err)
		evil.wasDenied(subject)
	}
	for _, subject := range []string{node("w1").Up("control.job.result"), node("w1").Orders(), "$JS.API.STREAM.LIST", "log.frame", "$SYS.REQ.SERVER.PING"} {
		require.NoError(t, evil.Publish(subject, nil))
		evil.wasDenied(subject)
	}
	for _, peer := range []wire.Peer{node("w1"), node("*"), {Kind: wire.Operator}, {Kind: wire.Stranger, Name: ">"}, {Kind: "store"}} {
		_, err := dialAs(t, f, "evil", peer)
		assert.ErrorIs(t, err, nats.ErrAuthorization, peer)
	}
	stranger, err := dialAs(t, f, "evil", wire.Peer{Kind: wire.Stranger})
	require.NoError(t, err)
	assert.Contains(t, stranger.call(wire.File, &proto.FileRequest{}, &proto.FileResponse{}), "no call")
	for _, method := range []wire.Method{calls.JobsStart.Method, calls.JobsWait.Method, calls.NodesSet.Method, calls.TokenCreate.Method, calls.EventsWait.Method, calls.RunsStart.Method} {
		assert.Contains(t, evil.call(method, &proto.Empty{}, &proto.Empty{}), "no call", method)
	}
	f.Ctl("exec", "w1", "test.ping").Exits(0)
}

func TestANodeCannotReadOrAnswerAnothersJob(t *testing.T) {
	t.Parallel()
	f, evil := compromised(t, value.NewDict())
	exec := f.StartCtl("-o", "json", "exec", "w1", "cmd.run", gated(f))
	awaitLines(t, f, "started", 1)
	job := latestJob(t, f)

	assert.Contains(t, evil.call(wire.JobOffer, &proto.JobRef{Job: job}, &proto.Offer{}), "no such job")
	assert.Contains(t, evil.call(wire.Context, &proto.ContextRequest{Job: job}, &proto.ContextResponse{}), "no such job")
	var start proto.StartResponse
	evil.call(wire.JobStart, &proto.StartRequest{Job: job, Session: "s"}, &start)
	assert.False(t, start.GoAhead)
	evil.call(wire.JobResult, &proto.Result{Job: job, Status: proto.NodeStatus_NODE_STATUS_FAILED}, &proto.Empty{})

	f.WriteFile("open", "")
	assert.Equal(t, harness.Outcomes{"w1": {Status: "ok", Return: "done"}}, exec.Wait().Exits(0).Job().Nodes)
}

func TestANodeGetsOnlyItsOwnPillarWhateverItClaims(t *testing.T) {
	t.Parallel()
	f, evil := compromised(t, value.NewDict("id", "w1", "roles", value.NewList("master"), "cluster", "other"))
	assert.Equal(t, []any{"pool"}, f.Nodes()["evil"].Grains["roles"])
	f.Ctl("nodes", "master or G@cluster:other").Exits(2)

	orders, err := evil.SubscribeSync(evil.peer.Orders())
	require.NoError(t, err)
	f.StartCtl("exec", "*", "pillar.items")
	message, err := orders.NextMsg(harness.Patience)
	require.NoError(t, err)
	var packet proto.Packet
	var order proto.Order
	require.NoError(t, protobuf.Unmarshal(message.Data, &packet))
	require.NoError(t, protobuf.Unmarshal(packet.Body, &order))
	assert.EqualValues(t, wire.Protocol, packet.Protocol)
	offer := order.GetOffer()

	var context proto.ContextResponse
	require.Empty(t, evil.call(wire.Context, &proto.ContextRequest{Job: offer.Job}, &context))
	assert.Contains(t, string(context.Pillar), "for-evil")
	assert.NotContains(t, context.String(), "for-w1-only")
	var pillar proto.Pillar
	require.NoError(t, protobuf.Unmarshal(context.Pillar, &pillar))
	assert.Contains(t, pillar.Secrets, "shared line\nevil's password")
	assert.NotContains(t, string(context.Manifest), "private.sls")

	var file proto.FileResponse
	require.Empty(t, evil.call(wire.File, &proto.FileRequest{Snapshot: offer.Snapshot, Path: "public.txt"}, &file))
	assert.Equal(t, "anyone may read this\n", string(file.Data))
	for _, snapshot := range []string{offer.Snapshot, context.ManifestHash, tree.Sum([]byte(f.Read("pillar/private.sls"))), "../ca.pem"} {
		for _, path := range []string{"private.sls", "../pillar/private.sls", tree.Sum([]byte(f.Read("pillar/private.sls")))} {
			assert.NotEmpty(t, evil.call(wire.File, &proto.FileRequest{Snapshot: snapshot, Path: path}, &file), "%s in %s", path, snapshot)
		}
	}
}

func TestTheMasterAnswersOnlyIntoTheSendersInbox(t *testing.T) {
	t.Parallel()
	f, evil := compromised(t, value.NewDict())
	f.Minions["w1"].Stop()
	victim, err := dialAs(t, f, "w1", node("w1"))
	require.NoError(t, err)
	inbound, err := victim.SubscribeSync(node("w1").Down(">"))
	require.NoError(t, err)
	require.NoError(t, victim.Flush())

	require.NoError(t, evil.PublishRequest(evil.peer.Up("control.heartbeat"), node("w1").Orders(), pack(t, &proto.Heartbeat{})))
	// A node's calls are handled in order, and a connection's answers arrive in order.
	require.Empty(t, evil.call(wire.Heartbeat, &proto.Heartbeat{}, &proto.Empty{}))
	require.NoError(t, victim.PublishRequest(victim.peer.Up("control.heartbeat"), node("w1").Inbox()+".mark", pack(t, &proto.Heartbeat{})))
	first, err := inbound.NextMsg(harness.Patience)
	require.NoError(t, err)
	assert.Equal(t, node("w1").Inbox()+".mark", first.Subject)
}

func TestAnotherProtocolIsRefusedByName(t *testing.T) {
	t.Parallel()
	_, evil := compromised(t, value.NewDict())
	data, err := protobuf.Marshal(&proto.Packet{Protocol: wire.Protocol + 1})
	require.NoError(t, err)
	answer, err := evil.Request(evil.peer.Up("control.hello"), data, harness.Patience)
	require.NoError(t, err)
	assert.Contains(t, string(answer.Data), "upgrade the master first")
}

func TestANodeThatFloodsIsCutOffAndTheOthersGoOn(t *testing.T) {
	t.Parallel()
	f, evil := compromised(t, value.NewDict())
	beat := pack(t, &proto.Heartbeat{})
	for sent := 0; sent < 2_000_000 && evil.IsConnected(); sent++ {
		_ = evil.Publish(evil.peer.Up("control.heartbeat"), beat)
	}
	harness.Await(t, "the flood to be cut off", evil.IsClosed)
	f.Master.AwaitOutput("sends faster than it may")
	f.Ctl("exec", "w1", "test.ping").Exits(0)
	assert.NotContains(t, f.Minions["w1"].Stderr(), "no connection")
}

func TestANodeThatFloodsWithLargeMessagesIsCutOffToo(t *testing.T) {
	t.Parallel()
	f, evil := compromised(t, value.NewDict())
	junk := make([]byte, 1<<20)
	for sent := 0; sent < 2000 && evil.IsConnected(); sent++ {
		_ = evil.Publish(evil.peer.Up("control.heartbeat"), junk)
	}
	f.Master.AwaitOutput("sends faster than it may")
	f.Ctl("exec", "w1", "test.ping").Exits(0)
}
