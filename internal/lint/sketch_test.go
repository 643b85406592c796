package lint

import (
	"testing"

	"github.com/stretchr/testify/require"

	"orch/internal/salt/source"
)

// Taking the Jinja out must not move a line.
func FuzzSketches(f *testing.F) {
	f.Add("{% if pillar.x %}\na:\n  file.managed:\n    - names:\n      - {{ b }}\n{% endif %}\n")
	f.Add("{# a\nb #}{% set t %}\nx{% endset %}\n'{{ grains\n.id }}': test.nop\nc:\n  pkg:\n  - installed\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, s := range sketches("a.sls", text) {
			require.Contains(t, s.at.Text, source.At("a.sls", text, s.at.Line).Text)
			require.NotEmpty(t, s.at.Text)
		}
	})
}
