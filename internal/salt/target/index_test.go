package target_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"orch/internal/salt/target"
	"orch/internal/salt/value"
)

// So few keys and values that nodes often have the same, or nearly so.
func drawData(t *rapid.T, depth int) *value.Dict {
	dict := value.NewDict()
	for range rapid.IntRange(0, 3).Draw(t, "keys") {
		key := rapid.SampledFrom([]any{"a", "a", "a", "b", "roles", "a:b", "a:1", "1", 1, "*", ""}).Draw(t, "key")
		dict.Set(key, drawValue(t, depth))
	}
	return dict
}

func drawValue(t *rapid.T, depth int) any {
	switch rapid.IntRange(0, 2*min(depth, 1)).Draw(t, "kind") {
	case 1:
		return drawData(t, depth-1)
	case 2:
		return value.NewList(drawValue(t, depth-1), drawValue(t, depth-1))
	}
	return rapid.SampledFrom([]any{"a", "b", "a:b", "pool", "1", 1, 1.0, true, nil, ""}).Draw(t, "value")
}

func drawTerm(t *rapid.T) string {
	kind := rapid.SampledFrom([]string{"G@", "G@", "I@", "P@", "J@", "pool"}).Draw(t, "kind")
	if kind == "pool" {
		return kind
	}
	first := rapid.SampledFrom([]string{"a", "a", "b", "1", "*"}).Draw(t, "first")
	rest := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "1", "0", "*", "true", "none", ""}), 1, 3).Draw(t, "rest")
	return kind + first + ":" + strings.Join(rest, ":")
}

func TestTheIndexChangesNoAnswer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var index target.Index
		grains, pillars := make([]*value.Dict, 24), make([]*value.Dict, 24)
		for i := range grains {
			grains[i], pillars[i] = drawData(t, 2), drawData(t, 2)
		}
		for range 30 {
			grains[rapid.IntRange(0, len(grains)-1).Draw(t, "changed")] = drawData(t, 2)
			text := drawTerm(t) + rapid.SampledFrom([]string{" or ", " and not "}).Draw(t, "operator") + drawTerm(t)
			expr, err := target.Parse(text, nil)
			if err != nil {
				continue // a regular expression that begins with a star
			}
			sweep := expr.Sweep(&index)
			for i := range grains {
				node := target.Node{ID: fmt.Sprint("n", i), Slot: i, Grains: grains[i], Pillar: func() *value.Dict { return pillars[i] }}
				got, err := sweep.Match(node)
				require.NoError(t, err)
				require.Equal(t, picks(t, expr, node), got, "%s on %s and %s", text, value.Repr(grains[i]), value.Repr(pillars[i]))
			}
		}
	})
}

func TestATargetWithMoreKeysThanTheIndexHolds(t *testing.T) {
	var index target.Index
	var terms []string
	for i := range 100 {
		terms = append(terms, fmt.Sprintf("G@key%d:yes", i))
	}
	expr, err := target.Parse(strings.Join(terms, " or "), nil)
	require.NoError(t, err)
	sweep := expr.Sweep(&index)
	for i := range 120 {
		got, err := sweep.Match(target.Node{ID: "n", Slot: i, Grains: value.NewDict(fmt.Sprint("key", i), "yes")})
		require.NoError(t, err)
		require.Equal(t, i < 100, got, i)
	}
}
