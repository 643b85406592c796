//go:build chaos

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"orch/test/harness"
)

// slowPatience is for work that takes a minute or so on a slow link.
const slowPatience = 5 * time.Minute

func TestStressASlowLinkDeliversAFile(t *testing.T) {
	t.Parallel()
	f, blob := impatientFleet(t, blobState), noise(300_000)
	f.WriteFile("states/blob", blob)
	link := joinThrough(f, harness.NewProxy(t, f.Address).Limit(harness.NewBandwidth(64_000)))
	connections := link.Connections()
	apply := f.StartCtl("apply", "w1", "blob")
	for _, carried := range []int{30_000, 100_000, 200_000} {
		awaitCarried(t, link, carried)
		f.Ctl("exec", "w1", "test.ping").Exits(0)
	}
	apply.WaitFor(slowPatience).Exits(0)
	assert.True(t, blob == f.Read("out/w1/blob"), "the file is whole")
	assert.Equal(t, connections, link.Connections(), "it was not taken for dead")
}

func TestStressAResultOnASlowLinkLeavesItsNodeInService(t *testing.T) {
	t.Parallel()
	f, text := impatientFleet(t, ""), noise(300_000)
	f.WriteFile("text", text)
	link := joinThrough(f, harness.NewProxy(t, f.Address).Limit(harness.NewBandwidth(64_000)))
	job := f.JSON("exec", "w1", "cmd.run", "cat "+f.Path("text"), "--timeout", "10s").Job()
	assert.Equal(t, "timeout", job.Nodes["w1"].Status)
	f.Ctl("jobs", "kill", job.Job).Exits(0)
	f.Minions["w1"].Kill()
	f.Minions["w1"].Start()
	for range 5 {
		f.Ctl("exec", "w1", "test.ping").Exits(0)
	}
	awaitCarried(t, link, len(text))
	harness.Await(t, "the late result", func() bool {
		time.Sleep(time.Second)
		return len(f.JSON("jobs", "show", job.Job).Stdout) > len(text)
	})
}

func TestStressTwelveNodesShareOneMegabit(t *testing.T) {
	t.Parallel()
	f, blob := impatientFleet(t, blobState), noise(300_000)
	f.WriteFile("states/blob", blob)
	shared, links := harness.NewBandwidth(1_000_000), map[string]*harness.Proxy{}
	for i := range 12 {
		links[fmt.Sprint("w", i)] = harness.NewProxy(t, f.Address).Limit(shared)
	}
	f.JoinThrough(links)
	apply := f.StartCtl("apply", "*", "blob")
	for _, carried := range []int{30_000, 100_000, 200_000} {
		awaitCarried(t, links["w0"], carried)
		f.Ctl("exec", "*", "test.ping").Exits(0)
	}
	apply.WaitFor(slowPatience).Exits(0)
	for id := range links {
		assert.True(t, blob == f.Read("out/"+id+"/blob"), "the file is whole on %s", id)
	}
}

func TestStressEverythingWorksOnAFarNarrowLinkThatStalls(t *testing.T) {
	t.Parallel()
	f, blob := impatientFleet(t, blobState+`
-- pillar/top.sls --
base: {'*': [large]}
-- states/orch/far.sls --
blob: {salt.state: [tgt: w1, sls: [blob]]}
pillar: {salt.function: [tgt: w1, name: pillar.items]}
event: {salt.function: [tgt: w1, name: event.send, arg: [far/done]]}
`), noise(60_000)
	f.WriteFile("states/blob", blob)
	f.WriteFile("pillar/large.sls", "large: "+noise(60_000)+"\n")
	badLink := func() *harness.Proxy {
		link := harness.NewProxy(t, f.Address).Delay(time.Second).Limit(harness.NewBandwidth(64_000))
		go func() {
			for ; t.Context().Err() == nil; time.Sleep(13 * time.Second) {
				link.Stall(5 * time.Second)
			}
		}()
		return link
	}
	link := joinThrough(f, badLink())
	connections := link.Connections()
	run := f.StartCtlThrough(badLink(), "run", "far")
	for run.Running() {
		f.Ctl("exec", "w1", "test.ping").Exits(0)
	}
	run.Wait().Exits(0)
	assert.True(t, blob == f.Read("out/w1/blob"), "the file is whole")
	assert.Equal(t, connections, link.Connections(), "it was not taken for dead")
}
