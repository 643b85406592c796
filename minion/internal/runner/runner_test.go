package runner

import (
	"context"
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/value"
)

func TestResults(t *testing.T) {
	r := New()
	r.functions["x.crash"] = function.Reads("x.crash", "", func(context.Context, *function.Env, struct{}) (any, error) { panic("boom") })
	for _, c := range []struct {
		name        string
		positional  []any
		want        string
		ok, errored bool
	}{
		{"test.false", nil, "False", true, false},
		{"test.retcode", nil, "True", false, false},
		{"test.echo", []any{value.NewDict("result", false)}, "{'result': False}", false, false},
		{"test.echo", []any{"is hunter2"}, "'is " + secret.Masked + "'", true, false},
		{"test.exception", []any{"is hunter2"}, "'is " + secret.Masked + "'", false, true},
		{"test.pnig", nil, `did you mean "test.ping"`, false, true},
		{"state.sls", nil, `['state.sls: the argument "mods" is required']`, false, true},
		{"x.crash", nil, "boom", false, true},
		{"cmd.run", []any{"echo a | tr a b"}, "'b'", true, false},
		{"sys.doc", []any{"test.sleep"}, "`length` (duration, required)", true, false},
		{"sys.list_state_functions", []any{"module"}, "['module.run', 'module.wait', 'module.watch']", true, false},
		{"sys.list_modules", []any{"pi*", "sys"}, "['pillar', 'sys']", true, false},
	} {
		env := &function.Env{Secrets: &secret.Set{}}
		env.Secrets.Add("hunter2")
		got := r.Run(t.Context(), env, c.name, c.positional, nil)
		assert.Contains(t, value.Repr(got.Value), c.want, c.name)
		assert.Equal(t, []bool{c.ok, c.errored}, []bool{got.OK, got.Errored}, c.name)
	}
}

func TestOnlyKnownFunctionsAreReadOnly(t *testing.T) {
	r := New()
	for name, want := range map[string]bool{"test.ping": true, "state.show_sls": true, "state.apply": false, "grains.setval": false, "own.thing": false} {
		assert.Equal(t, want, r.ReadOnly(name), name)
	}
}

func BenchmarkTemplatedFilesWithNothingToChange(b *testing.B) {
	for _, count := range []int{500, 5000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			r, files := New(), fstest.MapFS{
				"t.j2": {Data: []byte("node {{ grains.id }} file {{ n }}\n")},
				"a.sls": {Data: fmt.Appendf(nil, `{%% for n in range(%d) %%}
%s/{{ n }}:
  file.managed:
    - source: salt://t.j2
    - template: jinja
    - mode: 644
    - context: {n: {{ n }}}
{%% endfor %%}`, count, b.TempDir())},
			}
			apply := func() {
				env := &function.Env{ID: "n1", Grains: value.NewDict("id", "n1"), Files: files}
				result := r.Run(b.Context(), env, "state.apply", []any{"a"}, nil)
				require.True(b, result.OK)
				require.Equal(b, count, result.Value.(*value.Dict).Len())
			}
			apply()
			for b.Loop() {
				apply()
			}
		})
	}
}
