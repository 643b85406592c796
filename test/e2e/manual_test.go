package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

func TestGettingStartedWorksAsItIsWritten(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/getting-started.md")
	require.NoError(t, err)
	dir, script := t.TempDir(), ""
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		script += block[1]
	}
	script = strings.ReplaceAll(script, "127.0.0.1:4505", harness.LoopbackHost()+":24505")
	path := "PATH=" + filepath.Dir(harness.Program("orchctl")) + ":" + os.Getenv("PATH")

	result := harness.Start(t, "/usr/bin/env", "-C", dir, path, "bash", "-ec", script).Wait().Exits(0)

	assert.True(t, strings.HasSuffix(result.Stdout, "version 2.0.1\n"), result.Stdout)
	assert.FileExists(t, filepath.Join(dir, "web2.migrated"))
}
