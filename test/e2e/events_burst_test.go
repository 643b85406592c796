package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

func TestATemplatesEventsAreStoredInOrderBeforeItActs(t *testing.T) {
	f := patientFleet(t, `
-- states/burst.sls --
{% set data = {} %}
{% for n in range(300) %}{% do data.update(n=n) %}{% do salt['event.send']('burst/' ~ n, data) %}{% endfor %}
{% set seen = salt['cmd.run'](pillar.look) %}
{% do salt['event.send']('seen', {'count': seen.splitlines() | length}) %}
sent: test.nop
-- states/refused.sls --
{% do salt['event.send']('before') %}
{% do salt['event.send']('salt/key') %}
{% do salt['event.send']('after') %}
`, "w1")
	look := fmt.Sprintf("look=%s --context %s events 'burst/*' --no-follow", harness.Program("orchctl"), f.Path("master/admin.yaml"))
	f.Ctl("apply", "w1", "burst", "--pillar", look).Exits(0)
	burst := storedEvents(t, f, "burst/*")
	require.Len(t, burst, 300)
	for n, event := range burst {
		require.Equal(t, fmt.Sprint("burst/", n), event.Tag)
		require.Equal(t, map[string]any{"n": float64(n)}, event.Data["data"])
	}
	seen := storedEvents(t, f, "seen")
	require.Len(t, seen, 1)
	assert.Equal(t, map[string]any{"count": 300.0}, seen[0].Data["data"])

	refusal := f.Ctl("apply", "w1", "refused").Exits(1).Stdout
	assert.Contains(t, refusal, "refused.sls:2")
	assert.Contains(t, refusal, "are the master's")
	assert.Len(t, storedEvents(t, f, "before"), 1)
	assert.Empty(t, storedEvents(t, f, "after"))
}
