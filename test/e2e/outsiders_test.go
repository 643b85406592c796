package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/client"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/proto"
	"orch/test/harness"
)

func TestWithNoKeyNobodyGetsIn(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "w1")
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM([]byte(f.Read("nodes/w1/data/ca.pem"))))
	var keys []struct{ Key string }
	f.JSON("keys", "list").Exits(0).Decode(&keys)
	other, err := nkeys.CreateUser()
	require.NoError(t, err)
	for name, claim := range map[string]nats.Option{
		"nothing":                     nats.Name(""),
		"a node's name":               nats.Name("node w1"),
		"the log's account":           nats.UserInfo("store", ""),
		"the system's account":        nats.UserInfo("system", "password"),
		"a join token":                nats.Token(f.Token()),
		"the public half of w1's key": nats.Nkey(keys[0].Key, other.Sign),
	} {
		_, err := nats.Connect("tls://"+f.Address, nats.Name("node w1"), claim, nats.NoReconnect(), nats.Timeout(harness.Patience),
			nats.Secure(&tls.Config{RootCAs: roots, ServerName: wire.ServerName}), nats.TLSHandshakeFirst())
		assert.ErrorIs(t, err, nats.ErrAuthorization, name)
	}
	f.Ctl("exec", "w1", "test.ping").Exits(0)
}

// isConfined checks that the bus keeps a peer from the subjects of w1, of operators and of NATS itself.
func (i *impostor) isConfined() {
	i.t.Helper()
	for _, subject := range []string{">", node("w1").Orders(), node("w1").Inbox() + ".>", "orch.up.>", "orch.down.operator.>", "$JS.>", "$SYS.>", "log.>"} {
		_, err := i.SubscribeSync(subject)
		require.NoError(i.t, err)
		i.wasDenied(subject)
	}
	for _, subject := range []string{node("w1").Up("control.job.result"), node("w1").Orders(), "$JS.API.STREAM.LIST", "$JS.API.CONSUMER.CREATE.log", "log.frame", "$SYS.REQ.SERVER.PING"} {
		require.NoError(i.t, i.Publish(subject, nil))
		i.wasDenied(subject)
	}
}

func TestAKeyThatWaitsOrIsRevokedCanOnlyAskToEnrol(t *testing.T) {
	t.Parallel()
	for _, state := range []string{"waiting", "reject", "delete"} {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			f, evil := compromised(t, value.NewDict())
			f.Ctl("keys", strings.Replace(state, "waiting", "delete", 1), "evil").Exits(0)
			harness.Await(t, "its connection to end", evil.IsClosed)
			stranger, err := dialAs(t, f, "evil", wire.Peer{Kind: wire.Stranger})
			require.NoError(t, err)
			if state == "waiting" {
				require.Empty(t, stranger.call(wire.Enrol, &proto.EnrolRequest{Id: "evil"}, &proto.EnrolResponse{}))
				assert.Regexp(t, "evil +waiting", f.Ctl("keys", "list").Stdout)
			}
			for _, peer := range []wire.Peer{node("evil"), node("w1"), {Kind: wire.Operator}} {
				_, err := dialAs(t, f, "evil", peer)
				assert.ErrorIs(t, err, nats.ErrAuthorization, peer)
			}
			stranger.isConfined()
			assert.NotEmpty(t, stranger.call(wire.Enrol, &proto.EnrolRequest{Id: "w1"}, &proto.EnrolResponse{}))
			for _, method := range []wire.Method{
				wire.Hello, wire.JobOffer, wire.JobResult, wire.Context, wire.File, wire.MineGet, wire.EventSend, wire.Sign, wire.NewKey,
				calls.JobsStart.Method, calls.JobsWait.Method, calls.EventsWait.Method, calls.KeysAccept.Method, calls.CAShow.Method,
			} {
				// A connection of its own for each, since a stranger's calls are paced.
				stranger, err := dialAs(t, f, "evil", wire.Peer{Kind: wire.Stranger})
				require.NoError(t, err)
				assert.Contains(t, stranger.call(method, &proto.Empty{}, &proto.Empty{}), "no call", method)
			}
			assert.Equal(t, string(calls.CAShow.Method), auditLog(f, "--refused", "--last", "1")[0].Call)
			assert.Len(t, f.JSON("exec", "*", "test.ping").Exits(0).Job().Nodes, 1)
		})
	}
}

func TestAnOperatorsKeyGetsPastNoRuleOnTheBus(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "w1")
	context, err := client.ReadContext(addOperator(t, f, "ann", "--target", "pool", "--function", "pillar.items").file)
	require.NoError(t, err)
	f.WriteFile("nodes/ann/data/node.key", context.Key)
	f.WriteFile("nodes/ann/data/ca.pem", context.CA)
	ann, err := dialAs(t, f, "ann", wire.Peer{Kind: wire.Operator})
	require.NoError(t, err)
	ann.isConfined()
	assert.Contains(t, ann.call(wire.Context, &proto.ContextRequest{}, &proto.ContextResponse{}), "no call")
	asMaster, err := wire.Encode(value.NewDict("roles", value.NewList("master")))
	require.NoError(t, err)
	assert.Contains(t, ann.call(calls.JobsStart.Method, &proto.JobRequest{Target: "w1", Call: &proto.Call{Function: "pillar.items", Grains: asMaster}}, &proto.JobRef{}), "not allowed")

	f.Ctl("operators", "revoke", "ann").Exits(0)
	harness.Await(t, "its connection to end", ann.IsClosed)
	_, err = dialAs(t, f, "ann", wire.Peer{Kind: wire.Operator})
	assert.ErrorIs(t, err, nats.ErrAuthorization)
}

func TestANodeCannotSpeakAsTheMasterOrAsAnotherInEvents(t *testing.T) {
	t.Parallel()
	f, evil := compromised(t, value.NewDict())
	evil.isConfined()
	for _, tag := range []string{"salt/minion/w1/start", "salt/job/X/ret/w1", "salt/state_result/X/w1/done", "orch/run/X/succeeded"} {
		assert.Contains(t, evil.call(wire.EventSend, &proto.EventRequest{Tag: tag}, &proto.Empty{}), "the master's", tag)
	}
	events := f.StartCtl("events", "ready", "--count", "1")
	events.AwaitOutput("Listening")
	claim, err := wire.Marshal(value.NewDict("id", "w1"))
	require.NoError(t, err)
	require.Empty(t, evil.call(wire.EventSend, &proto.EventRequest{Tag: "ready", Data: claim}, &proto.Empty{}))
	assert.Regexp(t, `ready  \{"id": ?"evil"`, events.Wait().Exits(0).Stdout)
	assert.Contains(t, evil.call(wire.MineGet, &proto.MineRequest{Target: "I@key:for-*"}, &proto.MineResponse{}), "cannot match on pillar")
}
