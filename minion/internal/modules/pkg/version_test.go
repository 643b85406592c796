package pkg

import (
	"cmp"
	"math/rand/v2"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

func assertAscending(t *testing.T, compare func(a, b string) int, versions ...string) {
	t.Helper()
	for i, a := range versions {
		for j, b := range versions {
			assert.Equal(t, cmp.Compare(i, j), compare(a, b), "%s against %s", a, b)
		}
	}
}

func TestCompare(t *testing.T) {
	assertAscending(t, compareDeb, "1.0~~", "1.0~rc1", "1.0", "1.0-1", "1.0-1+b1", "1.0a", "1.0+x", "1.9", "1.10", "99999999999999999999", "1:0.1")
	assertAscending(t, compareRPM, "1.0~rc1-1", "1.0-1", "1.0-1.el9", "1.0-10", "1.0^git1-1", "1.0a-1", "1.0.1-1", "1.10-1", "1:0.1-1")
	assert.Zero(t, compareDeb("0:1.01-0", "1.1"))
	assert.Zero(t, compareRPM("1_01", "1.1-7"))
}

func TestCompareDebAgreesWithDpkg(t *testing.T) {
	harness.Need(t, "dpkg")
	random, pieces := rand.New(rand.NewPCG(1, 2)), []string{"0", "1", "10", ".", "~", "+", "a", "Z", "-1"}
	draw := func() string {
		version := []string{"1", "1", "1:1"}[random.IntN(3)]
		for range random.IntN(5) {
			version += pieces[random.IntN(len(pieces))]
		}
		return version
	}
	for range 200 {
		a, b := draw(), draw()
		relation := []string{"lt", "eq", "gt"}[compareDeb(a, b)+1]
		require.NoError(t, exec.Command("dpkg", "--compare-versions", a, relation, b).Run(), "%s %s %s", a, relation, b)
	}
}
