package suggest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/internal/salt/source/suggest"
)

func TestNearest(t *testing.T) {
	candidates := []string{"mode", "made", "watch", "file.managed", "x"}
	for name, want := range map[string]string{
		"whatch": "watch", "MODE": "mode", "file.manged": "file.managed", "mide": "made", "source": "", "y": "", "": "",
	} {
		assert.Equal(t, want, suggest.Nearest(name, candidates), name)
	}
	assert.Equal(t, `; did you mean "watch"?`, suggest.Hint("whatch", candidates))
	assert.Empty(t, suggest.Hint("source", candidates))
}
