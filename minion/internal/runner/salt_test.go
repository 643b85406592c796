package runner

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
	"orch/minion/internal/state/statetest"
)

func TestAModuleIsNotInSaltWithoutItsProgram(t *testing.T) {
	programs, elsewhere := t.TempDir(), t.TempDir()
	t.Setenv("PATH", programs)
	answers := func(pillar *value.Dict) any {
		b := statetest.New(t, nil)
		b.Env.Pillar = pillar
		b.Tree["a.sls"] = &fstest.MapFile{Data: []byte(`a: {test.nop: [name: "
			{%- for name in ['postgres.user_create', 'iptables.build_rule', 'dig.A', 'test.ping'] %}{{ name in salt }} {% endfor -%}
			{{ salt['postgres.user_create'] | default(none) is callable }} {{ salt['dig.A'] is callable and salt['cron.raw_cron'] is callable }}"]}`)}
		result := New().Run(t.Context(), b.Env, "state.show_low_sls", []any{"a"}, nil)
		require.True(t, result.OK, value.Repr(result.Value))
		return result.Value.(*value.List).Items[0].(*value.Dict).At("name")
	}
	assert.Equal(t, "False False False True False True", answers(nil))
	require.NoError(t, os.WriteFile(filepath.Join(elsewhere, "psql"), nil, 0o755))
	assert.Equal(t, "True False False True True True", answers(value.NewDict("postgres.bins_dir", elsewhere)))
	require.NoError(t, os.Rename(filepath.Join(elsewhere, "psql"), filepath.Join(programs, "psql")))
	assert.Equal(t, "True False False True True True", answers(nil))
}

func TestAScheduleInThePillarFailsAHighstate(t *testing.T) {
	const hourly = "hourly={function: test.ping, hours: 1}"
	apply := func(schedule, states string, names ...any) Result {
		b := statetest.New(t, nil)
		_, entries, err := saltyaml.ParseArgs([]string{schedule})
		require.NoError(t, err)
		b.Env.Test, b.Env.Pillar = true, value.NewDict("schedule", entries)
		b.Tree["top.sls"] = &fstest.MapFile{Data: []byte("base: {'*': [a]}")}
		b.Tree["a.sls"] = &fstest.MapFile{Data: []byte(states)}
		return New().Run(t.Context(), b.Env, "state.apply", names, nil)
	}
	refused := apply(hourly, "a: test.nop")
	assert.False(t, refused.OK)
	assert.Contains(t, value.Repr(refused.Value), "schedule does not run (hourly)")
	named := apply(hourly, "a: test.nop", "a")
	assert.True(t, named.OK)
	assert.Contains(t, value.Repr(named.Value), "schedule does not run (hourly)")
	assert.True(t, apply("hourly={function: test.ping, enabled: false}", "a: test.nop").OK)
	assert.True(t, apply("backup={at: night}", "a: test.nop").OK)
	assert.True(t, apply(hourly, "hourly: {schedule.present: [function: test.ping, hours: 1]}").OK)
}
