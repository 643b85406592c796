package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/daemon/datadir"
	"orch/internal/rpc/wire"
	"orch/test/harness"
)

const keptOut = "which is another machine"

// cloneOf starts a second minion on a copy of a node's key. Its static grain copy is true.
func cloneOf(t *testing.T, f *harness.Fleet, original *harness.Minion) *harness.Minion {
	for _, name := range []string{"node.key", "ca.pem", "id"} {
		f.WriteFile("nodes/clone/data/"+name, f.Read("nodes/"+original.ID+"/data/"+name))
	}
	require.NoError(t, os.Chmod(f.Path("nodes/clone/data/node.key"), 0o600))
	f.WriteFile("nodes/clone/conf/grains", "copy: true\n")
	clone := f.Minion("clone", "--id", original.ID)
	clone.Program = original.Program
	clone.Launch()
	return clone
}

func answersAsCopy(f *harness.Fleet, id string) bool {
	return f.JSON("exec", id, "grains.get", "copy").Exits(0).Job().Nodes[id].Return == true
}

func TestACloneIsKeptOutUntilItHasAnIDOfItsOwn(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "", "--http-listen", "127.0.0.1:0")
	f.Join("pool", "w1")
	w1 := f.Minions["w1"]
	clone := cloneOf(t, f, w1)
	clone.AwaitOutput(keptOut)
	assert.False(t, answersAsCopy(f, "w1"))
	assert.NotContains(t, w1.Stderr(), "no connection")
	listed := f.Ctl("nodes").Exits(0)
	assert.Contains(t, listed.Stdout, "up, cloned")
	assert.Contains(t, listed.Stderr, "orch-minion join")
	assert.Contains(t, f.JSON("nodes").Stdout, `"clones"`)
	var served []struct{ Clones []struct{ Address string } }
	f.Web().Get("/api/v1/nodes").Is(200).Decode(&served)
	assert.Len(t, served[0].Clones, 1)
	assert.Regexp(t, `WRN a second machine .* node=w1`, f.Master.Stderr())
	assert.Contains(t, f.JSON("events", "salt/key", "--since", "1h", "--no-follow").Exits(0).Stdout, `"clone"`)

	// Not while the node is away either, nor after a restart of the master.
	w1.Stop()
	clone.Stop()
	f.Master.Kill()
	f.StartMaster()
	clone.Launch()
	clone.AwaitOutput(keptOut)
	w1.Start()
	assert.False(t, answersAsCopy(f, "w1"))

	clone.Stop()
	clone.Args = []string{"--id", "w2", "--token", f.Token("--role", "pool")}
	clone.Start()
	assert.True(t, answersAsCopy(f, "w2"))
	assert.False(t, answersAsCopy(f, "w1"))
	assert.NotContains(t, f.Ctl("nodes").Exits(0).Stdout, "cloned")
}

func TestACloneTakesOverOnceAnOperatorSaysSo(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "w1")
	clone := cloneOf(t, f, f.Minions["w1"])
	clone.AwaitOutput(keptOut)
	f.Minions["w1"].Stop()
	f.Ctl("keys", "accept", "w1").Exits(0)
	clone.AwaitOutput("connected to")
	assert.True(t, answersAsCopy(f, "w1"))
}

func TestAnUpdateLeavesACloneAloneAndSaysSo(t *testing.T) {
	f := fleetAtV1(t, "", "w1")
	cloneOf(t, f, f.Minions["w1"]).AwaitOutput(keptOut)
	f.Ctl("run", "update", "--pillar", "update:restart=system").Exits(0)
	assert.Equal(t, []string{"w1 migration v1", "w1 highstate v2"}, runLog(f))
	assert.Contains(t, f.Read("nodes/w1/data/grains.yaml"), "v2")
	assert.Empty(t, f.Read("nodes/clone/data/grains.yaml"))
	assert.Contains(t, f.Ctl("nodes").Exits(0).Stdout, "up, cloned")
}

func TestANodeIsNeverItsOwnClone(t *testing.T) {
	t.Parallel()
	// Each leaves the master with a connection that it takes for alive, and has the node come back by another way.
	for name, meanwhile := range map[string]func(*testing.T, *harness.Fleet){
		"a hard reboot": func(_ *testing.T, f *harness.Fleet) { f.WriteFile("nodes/w1/conf/grains", "boot_id: second\n") },
		"a move to another disk": func(t *testing.T, f *harness.Fleet) {
			require.NoError(t, os.Rename(f.Path("nodes/w1/data"), f.Path("old")))
			require.NoError(t, exec.CommandContext(t.Context(), "cp", "-a", f.Path("old"), f.Path("nodes/w1/data")).Run())
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := harness.New(t, "")
			proxy := harness.NewProxy(t, f.Address)
			w1 := f.Minion("w1", "--token", f.Token())
			w1.Address = proxy.Address
			w1.Start()
			dialLate(t, f)
			proxy.Cut(true)
			w1.Kill()
			meanwhile(t, f)
			w1.Address = ""
			w1.Start()
			assertNoClone(t, f)
		})
	}
}

// dialLate is a dial that w1 has given up on, and that a stalled link delivers after its next one.
func dialLate(t *testing.T, f *harness.Fleet) {
	key, _, err := datadir.Key(f.Path("nodes/w1/data/node.key"))
	require.NoError(t, err)
	trust := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: wire.ServerName}
	require.True(t, trust.RootCAs.AppendCertsFromPEM([]byte(f.Read("nodes/w1/data/ca.pem"))))
	_, err = wire.Dial(t.Context(), f.Address, harness.Patience, wire.Peer{Kind: wire.Node, Name: "w1"}, key, trust)
	require.ErrorIs(t, err, wire.ErrUnknownKey)
}

func TestANodeThatLosesItsLinkIsNoClone(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	// The minion sees the near half of its way end, while the master hears nothing on the far half.
	far := harness.NewProxy(t, f.Address)
	near := harness.NewProxy(t, far.Address)
	other := harness.NewProxy(t, f.Address)
	other.Cut(true)
	w1 := f.Minion("w1", "--token", f.Token())
	w1.Address = near.Address + "," + other.Address
	w1.Start()
	far.Cut(true)
	near.Drop()
	other.Cut(false)
	w1.AwaitOutput("connected to " + other.Address)
	assertNoClone(t, f)
}

func assertNoClone(t *testing.T, f *harness.Fleet) {
	f.Ctl("exec", "w1", "test.ping").Exits(0)
	assert.NotContains(t, f.Minions["w1"].Stderr(), keptOut)
	assert.NotContains(t, f.Master.Stderr(), "a second machine")
	assert.NotContains(t, f.Ctl("nodes").Exits(0).Stdout, "cloned")
}

func TestACloneOfTheReleasesMinionIsKeptOutToo(t *testing.T) {
	released := releasedPrograms(t)
	t.Parallel()
	f := harness.New(t, "")
	w1 := f.Minion("w1", "--token", f.Token())
	w1.Program = filepath.Join(released, "orch-minion")
	w1.Start()
	cloneOf(t, f, w1).AwaitOutput(keptOut)
	assert.False(t, answersAsCopy(f, "w1"))
	assert.Equal(t, 1, strings.Count(w1.Stderr(), "connected to"))
	assert.Contains(t, f.Ctl("nodes").Exits(0).Stdout, "up, cloned")
}
