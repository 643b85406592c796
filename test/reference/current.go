// Package reference writes the parts of the manual that follow from the code, and checks the manual's links.
// Only tests import it, so it adds nothing to the programs.
package reference

//go:generate env UPDATE=1 go test -count 1 -run TestThePillarPageIsCurrent .

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// root is the top of the repository, from this package's folder and from that of each program.
const root = "../.."

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(root, name))
	require.NoError(t, err)
	return string(data)
}

// keepCurrent fails unless a file of the repository holds want. With UPDATE set, it writes the file first.
func keepCurrent(t *testing.T, name, want string) {
	t.Helper()
	if os.Getenv("UPDATE") != "" {
		require.NoError(t, os.WriteFile(filepath.Join(root, name), []byte(want), 0o644))
	}
	assert.Equal(t, want, read(t, name), "%s is stale; run: make generate", name)
}
