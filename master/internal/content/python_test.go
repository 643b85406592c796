package content

import (
	"bytes"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/value"
	"orch/master/internal/stores"
	"orch/test/harness"
)

func TestPythonInAPillar(t *testing.T) {
	t.Parallel()
	harness.Need(t, "python3")
	h := newHost(t, map[string]string{
		"pillar/top.sls":         "base: {'*': [site]}",
		"states/_modules/own.py": "def word():\n    return 'own'\n",
		"modules/pillar/cmdb.py": "def ext_pillar(minion_id, pillar, url):\n    raise OSError(url + ' refuses hunter22')\n",
	})
	l := h.start()
	render := func(text string) error {
		h.write("pillar/site.sls", text)
		return l.Render(t.Context(), pin(t, l), "w1", value.NewDict("os", "Debian")).Err
	}

	t.Run("a message that may be a node's is not passed on", func(t *testing.T) {
		text := "#!py\ndef run():\n    return {'os': grains['os'], 'key': ' " + stores.PGPBegin + "'.strip()}"
		assert.ErrorContains(t, render(text), "key: this PGP message may be a node's")
	})
	t.Run("an environment with no secrets does not pass a module over", func(t *testing.T) {
		l.config.SecretEnvs = []string{"other"}
		defer func() { l.config.SecretEnvs = nil }()
		assert.ErrorContains(t, render("{% if 'own.word' in salt %}a: {{ salt.own.word() }}{% endif %}"), "the master runs no Python here")
	})

	var err error
	l.config.Stores, err = stores.Open(stores.Config{External: []string{"cmdb: 'https://me:hunter22@cmdb.example'"}, Modules: h.path("modules"), Timeout: harness.Patience}, l.config.Log)
	require.NoError(t, err)
	allFree := func() bool {
		free := l.rendering.python.TryAcquire(parallelPythons)
		if free {
			l.rendering.python.Release(parallelPythons)
		}
		return free
	}
	t.Run("an external pillar takes a turn, and its node is not told what it raised", func(t *testing.T) {
		var log bytes.Buffer
		l.config.Log = zerolog.New(&log).Hook(zerolog.HookFunc(func(*zerolog.Event, zerolog.Level, string) { assert.False(t, allFree()) }))
		assert.EqualError(t, render("a: 1"), "pillar: the external pillar 1, cmdb: pillar/cmdb.py:2: it failed; the master's log says why")
		assert.Contains(t, log.String(), "OSError")
		assert.True(t, allFree())
	})
}
