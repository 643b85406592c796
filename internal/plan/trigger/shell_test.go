package trigger

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/internal/salt/value"
)

func TestAnEventAddsNoCodeToACommand(t *testing.T) {
	refused := func(command, sent string) bool {
		said := react(t, "a:\n  local.cmd.run:\n    - tgt: w1\n    - arg:\n      - "+command, value.NewDict("x", sent))
		return strings.Contains(said, "would be shell code")
	}
	for _, command := range []string{`echo {{ data.data.x }}`, `echo '{{ data.data.x }}'`, `echo "{{ data.data.x }}"`} {
		assert.False(t, refused(command, "/srv/café 1.2"), command)
		assert.True(t, refused(command, `'"; reboot; "'$(reboot)`), command)
	}
	assert.True(t, refused(`echo '{{ data.data.x }}'`, "'; reboot; '"))
	assert.True(t, refused(`echo \'{{ data.data.x }}`, "; reboot"))
	assert.False(t, refused(`echo '{{ data.data.x }}'`, "done (3); $5"))
	assert.False(t, refused(`echo {{ data.data.x | quote }}`, `'"; reboot; "'$(reboot)`))
}
