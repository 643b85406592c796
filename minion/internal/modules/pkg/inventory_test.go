package pkg

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/value"
	"orch/minion/internal/state/statetest"
)

func TestParseDpkg(t *testing.T) {
	installed := parseDpkg("cron\tamd64\trc \t3.0\t\ndpkg\tamd64\tii \t1.21\t\nlibc6\ti386\thi \t2.36\t\n" +
		"mawk\tamd64\tit \t1.3\tawk (= 1), nawk\nhalf\tall\tiF \t1\t\n")
	assert.Equal(t, map[string][]string{"dpkg": {"1.21"}, "libc6:i386": {"2.36"}, "mawk": {"1.3"}}, installed.versions)
	assert.Equal(t, map[string][]string{"awk": {"mawk"}, "nawk": {"mawk"}}, installed.providers)
	assert.Equal(t, []string{"libc6:i386"}, installed.held)
	assert.Equal(t, map[string]string{"cron": "3.0"}, installed.leftover)
	assert.Equal(t, map[string]string{"half": "1"}, installed.broken)
	assert.Equal(t, "mawk", installed.canonical("mawk:amd64"))
}

func TestParsePolicy(t *testing.T) {
	assert.Equal(t, map[string]offer{"a": {"2:2.0", []string{"2:2.0", "1.0"}}, "awk": {}}, parsePolicy(`a:
  Installed: 1.0
  Candidate: 2:2.0
  Version table:
     2:2.0 500 (phased 10%)
        500 file:/repo ./ Packages
 *** 1.0 -1
        100 /var/lib/dpkg/status
awk:
  Installed: (none)
  Candidate: (none)
  Version table:
`))
}

func TestSeveralKernels(t *testing.T) {
	before := parseRPM("kernel\tx86_64\t0:5.9-1\tkernel\n")
	after := parseRPM("kernel\tx86_64\t0:5.14-1\tkernel\nkernel\tx86_64\t0:5.9-1\tkernel\ngpg-pubkey\t(none)\t0:1-1\n")
	assert.Equal(t, "{'kernel': {'old': '5.9-1', 'new': '5.9-1,5.14-1'}}", value.Repr(after.changesSince(before)))

	plan, err := packages{manager: dnf{}}.planRemoval(after, removeArgs{selection: selection{Name: "kern*", Version: "<5.10"}}, false)
	require.NoError(t, err)
	assert.Equal(t, []string{"kernel-5.9-1"}, plan.targets)
}

// counting has its database and its repositories in one file.
type counting struct {
	manager
	file               string
	queries, refreshes int
}

func (c *counting) database(context.Context) ([]string, error) { return c.repositories(), nil }
func (c *counting) repositories() []string                     { return []string{c.file} }
func (c *counting) refresh(context.Context, options) error     { c.refreshes++; return nil }
func (c *counting) query(context.Context) (*inventory, error) {
	c.queries++
	return newInventory(), nil
}

func TestAJobAsksAgainOnlyAfterAChange(t *testing.T) {
	m := &counting{file: filepath.Join(t.TempDir(), "status")}
	p := packages{m, statetest.New(t, nil).Env, &memory{}}
	for changes, content := range []string{"a", "ab"} {
		require.NoError(t, os.WriteFile(m.file, []byte(content), 0o600))
		for range 3 {
			_, err := p.installed(t.Context())
			require.NoError(t, err)
			require.NoError(t, p.freshen(t.Context(), options{}))
		}
		assert.Equal(t, changes+1, m.queries)
		assert.Equal(t, changes+1, m.refreshes)
	}
	p.env.Test = true
	require.NoError(t, p.freshen(t.Context(), options{Refresh: new(true)}))
	assert.Equal(t, 2, m.refreshes, "never under test")
}
