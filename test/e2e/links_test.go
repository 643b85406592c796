package e2e

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

const blobState = `
-- states/blob.sls --
@DIR@/out/{{ grains.id }}/blob:
  file.managed: [source: salt://blob, makedirs: true]
`

// impatientFleet has the reach timeout that a master has by default.
func impatientFleet(t *testing.T, tree string) *harness.Fleet {
	t.Helper()
	return harness.New(t, tree, "--reach-timeout", "1500ms")
}

// joinThrough joins the node w1 through proxy.
func joinThrough(f *harness.Fleet, proxy *harness.Proxy) *harness.Proxy {
	f.JoinThrough(map[string]*harness.Proxy{"w1": proxy})
	return proxy
}

// noise returns text that nothing can shorten much.
func noise(size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(rand.Text())
	}
	return text.String()[:size]
}

func awaitCarried(t *testing.T, proxy *harness.Proxy, bytes int) {
	t.Helper()
	harness.Await(t, fmt.Sprintf("%d bytes to have crossed the link", bytes), func() bool { return proxy.Carried() >= bytes })
}

func cachedFiles(t *testing.T, f *harness.Fleet) []string {
	t.Helper()
	names, err := filepath.Glob(f.Path("nodes/w1/data/files/*"))
	require.NoError(t, err)
	return names
}

func TestANodeThatIsDownloadingAnswersPings(t *testing.T) {
	t.Parallel()
	f := impatientFleet(t, blobState)
	f.WriteFile("states/blob", noise(4_000_000))
	link := joinThrough(f, harness.NewProxy(t, f.Address).Limit(harness.NewBandwidth(1_000_000)))
	apply := f.StartCtl("apply", "w1", "blob")
	awaitCarried(t, link, 100_000)
	for range 5 {
		f.Ctl("exec", "w1", "test.ping").Exits(0)
	}
	link.Cut(true)
	ping := f.StartCtl("exec", "w1", "test.ping")
	link.Stall(3 * time.Second)
	ping.Wait().Exits(0)
	assert.True(t, apply.Running(), "the pings did not wait for the download")
	assert.Equal(t, 2, link.Connections()-1, "beside its first try, it connected once to enrol and once as a node")
}

func TestAFarNodeAndAFarOperatorAreServed(t *testing.T) {
	t.Parallel()
	f := impatientFleet(t, "")
	far := func() *harness.Proxy { return harness.NewProxy(t, f.Address).Delay(time.Second) }
	nodes := f.StartCtlThrough(far(), "nodes")
	f.Join("pool", "w1")
	minion := f.Minions["w1"]
	minion.Stop()
	minion.Address = far().Address
	minion.Start()
	nodes.Wait().Exits(0)
	for range 2 {
		f.Ctl("exec", "w1", "test.ping").Exits(0)
	}
	minion.Freeze()
	assert.Equal(t, "unreachable", f.JSON("exec", "w1", "test.ping").Job().Nodes["w1"].Status)
}

func TestADownloadGoesOnAfterALostConnectionAndAKill(t *testing.T) {
	t.Parallel()
	const size = 6_000_000
	f, blob := harness.New(t, blobState), noise(size)
	f.WriteFile("states/blob", blob)
	link := joinThrough(f, harness.NewProxy(t, f.Address).Limit(harness.NewBandwidth(8_000_000)))
	apply := f.StartCtl("apply", "w1", "blob")
	awaitCarried(t, link, size/3)
	link.Drop()
	awaitCarried(t, link, 2*size/3)
	f.Minions["w1"].Kill()
	// Neither of these is the beginning of a file that the tree has.
	f.WriteFile("nodes/w1/data/files/new-123", "left by an earlier version")
	f.WriteFile("nodes/w1/data/files/"+strings.Repeat("0", 64)+".part", "of a file that has changed since")
	f.Minions["w1"].Start()
	apply.Wait()

	f.Ctl("apply", "w1", "blob").Exits(0)
	assert.True(t, blob == f.Read("out/w1/blob"), "the file is whole")
	assert.Less(t, link.Carried(), size*5/4)
	assert.Len(t, cachedFiles(t, f), 2, "the SLS and the file")
}

func TestAResultGoesOnAfterAKillAndKeepsNoJobWaiting(t *testing.T) {
	t.Parallel()
	const size = 6_000_000
	f, text := harness.New(t, ""), noise(size)
	f.WriteFile("text", text)
	link := joinThrough(f, harness.NewProxy(t, f.Address).Limit(harness.NewBandwidth(8_000_000)))
	large := f.StartCtl("-o", "json", "exec", "w1", "cmd.run", "cat "+f.Path("text"))
	awaitCarried(t, link, size/2)
	link.Limit(harness.NewBandwidth(1_000_000))
	f.Minions["w1"].Kill()
	f.Minions["w1"].Start()
	f.Ctl("exec", "w1", "cmd.run", "true").Exits(0)
	assert.True(t, large.Running(), "the small result passed the large one")

	link.Limit(nil)
	assert.True(t, large.Wait().Exits(0).Job().Nodes["w1"].Return == text, "the return is whole")
	assert.Less(t, link.Carried(), size*5/4)
}

func TestAPillarGoesOnAfterALostConnection(t *testing.T) {
	t.Parallel()
	const size = 3_000_000
	f := harness.New(t, "-- pillar/top.sls --\nbase: {'*': [large]}\n")
	f.WriteFile("pillar/large.sls", "large: "+noise(size)+"\nlast: word\n")
	link := joinThrough(f, harness.NewProxy(t, f.Address).Limit(harness.NewBandwidth(8_000_000)))
	get := f.StartCtl("-o", "json", "exec", "w1", "pillar.get", "last")
	awaitCarried(t, link, size/2)
	link.Drop()
	assert.Equal(t, "word", get.Wait().Exits(0).Job().Nodes["w1"].Return)
	assert.Less(t, link.Carried(), size*5/4)
}

func TestAFileThatIsDamagedInTheCacheIsFetchedAgain(t *testing.T) {
	t.Parallel()
	f, blob := harness.New(t, blobState), noise(1_000_000)
	f.WriteFile("states/blob", blob)
	f.Join("pool", "w1")
	f.Ctl("apply", "w1", "blob").Exits(0)
	for damage, do := range map[string]func(name string) error{
		"a flipped bit": func(name string) error {
			data, err := os.ReadFile(name)
			require.NoError(t, err)
			data[len(data)/2] ^= 1
			return os.WriteFile(name, data, 0o600)
		},
		"truncation":    func(name string) error { return os.Truncate(name, 10) },
		"a lost file":   os.Remove,
		"a lost folder": func(name string) error { return os.RemoveAll(filepath.Dir(name)) },
	} {
		require.Len(t, cachedFiles(t, f), 2)
		for _, name := range cachedFiles(t, f) {
			require.NoError(t, do(name))
		}
		require.NoError(t, os.RemoveAll(f.Path("out")))
		f.Ctl("apply", "w1", "blob").Exits(0)
		assert.True(t, blob == f.Read("out/w1/blob"), "the file is right after %s", damage)
	}
}
