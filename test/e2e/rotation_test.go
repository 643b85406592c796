package e2e

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/rpc/client"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/proto"
	"orch/test/harness"
)

func TestANodesKeyIsRotatedUnderAJobAndWhileItIsAway(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "w1", "away")
	f.Minions["away"].Stop()
	f.AwaitConnected(false, "away")
	oldKey, awaysKey := f.Read("nodes/w1/data/node.key"), f.Read("nodes/away/data/node.key")
	exec := f.StartCtl("exec", "w1", "cmd.run", gated(f))
	awaitLines(t, f, "started", 1)

	assert.Regexp(t, `away +pending .*\nw1 +rotated`, f.Ctl("keys", "rotate", "pool").Exits(1).Stdout)
	f.WriteFile("open", "")
	exec.Wait().Exits(0)
	newKey := f.Read("nodes/w1/data/node.key")
	assert.NotEqual(t, oldKey, newKey)
	f.WriteFile("nodes/old/data/node.key", oldKey)
	f.WriteFile("nodes/old/data/ca.pem", f.Read("nodes/w1/data/ca.pem"))
	_, err := dialAs(t, f, "old", node("w1"))
	assert.ErrorIs(t, err, nats.ErrAuthorization)

	// As if w1 had died before the master's answer came.
	f.Minions["w1"].Kill()
	f.WriteFile("nodes/w1/data/node.key.next", newKey)
	f.WriteFile("nodes/w1/data/node.key", oldKey)
	f.Master.Kill()
	f.StartMaster()
	f.Minions["w1"].Start()
	f.Minions["away"].Start()
	assert.Equal(t, newKey, f.Read("nodes/w1/data/node.key"))
	assert.NotEqual(t, awaysKey, f.Read("nodes/away/data/node.key"))
	f.Ctl("exec", "pool", "test.ping").Exits(0)
}

func TestANodeCannotReplaceItsKeyUnasked(t *testing.T) {
	t.Parallel()
	_, evil := compromised(t, value.NewDict())
	assert.Contains(t, evil.call(wire.NewKey, &proto.NewKey{}, &proto.Empty{}), "not been asked")
}

func TestTheCAIsRotatedWithNoVisitToANode(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "w1", "away")
	f.Minions["away"].Stop()
	f.AwaitConnected(false, "away")
	ann, oldToken, oldBundle := addOperator(t, f, "ann", "--read-only"), f.Token(), f.Read("nodes/w1/data/ca.pem")
	oldFingerprint := f.Ctl("ca", "show").Exits(0).Stdout
	ann.isRefused("not allowed", "ca", "rotate")

	assert.Contains(t, f.Ctl("ca", "rotate").Exits(1).Stderr, "No answer from: away")
	assert.Equal(t, oldFingerprint, f.Ctl("ca", "show").Exits(0).Stdout)
	f.Ctl("ca", "rotate", "--force").Exits(0)
	f.Ctl("ca", "rotate", "--force").Exits(0)
	f.Master.Kill()
	f.StartMaster()
	var now struct{ Fingerprint, Bundle string }
	ann.ctl("-o", "json", "ca", "refresh").Exits(0).Decode(&now)
	assert.NotEqual(t, oldFingerprint, now.Fingerprint+"\n")
	assert.NotContains(t, now.Bundle, oldBundle)
	assert.Contains(t, f.Token(), now.Fingerprint)

	f.Minions["away"].Start()
	f.Minion("early", "--token", oldToken).Start()
	f.Join("pool", "late")
	f.AwaitConnected(true, "w1")
	f.Ctl("exec", "*", "test.ping").Exits(0)
	for id := range f.Minions {
		assert.Equal(t, now.Bundle, f.Read("nodes/"+id+"/data/ca.pem"), id)
	}
	for _, path := range []string{ann.file, f.Path("master/admin.yaml")} {
		context, err := client.ReadContext(path)
		require.NoError(t, err)
		assert.Equal(t, now.Bundle, context.CA, path)
	}
}
