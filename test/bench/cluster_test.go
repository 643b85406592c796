package bench

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

// clusterTree has a small highstate, so that the figures are the masters' and not those of the minions that share their machine.
const clusterTree = `
-- nodes/grains --
release: v1
-- pillar/top.sls --
base: {'*': [node, release]}
-- pillar/release.sls --
release: v1
-- pillar/node.sls --
releases: {v1: {}, v2: {}}
update: {batch: 10%, restart: services}
app: {name: {{ grains.id }}, port: {{ 10000 + grains.id[1:] | int }} }
-- states/top.sls --
base: {'*': [app]}
-- states/app.sls --
@DIR@/nodes/{{ grains.id }}/app.conf:
  file.managed:
    - source: salt://app.conf.jinja
    - template: jinja
-- states/app.conf.jinja --
{{ pillar.app.name }} {{ pillar.app.port }} {{ pillar.release }}
`

const (
	// So many processes of minions enrol side by side.
	enrollingAtOnce = 3
	// It keeps the garbage of thirty such processes from filling the machine.
	swarmMemory = "GOMEMLIMIT=340MiB"
)

// cluster is three masters and their minions. Unlike a harness.Cluster it has no proxies, which would need two files for each node.
type cluster struct {
	*harness.Fleet
	b       *testing.B
	nodes   int
	masters []*harness.Process
	minions []*harness.Process
	began   time.Time
}

// BenchmarkCluster puts three times the largest fleet on three masters. It prints each figure as soon as it has it.
func BenchmarkCluster(b *testing.B) {
	c := startCluster(b, 3**largestFleet)
	ping := func() { c.onAll("exec", "*", "test.ping") }
	ping()
	c.timed("ping", 5, ping)

	time.Sleep(*idleTime / 3)
	c.timed("at rest", 1, func() { time.Sleep(*idleTime / 3) })

	c.WriteFile("pillar/release.sls", "release: v2")
	c.timed("rolling update", 1, func() { c.onAll("run", "update", "--yes") })
	wrong := 0
	for n := range c.nodes {
		if !strings.Contains(c.Read(fmt.Sprintf("nodes/w%d/app.conf", n)), fmt.Sprintf("w%d %d v2", n, 10000+n)) {
			wrong++
		}
	}
	assert.Zero(b, wrong, "nodes whose file is not from their own pillar and the new release")

	c.takeOver()
	c.timed("ping on two masters", 3, ping)
	b.ReportMetric(0, "ns/op")
}

func startCluster(b *testing.B, nodes int) *cluster {
	b.Helper()
	swarm := build(b, "orch/minion/internal/swarm")
	c := &cluster{Fleet: harness.New(b, clusterTree), b: b, nodes: nodes, began: time.Now()}
	c.MasterCommand("backup", "master", "backup.zip").Exits(0)
	c.Master.Stop().Exits(0)
	// Each master has an address of its own, and so its own range of the minions' ports.
	port := 20000 + rand.IntN(10000)
	var addresses, peers []string
	for i := range 3 {
		host := harness.LoopbackHost()
		addresses, peers = append(addresses, fmt.Sprint(host, ":", port)), append(peers, fmt.Sprint(masterName(i), "=", host, ":", port+1))
	}
	for i, address := range addresses {
		c.MasterCommand("restore", masterName(i), "backup.zip").Exits(0)
		c.masters = append(c.masters, harness.Start(b, "orch-master", "--data-dir", c.Path(masterName(i)), "--name", masterName(i), "--listen", address,
			"--peers", strings.Join(peers, ","), "--states", c.Path("states"), "--pillar", c.Path("pillar")))
	}
	for _, master := range c.masters {
		master.AwaitOutput("master carries nodes")
	}
	harness.Await(b, "an admin.yaml that names them all", func() bool { return strings.Contains(c.Read("master1/admin.yaml"), addresses[2]) })
	c.WriteFile("master/admin.yaml", c.Read("master1/admin.yaml"))

	token := c.Token("--role", "pool")
	giveGrains(b, c.Path("nodes"), nodes)
	// Thirty processes would otherwise leave the masters a tenth of the machine, which real minions do not share with them.
	niceness := fmt.Sprint(nodes / minionsPerProcess / 3)
	c.timed("enrolment", 1, func() {
		spread(b, nodes, func(first, count string) *harness.Process {
			if started := len(c.minions); started >= enrollingAtOnce {
				awaitOutput(b, "all connected 1 times", c.minions[started-enrollingAtOnce])
			}
			c.minions = append(c.minions, harness.Start(b, "/usr/bin/env", swarmMemory, "nice", "-n", niceness, swarm,
				"-master", strings.Join(addresses, ","), "-token", token, "-dir", c.Path("nodes"), "-first", first, "-count", count))
			return c.minions[len(c.minions)-1]
		})
	})
	return c
}

func masterName(index int) string { return fmt.Sprint("master", index+1) }

func (c *cluster) say(format string, args ...any) {
	fmt.Printf("[%3.0f s] %s\n", time.Since(c.began).Seconds(), fmt.Sprintf(format, args...))
}

// orchctl may have to outlast a takeover.
func (c *cluster) orchctl(args ...string) harness.Result {
	return c.StartCtl(append([]string{"--reconnect-timeout", patience.String()}, args...)...).WaitFor(patience)
}

func (c *cluster) onAll(args ...string) {
	c.b.Helper()
	result := c.orchctl(args...)
	isWhole := result.Status == 0 && strings.Contains(result.Stdout, fmt.Sprint(c.nodes, " ok"))
	// The benchmark fails, but goes on to its other figures.
	if !assert.True(c.b, isWhole, "%v did not succeed on every node", args) {
		c.say("FAILED, so the next figure does not count: %v ended with\n%s\n%s", args, ending(result.Stdout), ending(result.Stderr))
	}
}

func ending(text string) string { return text[max(len(text)-2000, 0):] }

func (c *cluster) list() (masters []harness.MasterInfo) {
	c.b.Helper()
	require.NoError(c.b, json.Unmarshal([]byte(c.orchctl("-o", "json", "masters").Exits(0).Stdout), &masters))
	return masters
}

// timed prints what one run of work costs, and the memory of each process after the last.
func (c *cluster) timed(name string, runs int, work func()) {
	c.b.Helper()
	var before []float64
	for _, master := range c.masters {
		before = append(before, cpuSeconds(c.b, master))
	}
	var took timing
	minions := cpuSeconds(c.b, c.minions...)
	for !took.enough(runs) {
		began := time.Now()
		work()
		took = append(took, time.Since(began))
	}
	count := float64(len(took))
	c.say("%s of %d nodes: median %.0f ms of %d, slowest %.0f ms; the minions used %.2f CPU s and hold %.0f MiB", name, c.nodes,
		took.median(), len(took), milliseconds(slices.Max(took)), (cpuSeconds(c.b, c.minions...)-minions)/count, memory(c.b, "VmRSS", c.minions...))
	c.b.ReportMetric(took.median(), strings.ReplaceAll(name, " ", "-")+"-ms")
	lines := make([]string, len(c.masters))
	for i, master := range c.masters {
		lines[i] = fmt.Sprintf("%.2f CPU s, %.0f MiB, peak %.0f MiB",
			(cpuSeconds(c.b, master)-before[i])/count, memory(c.b, "VmRSS", master), memory(c.b, "VmHWM", master))
	}
	for i, info := range c.list() {
		if c.masters[i].Running() {
			c.say("    %s, %s, %d nodes: %s", info.Name, info.Status, info.Nodes, lines[i])
		}
	}
}

// takeOver kills the active master, and pings at once. That ping ends only when every node has answered.
func (c *cluster) takeOver() {
	c.b.Helper()
	before := c.list()
	active := slices.IndexFunc(before, func(m harness.MasterInfo) bool { return m.Status == "active" })
	others := slices.Delete(slices.Clone(c.masters), active, active+1)
	terms := func() int { return strings.Count(others[0].Stderr()+others[1].Stderr(), "master is ready") }
	earlierTerms, killed := terms(), time.Now()
	c.timed("takeover until a whole ping", 1, func() {
		c.masters[active].Kill()
		for deadline := killed.Add(patience); terms() == earlierTerms; time.Sleep(50 * time.Millisecond) {
			require.True(c.b, time.Now().Before(deadline), "no master took over")
		}
		c.say("another master is active %.1f s after the kill", time.Since(killed).Seconds())
		c.onAll("exec", "*", "test.ping", "--timeout", patience.String())
	})
	// A node that connects is an event, and one that keeps its connection is none.
	since := fmt.Sprintf("%dms", time.Since(killed).Milliseconds())
	moved := map[string]bool{}
	for line := range strings.Lines(c.orchctl("-o", "json", "events", "salt/presence/change", "--since", since, "--no-follow").Exits(0).Stdout) {
		var event struct{ Data struct{ New []string } }
		require.NoError(c.b, json.Unmarshal([]byte(line), &event))
		for _, id := range event.Data.New {
			moved[id] = true
		}
	}
	c.say("%d nodes moved; the lost master carried %d", len(moved), before[active].Nodes)
	c.b.ReportMetric(float64(len(moved)), "moved")
}
