package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

func TestAMinionGetsInPastItsOwnHalfDeadConnection(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	proxy := harness.NewProxy(t, f.Address)
	master := f.Address
	token := f.Token()
	f.Address = proxy.Address
	w1 := f.Minion("w1", "--token", token)
	w1.Start()
	proxy.Cut(true)
	w1.Kill()
	f.Address = master
	w1.Start()
	assert.NotContains(t, w1.Stderr(), "no connection", "its first try is let in")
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
