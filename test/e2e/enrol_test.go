package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

// refusal starts a minion that must exit, and returns its one line of complaint.
func refusal(t *testing.T, minion *harness.Minion) string {
	t.Helper()
	minion.Launch()
	result := minion.Wait()
	require.NotZero(t, result.Status)
	require.Equal(t, 1, strings.Count(result.Stderr, "\n"), result.Stderr)
	return result.Stderr
}

func keyStates(f *harness.Fleet) map[string]string {
	var keys []struct{ ID, State string }
	f.JSON("keys", "list").Exits(0).Decode(&keys)
	states := map[string]string{}
	for _, key := range keys {
		states[key.ID] = key.State
	}
	return states
}

func TestATokenAssignsRolesAndClusterWhateverTheNodeClaims(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "-- nodes/w1.example.com/conf/grains --\nroles: [master]\ncluster: other\nrack: 7\n")
	f.Minion("w1.example.com", "--token", f.Token("--role", "pool", "--role", "web", "--cluster", "blue")).Start()
	node := f.Nodes()["w1.example.com"]
	assert.Equal(t, []string{"pool", "web"}, node.Roles)
	assert.Equal(t, "blue", node.Cluster)
	assert.EqualValues(t, 7, node.Grains["rack"])
	for _, grain := range strings.Fields(`id host fqdn os os_family osrelease oscodename kernel cpuarch num_cpus mem_total
		addresses machine_id boot_id virtual init reboot_required`) {
		assert.Contains(t, node.Grains, grain)
	}
	assert.Equal(t, []any{"pool", "web"}, f.JSON("exec", "web", "grains.get", "roles").Exits(0).Job().Nodes["w1.example.com"].Return)
	assert.Contains(t, f.Ctl("exec", "web", "grains.setval", "roles", "[master]").Exits(1).Stdout, "assigned by the master")
	f.Ctl("nodes", "master").Exits(2)

	f.Ctl("nodes", "set", "w1.example.com", "--role", "master").Exits(0)
	assert.Equal(t, []any{"master"}, f.JSON("exec", "master", "grains.get", "roles").Exits(0).Job().Nodes["w1.example.com"].Return)
	assert.Equal(t, "blue", f.Nodes()["w1.example.com"].Cluster)
}

func TestAKeyWithNoTokenWaitsToBeAccepted(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "-- nodes/w1/conf/grains --\nroles: [pool]\n")
	w1 := f.Minion("w1")
	w1.Launch()
	w1.AwaitOutput("orchctl keys accept w1")
	assert.Contains(t, w1.Stderr(), "trusting this master on first use")
	assert.Equal(t, map[string]string{"w1": "waiting"}, keyStates(f))
	f.Ctl("exec", "*", "test.ping").Exits(2)

	assert.Contains(t, f.Ctl("keys", "accept", "w1", "--role", "pool").Exits(0).Stdout, "Roles: pool")
	w1.AwaitOutput("connected to")
	f.Ctl("exec", "pool", "test.ping").Exits(0)

	f.Ctl("keys", "reject", "w1").Exits(0)
	w1.AwaitOutput("is rejected")
	assert.Empty(t, f.Nodes())
}

func TestDeletingAKeyCutsOffThatNodeAlone(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "w1", "w2")
	exec := f.StartCtl("-o", "json", "exec", "*", "cmd.run", gated(f))
	awaitLines(t, f, "started", 2)
	f.Ctl("keys", "delete", "w1").Exits(0)
	f.Minions["w1"].AwaitOutput("orchctl keys accept w1")
	f.WriteFile("open", "")
	assert.Equal(t, map[string]string{"w1": "timeout", "w2": "ok"}, exec.Wait().Exits(1).Job().Nodes.Statuses())
	assert.Equal(t, map[string]string{"w1": "waiting", "w2": "accepted"}, keyStates(f))
	assert.NotContains(t, f.Minions["w2"].Stderr(), "no connection")
}

func TestBadEnrolmentsAreRefusedWithTheRemedy(t *testing.T) {
	t.Parallel()
	f, other := harness.New(t, ""), harness.New(t, "")
	once := f.Token("--uses", "1", "--role", "web")
	f.Minion("w1", "--token", once).Start()
	open, revoked := f.Token(), f.Token()
	f.Ctl("token", "delete", revoked).Exits(0)

	for i, c := range []struct{ id, token, want string }{
		{"w2", "nonsense", "not a join token"},
		{"w2", open + "x", "does not know this join token"},
		{"w2", revoked, "does not know this join token"},
		{"w2", other.Token(), "not the master that the join token"},
		{"w2", once, "used up"},
		{"w2", f.Token("--ttl", "1ms"), "expired"},
		{"w2", f.Token("--id", "w3"), "is for the node w3"},
		{"w1", open, "orchctl keys delete w1"},
		{"w1", "", "already belongs to another key"},
		{"web", open, "is a role"},
		{"master", "", "role"},
		{"w 2", open, `"w 2"`},
		{"w*", open, `"w*"`},
	} {
		assert.Contains(t, refusal(t, f.Minion(string(rune('a'+i)), "--id", c.id, "--token", c.token)), c.want)
	}
	assert.Contains(t, f.Ctl("token", "create", "--role", "w1").Exits(2).Stderr, "is a node's ID")
	assert.Equal(t, map[string]string{"w1": "accepted"}, keyStates(f))
	f.Ctl("exec", "w1", "test.ping").Exits(0)
}

func TestAMinionTrustsOnlyTheMasterThatItKnows(t *testing.T) {
	t.Parallel()
	f, impostor := harness.New(t, ""), harness.New(t, "")
	f.Join("pool", "w1")
	w1 := f.Minions["w1"]
	w1.Stop()
	f.Address = impostor.Address
	w1.Launch()
	w1.AwaitOutput("not the one that this node knows")
	assert.Empty(t, keyStates(impostor))
}

func TestDaemonsRefuseWhatTheyCannotStartWith(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "-- typo.yaml --\nlisten: 127.0.0.1:0\ndata-dri: x\n")
	f.Join("pool", "w1")
	fails := func(program string, args ...string) string {
		result := harness.Start(t, program, args...).Wait()
		require.NotZero(t, result.Status)
		return result.Stderr
	}
	assert.Contains(t, fails("orch-master", "--data-dir", f.Path("master"), "--listen", "127.0.0.1:0"), "in use by another process")
	assert.Contains(t, fails("orch-minion", "--data-dir", f.Path("nodes/w1/data"), "--master", f.Address), "in use by another process")
	assert.Contains(t, fails("orch-master", "--data-dir", f.Path("second"), "--listen", f.Address), "address already in use; stop what is using that address")
	assert.Contains(t, fails("orch-master", "--config", f.Path("typo.yaml")), `no setting "data-dri"; did you mean "data-dir"?`)
	assert.Contains(t, fails("orch-minion", "--data-dir", f.Path("third")), "--master")

	f.WriteFile("newer/layout.json", `{"format": 99, "mode": "standalone"}`)
	assert.Contains(t, fails("orch-master", "--data-dir", f.Path("newer"), "--listen", "127.0.0.1:0"), "newer orch")
	f.WriteFile("clustered/layout.json", `{"format": 1, "mode": "cluster"}`)
	assert.Contains(t, fails("orch-master", "--data-dir", f.Path("clustered"), "--listen", "127.0.0.1:0"), `in the mode "cluster"`)
	f.Ctl("exec", "w1", "test.ping").Exits(0)
}

func TestChangedGrainsReachTheMasterAndOutliveRestarts(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "-- nodes/w1/conf/grains --\nrack: 1\nzone: a\n")
	f.Join("pool", "w1")
	f.Ctl("exec", "w1", "grains.setval", "rack", "2").Exits(0)
	f.Ctl("nodes", "G@rack:2").Exits(0)
	f.WriteFile("nodes/w1/conf/grains", "\ufeffrack: 3\r\n\r\nzone: é\r\n")
	harness.Await(t, "the new grain", func() bool { return f.Nodes()["w1"].Grains["zone"] == "é" })

	f.Minions["w1"].Kill()
	f.Master.Kill()
	f.StartMaster()
	assert.EqualValues(t, 2, f.Nodes()["w1"].Grains["rack"], "the master remembers them")
	f.Minions["w1"].Start()
	assert.EqualValues(t, 2, f.JSON("exec", "w1", "grains.get", "rack").Exits(0).Job().Nodes["w1"].Return, "one that a job set wins")
}

func TestAGrainThatWouldLockItsNodeOutIsRefused(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "-- states/large.sls --\nlarge:\n  grains.present:\n    - value: "+strings.Repeat("x", 1<<20)+"\n")
	f.Join("pool", "w1")
	assert.Contains(t, f.Ctl("apply", "w1", "large").Exits(1).Stdout, "the limit is")
	f.Minions["w1"].Stop()
	f.Minions["w1"].Start()
	f.Ctl("exec", "w1", "test.ping").Exits(0)
}

func TestAMinionKeepsTheIDThatItConnectedAs(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "w1")
	w1 := f.Minions["w1"]
	w1.Stop()
	w1.Args = []string{"--id", "other"}
	assert.Contains(t, refusal(t, w1), "known as w1")
	w1.Args = []string{"--id", ""}
	w1.Start()
	assert.Contains(t, w1.Stderr(), "as w1")
}
