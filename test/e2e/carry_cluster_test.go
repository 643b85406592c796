//go:build chaos

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"filippo.io/age"
	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/proto"
	"orch/test/harness"
)

// The lead may move at any time on a busy machine, so these tests hold whichever master has it.

// pinned is a node that knows only one master, by a way of its own.
type pinned struct {
	*harness.Minion
	way *harness.Proxy
}

// pin starts a node on a master. program is empty for today's minion.
func pin(t *testing.T, c *harness.Cluster, m *harness.Member, id, program string) pinned {
	t.Helper()
	p := pinned{c.Minion(id, "--token", c.Token("--role", "pool")), harness.NewProxy(t, m.Door.Address)}
	p.Address, p.Program = p.way.Address, program
	p.Start()
	return p
}

// masterOf returns the master that a minion last connected to.
func masterOf(c *harness.Cluster, minion *harness.Minion) *harness.Member {
	said := regexp.MustCompile(`connected to (\S+) as`).FindAllStringSubmatch(minion.Stderr(), -1)
	return c.Members[slices.IndexFunc(c.Members, func(m *harness.Member) bool { return m.Door.Address == said[len(said)-1][1] })]
}

// roam starts a node that knows every master, until it has chosen this one.
func roam(t *testing.T, c *harness.Cluster, m *harness.Member, id string) *harness.Minion {
	t.Helper()
	minion := c.Minion(id, "--token", c.Token("--role", "pool"))
	harness.Await(t, id+" to choose "+m.Name, func() bool {
		if minion.Start(); masterOf(c, minion) == m {
			return true
		}
		minion.Stop()
		return false
	})
	return minion
}

func carried(c *harness.Cluster) (nodes []int) {
	for _, info := range c.Masters() {
		nodes = append(nodes, info.Nodes)
	}
	return nodes
}

func routeTraffic(c *harness.Cluster) (bytes int) {
	for _, m := range c.Members {
		for _, route := range m.Routes {
			bytes += route.Carried()
		}
	}
	return bytes
}

const carriedTree = `
-- pillar/top.sls --
base: {'* and not nobody': [word, secret]}
-- pillar/secret.sls --
`

// tellRenderer gives a cluster a Vault that calls meanwhile, and puts the master that asks into the pillar `renderer`.
// The masters' settings must be equal, so each is started under its own name and sends that as its token.
func tellRenderer(t *testing.T, c *harness.Cluster, meanwhile func()) {
	t.Helper()
	vault := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		meanwhile()
		_, _ = fmt.Fprintf(w, `{"data": {"type": "kv", "renderer": "by %s"}}`, request.Header.Get("X-Vault-Token"))
	}))
	t.Cleanup(vault.Close)
	for _, m := range c.Members {
		m.Program = filepath.Join(t.TempDir(), m.Name)
		require.NoError(t, os.Symlink(harness.Program("orch-master"), m.Program))
		m.Args = append(m.Args, "--vault-addr", vault.URL, "--vault-token-file", "/proc/self/comm", "--ext-pillar", "vault: path=who/asks")
	}
}

func TestClusterHasEveryMasterServeItsOwnNodes(t *testing.T) {
	released := filepath.Join(releasedPrograms(t), "orch-minion")
	t.Parallel()
	c := harness.New(t, carriedTree).PlanCluster(3)
	for _, m := range c.Members {
		c.WriteFile("own/"+m.Name+"/word.sls", "word: of "+m.Name)
		m.Args = []string{"--pillar", c.Path("own/" + m.Name), "--roles", "nobody"}
	}
	tellRenderer(t, c, func() {})
	c.Grow()
	standby := c.Active().Others()[0]
	masters := map[string]*harness.Member{"w1": standby, "w2": standby.Others()[0], "w3": standby.Others()[1], "old": standby}
	for id, m := range masters {
		pin(t, c, m, id, map[string]string{"old": released}[id])
	}
	pillars := func() map[string]map[string]any {
		found := map[string]map[string]any{}
		for id, outcome := range c.JSON("exec", "*", "pillar.items").Exits(0).Job().Nodes {
			found[id] = outcome.Return.(map[string]any)
		}
		return found
	}
	// Until a master has fetched a snapshot, the active one renders for it.
	awaitOwnRendering := func(t *testing.T) (found map[string]map[string]any) {
		c.WriteFile("states/tell.sls", c.Path("{{ grains.id }}.told")+":\n  file.managed: [contents: '{{ pillar.renderer }} {{ pillar.get(\"secret\") }}']\n")
		harness.Await(t, "each master to render", func() bool {
			c.Ctl("apply", "*", "tell").Exits(0)
			for id, m := range masters {
				if !strings.HasPrefix(c.Read(id+".told"), "by "+m.Name+" ") {
					return false
				}
			}
			return true
		})
		return pillars()
	}

	t.Run("the list counts them", func(t *testing.T) {
		harness.Await(t, "the counts", func() bool { return slices.Equal([]int{1, 1, 2}, slices.Sorted(slices.Values(carried(c)))) })
		assert.Regexp(t, "VERSION +NODES", c.Ctl("masters").Exits(0).Stdout)
	})
	t.Run("each renders from the job's snapshot, and not from its own folders", func(t *testing.T) {
		found := awaitOwnRendering(t)
		assert.Contains(t, found["w1"]["word"], "of master")
		for id := range masters {
			assert.Equal(t, found["w1"]["word"], found[id]["word"], id)
		}
		called := harness.Start(t, "orch-minion", "call", "--data-dir", c.Path("nodes/w1/data"), "pillar.get", "word")
		assert.Contains(t, called.Wait().Exits(0).Stdout, "of master")
	})
	t.Run("each decrypts with a key that was imported since it started", func(t *testing.T) {
		key, err := age.GenerateX25519Identity()
		require.NoError(t, err)
		c.WriteFile("key.txt", key.String())
		c.Ctl("secret", "import-key", c.Path("key.txt")).Exits(0)
		c.WriteFile("pillar/secret.sls", "secret: '"+encrypt(t, c.Fleet, "hunter22")+"'")
		for id, pillar := range awaitOwnRendering(t) {
			assert.Contains(t, c.Read(id+".told"), " hunter22", id)
			assert.NotContains(t, pillar["secret"], "hunter22", id)
		}
	})
	t.Run("a pillar may read the mine and who is up, and may fail", func(t *testing.T) {
		c.Ctl("exec", "w2", "mine.send", "test.ping").Exits(0)
		c.WriteFile("pillar/secret.sls", "mined: {{ salt['mine.get']('*', 'test.ping') | length }}\nup: {{ salt.saltutil.runner('manage.up') | length }}")
		for id, pillar := range pillars() {
			assert.Equal(t, []any{1.0, 4.0}, []any{pillar["mined"], pillar["up"]}, id)
		}
		c.WriteFile("pillar/top.sls", "base: {'* and not nobdy': [word]}")
		assert.Contains(t, c.Ctl("exec", "w1", "pillar.items").Exits(1).Stdout, "nobdy")
		c.Write(carriedTree)
	})
	t.Run("a file crosses no route for a master that has it", func(t *testing.T) {
		large := strings.Repeat("0123456789abcdef", 200_000)
		c.WriteFile("states/large", large)
		c.WriteFile("states/copy.sls", c.Path("{{ grains.id }}.copy")+":\n  file.managed: [source: salt://large]\n")
		awaitOwnRendering(t)
		before := routeTraffic(c)
		c.Ctl("apply", "*", "copy").Exits(0)
		assert.Less(t, routeTraffic(c)-before, len(large))
		for id := range masters {
			assert.True(t, large == c.Read(id+".copy"), id)
		}
	})
	ann := operator{t, c.Path("ann.yaml")}
	c.Ctl("operators", "add", "ann", "--file", ann.file, "--admin", "--master", standby.Door.Address).Exits(0)
	t.Run("large calls and answers cross, for an operator too", func(t *testing.T) {
		job := ann.ctl("-o", "json", "--reconnect-timeout", "1m", "exec", "w1", "cmd.run", "cat "+c.Path("w1.copy")).Exits(0).Job()
		assert.True(t, c.Read("w1.copy") == job.Nodes["w1"].Return)
	})
	t.Run("a clone is kept out at another master", func(t *testing.T) {
		all := c.Address
		c.Address = masters["w2"].Door.Address
		clone := cloneOf(t, c.Fleet, c.Minions["w1"])
		c.Address = all
		clone.AwaitOutput(keptOut)
		assert.False(t, answersAsCopy(c.Fleet, "w1"))
		clone.Stop()
	})
	t.Run("a new CA and new keys reach them all", func(*testing.T) {
		c.Ctl("ca", "rotate").Exits(0)
		c.Ctl("keys", "rotate", "w*").Exits(0)
		// These minions now trust only the new one.
		for id := range masters {
			c.Minions[id].Stop()
			c.Minions[id].Start()
		}
		c.Ctl("exec", "*", "test.ping").Exits(0)
	})
	t.Run("a revoked key is cut off", func(t *testing.T) {
		follower := ann.start("events")
		follower.AwaitOutput("Listening")
		c.Ctl("operators", "revoke", "ann").Exits(0)
		assert.Contains(t, follower.Wait().Exits(2).Stderr, "revoked")
		for _, id := range []string{"w1", "w2", "w3"} {
			stolen := stealKey(t, c, masters[id], id)
			c.Ctl("keys", "delete", id).Exits(0)
			harness.Await(t, "the connection to end", stolen.IsClosed)
			c.Minions[id].Launch()
			c.Minions[id].AwaitOutput("orchctl keys accept " + id)
		}
	})
}

// stealKey stops a minion, and takes its place on a master.
func stealKey(t *testing.T, c *harness.Cluster, m *harness.Member, id string) (stolen *impostor) {
	t.Helper()
	c.Minions[id].Stop()
	only := *c.Fleet
	only.Address = m.Door.Address
	harness.Await(t, "a connection", func() bool {
		var err error
		stolen, err = dialAs(t, &only, id, node(id))
		return err == nil
	})
	grains, err := wire.Marshal(value.NewDict())
	require.NoError(t, err)
	require.Empty(t, stolen.call(wire.Hello, &proto.Hello{Session: "stolen", Grains: grains}, &proto.Welcome{}))
	return stolen
}

func TestClusterMovesOnlyTheNodesOfAMasterThatIsLost(t *testing.T) {
	released := filepath.Join(releasedPrograms(t), "orch-minion")
	c := clusterAtV1(t, 3)
	c.Grow()
	lose := func(lost *harness.Member, round int) {
		roamer := roam(t, c, lost, fmt.Sprint("roamer", round))
		old, rotated := pin(t, c, lost.Others()[0], fmt.Sprint("old", round), released), pin(t, c, lost.Others()[1], fmt.Sprint("rotated", round), "")
		// Its connection is then older than its key.
		c.Ctl("keys", "rotate", rotated.ID).Exits(0)
		stayers := map[pinned]int{old: old.way.Connections(), rotated: rotated.way.Connections()}
		c.WriteFile("started", "")
		held := c.StartCtl("exec", "*", "cmd.run", gated(c.Fleet))
		awaitLines(t, c.Fleet, "started", 3)

		lost.Kill()
		// A node that is looking for a master is waited for.
		c.Ctl("exec", "*", "test.ping").Exits(0)
		c.WriteFile("open", "")
		held.Wait().Exits(0)
		require.NoError(t, os.Remove(c.Path("open")))
		assert.Equal(t, "x\nx\nx\n", c.Read("started"))
		assert.NotEqual(t, lost, masterOf(c, roamer))
		roamer.Stop()
		c.Ctl("keys", "delete", roamer.ID).Exits(0)
		for stayer, connections := range stayers {
			assert.Equal(t, connections, stayer.way.Connections(), stayer.ID)
			stayer.Stop()
			c.Ctl("keys", "delete", stayer.ID).Exits(0)
		}
	}
	standby := c.Active().Others()[0]
	lose(standby, 1)
	standby.Start()
	awaitWhole(t, c)
	lose(c.Active(), 2)
}

func TestClusterGetsNoOrderAndNoPillarFromAStandbyThatIsCutOff(t *testing.T) {
	checkCutOff(t, func(c *harness.Cluster) *harness.Member { return c.Active().Others()[0] })
}

func TestStressAnActiveMasterThatIsCutOffGivesNoOrderAndNoPillar(t *testing.T) {
	checkCutOff(t, func(c *harness.Cluster) *harness.Member { return c.Active() })
}

func checkCutOff(t *testing.T, choose func(*harness.Cluster) *harness.Member) {
	c := clusterAtV1(t, 3)
	c.Grow()
	cut := choose(c)
	stuck, roamer := pin(t, c, cut, "stuck", ""), roam(t, c, cut, "roamer")
	pin(t, c, cut, "revoked", "")
	askForPillar := func() *harness.Process {
		return harness.Start(t, "orch-minion", "call", "--data-dir", c.Path("nodes/stuck/data"), "pillar.get", "release")
	}
	// The master has this pillar in its cache from now on.
	release := askForPillar().Wait().Exits(0).Stdout
	stolen := stealKey(t, c, cut, "revoked")

	cut.Isolate(true)
	asking := askForPillar()
	checkNoPillar := stealPillar(t, stolen)
	c.Ctl("keys", "delete", "revoked").Exits(0)
	job := c.StartCtl("exec", "*", "cmd.run", "echo x >> "+c.Path("ran"))
	awaitLines(t, c.Fleet, "ran", 1)
	assert.NotEqual(t, cut, masterOf(c, roamer))
	harness.Await(t, "it to let its nodes go", stolen.IsClosed)
	stuck.AwaitOutput("no connection")
	assert.Equal(t, "x\n", c.Read("ran"))
	assert.NotContains(t, asking.Stdout(), release)
	checkNoPillar()

	cut.Isolate(false)
	job.Wait()
	c.AwaitConnected(true, "stuck")
	assert.Equal(t, release, askForPillar().Wait().Exits(0).Stdout)
}

// stealPillar asks for a pillar, and returns the check that none has come.
func stealPillar(t *testing.T, stolen *impostor) (checkNone func()) {
	t.Helper()
	answers := make(chan *nats.Msg, 1)
	_, err := stolen.ChanSubscribe(stolen.peer.Inbox()+".pillar", answers)
	require.NoError(t, err)
	require.NoError(t, stolen.PublishRequest(stolen.peer.Up("bulk.call"), stolen.peer.Inbox()+".pillar", pack(t, &proto.CallRequest{Function: "pillar.items"})))
	return func() {
		for len(answers) > 0 {
			var packet proto.Packet
			require.NoError(t, protobuf.Unmarshal((<-answers).Data, &packet))
			assert.Zero(t, len(packet.Body), "bytes of pillar")
		}
	}
}

func TestStressAPillarThatWasGrantedBeforeItsMasterWasCutOffIsNotGiven(t *testing.T) {
	c := clusterAtV1(t, 3)
	var hold, rendering atomic.Bool
	tellRenderer(t, c, func() {
		for hold.Load() && t.Context().Err() == nil {
			time.Sleep(500 * time.Millisecond)
			rendering.Store(true)
		}
	})
	c.Grow()
	cut := c.Active().Others()[0]
	pin(t, c, cut, "w1", "")
	stolen := stealKey(t, c, cut, "w1")
	hold.Store(true)
	checkNoPillar := stealPillar(t, stolen)
	harness.Await(t, "the rendering", rendering.Load)

	cut.Isolate(true)
	c.Ctl("keys", "delete", "w1").Exits(0)
	hold.Store(false)
	harness.Await(t, "it to let its nodes go", stolen.IsClosed)
	checkNoPillar()
}

func TestStressAKeyThatWasRevokedWhileItsMasterWasPausedIsNotKept(t *testing.T) {
	c := clusterAtV1(t, 3)
	c.Grow()
	paused := c.Active().Others()[0]
	pin(t, c, paused, "w1", "")
	stolen := stealKey(t, c, paused, "w1")
	paused.Freeze()
	c.Ctl("keys", "delete", "w1").Exits(0)
	harness.Await(t, "the master to be given up", func() bool {
		return strings.Contains(paused.Others()[0].Stderr()+paused.Others()[1].Stderr(), "no longer carries")
	})
	paused.Signal(syscall.SIGCONT)
	harness.Await(t, "the connection to end", stolen.IsClosed)
	assert.Empty(t, c.Nodes())
}

func TestClusterSpreadsItsNodesOverAMasterThatComesBack(t *testing.T) {
	const nodes, leeway = 20, 9
	c := clusterAtV1(t, 3)
	c.Grow()
	away := c.Active().Others()[0]
	away.Stop().Exits(0)
	var ids []string
	for i := range nodes {
		ids = append(ids, fmt.Sprint("w", i))
	}
	c.Join("pool", ids...)
	away.Start()
	harness.Await(t, "the nodes to spread", func() bool {
		time.Sleep(time.Second)
		counts := carried(c)
		return len(counts) == 3 && counts[0]+counts[1]+counts[2] == nodes && slices.Max(counts)-slices.Min(counts) <= leeway
	})
	c.Ctl("exec", "*", "test.ping").Exits(0)
}

func TestStressAMasterWithOtherSettingsLeavesPillarToTheActiveOne(t *testing.T) {
	c := clusterAtV1(t, 3)
	for _, m := range c.Members {
		m.Args = []string{"--harmless-grains", m.Name}
	}
	tellRenderer(t, c, func() {})
	c.Grow()
	for _, m := range c.Members {
		pin(t, c, m, "on-"+m.Name, "")
	}
	c.WriteFile("states/tell.sls", c.Path("{{ grains.id }}.told")+":\n  file.managed: [contents_pillar: renderer]\n")
	c.Ctl("apply", "*", "tell").Exits(0)
	active := c.Active()
	for _, m := range c.Members {
		assert.Equal(t, "by "+active.Name+"\n", c.Read("on-"+m.Name+".told"))
	}
	assert.Contains(t, active.Others()[0].Stderr(), "settings for pillar differ")
}
