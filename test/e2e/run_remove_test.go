package e2e

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/test/harness"
)

func TestRemoveTakesOnlyTheNodesThatAreNamed(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("master", "m1")
	f.Join("pool", "w1", "w2")
	dead := f.Minion("w3", "--token", f.Token("--role", "pool"))
	dead.Start()
	dead.Kill()
	f.AwaitConnected(false, "w3")
	ids := func() []string { return slices.Sorted(maps.Keys(f.Nodes())) }

	assert.Contains(t, f.Ctl("run", "remove", "--limit", "w1").Exits(2).Stderr, "--pillar remove:nodes=ID")
	for _, nodes := range []string{"pool", "w*", "L@w1", "w1 or w2", "w1,w9", "w1,", "[]", "{w1: true}"} {
		assert.Contains(t, f.Ctl("run", "remove", "--pillar", "remove:nodes="+nodes).Exits(2).Stderr, "takes only IDs", nodes)
	}
	assert.Contains(t, f.Ctl("run", "remove", "--pillar", "remove:nodes=m1", "--pillar", "kubernetes:pod_network=none").Exits(2).Stderr,
		"no connected control-plane node would be left without m1")
	assert.Contains(t, f.Ctl("run", "remove", "--test", "--pillar", "remove:nodes=[w3, w2]").Exits(0).Stdout, "Will delete the key of: w2 w3")
	assert.Equal(t, []string{"m1", "w1", "w2", "w3"}, ids())

	f.Ctl("run", "remove", "--yes", "--pillar", "remove:nodes=w2, w3").Exits(0)
	assert.Equal(t, []string{"m1", "w1"}, ids())
}

func TestDeleteKeySparesANodeThatWasEnrolledAnew(t *testing.T) {
	t.Parallel()
	f := harness.New(t, `
-- states/orch/forget.sls --
wait:
  orch.approve: []
forget:
  orch.delete_key:
    - tgt: L@w1
`)
	old := f.Minion("w1", "--token", f.Token())
	old.Start()
	run := f.JSON("run", "forget", "--yes", "--detach").Exits(0).Run().Run
	old.Kill()
	f.Ctl("keys", "delete", "w1").Exits(0)
	f.Minion("w1", "--token", f.Token(), "--data-dir", f.Path("anew")).Start()

	f.Ctl("runs", "approve", run).Exits(0)
	f.Ctl("runs", "watch", run).Exits(0)
	assert.True(t, f.Nodes()["w1"].Connected)
}

func TestRestoreIsRefusedWithoutASnapshotOnAMember(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("master", "m1")
	f.Join("etcd", "e1")
	refusal := func(node, snapshot string) string {
		return f.Ctl("run", "etcd.restore", "--test", "--pillar", "restore:node="+node, "--pillar", "restore:snapshot="+snapshot).Exits(2).Stderr
	}

	assert.Contains(t, f.Ctl("run", "etcd.restore", "--test").Exits(2).Stderr, "etcd.snapshots")
	assert.Contains(t, refusal("e1", "yesterday.db"), "restore:snapshot")
	assert.Contains(t, refusal("m1", "/a.db"), "copy the snapshot to one of: e1")
	assert.Contains(t, f.Ctl("run", "etcd.restore", "--test", "--pillar", "restore:node=e1", "--pillar", "restore:snapshot=/a.db").Exits(0).Stdout,
		"since the snapshot, on: e1\n")
}
