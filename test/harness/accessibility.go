package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const axePackage = "axe-core@4.14.1"

var installingAxe sync.Mutex

// axeSource returns Deque's axe-core, which npm puts in the user's cache folder the first time.
func axeSource(t testing.TB) string {
	t.Helper()
	installingAxe.Lock()
	defer installingAxe.Unlock()
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	prefix := filepath.Join(cache, "orch-ci", axePackage)
	path := filepath.Join(prefix, "node_modules", "axe-core", "axe.min.js")
	if _, err := os.Stat(path); err != nil {
		output, err := exec.Command(Need(t, "npm"), "install", "--prefix", prefix, "--ignore-scripts", "--no-audit", "--no-fund", axePackage).CombinedOutput()
		require.NoError(t, err, "%s", output)
	}
	source, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(source)
}

// Inspect has axe-core check what the tab shows: in light colours by all its usual rules, and in dark ones for contrast.
// It also fails the test if the page is wider than its window, and takes a Screenshot in each.
func (b *Browser) Inspect(name string) {
	b.t.Helper()
	if b.Eval("typeof axe") != "object" {
		b.do("Runtime.evaluate", fields{"expression": axeSource(b.t)})
	}
	for _, pass := range []struct{ scheme, only string }{{"dark", "runOnly: ['color-contrast']"}, {"light", ""}} {
		b.do("Emulation.setEmulatedMedia", fields{"features": []fields{{"name": "prefers-color-scheme", "value": pass.scheme}}})
		b.AwaitTrue("matchMedia('(prefers-color-scheme: %s)').matches", pass.scheme)
		// axe pauses between its rules, and would find fault with a row that has been replaced meanwhile. A real fault is there each time.
		var faults any
		for try := 0; try < 3 && faults != ""; try++ {
			faults = b.Eval(`axe.run({preload: false, resultTypes: ['violations'], %s}).then(found => found.violations
				.flatMap(rule => rule.nodes.map(node => [rule.id, node.html, node.failureSummary].join('\n'))).join('\n\n'), String)`, pass.only)
		}
		assert.Equal(b.t, "", faults, "%s, in %s colours", name, pass.scheme)
		b.Screenshot(name + "-" + pass.scheme)
	}
	assert.Equal(b.t, true, b.Eval("[document.documentElement, document.querySelector('main')].every(e => e.scrollWidth <= e.clientWidth)"), "%s is wider than its window", name)
}
