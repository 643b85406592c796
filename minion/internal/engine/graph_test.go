package engine_test

import (
	"fmt"
	"runtime"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/engine"
	"orch/minion/internal/state"
)

// applyMany runs count states that each name an SLS of as many in a requisite.
func applyMany(t testing.TB, kind string, count int) {
	t.Helper()
	each := fmt.Sprintf("{%% for i in range(%d) %%}\n", count)
	env := function.Env{ID: "n1", Files: fstest.MapFS{
		"base.sls": {Data: []byte(each + "base{{ i }}: {fake.do: [how: nothing]}\n{% endfor %}")},
		"app.sls":  {Data: []byte("include: [base]\n" + each + "app{{ i }}: {fake.do: [how: nothing, " + kind + ": [sls: base, base0]]}\n{% endfor %}")},
	}}
	env.Functions = function.NewTable(engine.New([]state.Func{state.New("fake.do", "", new(fixture).look)}, nil).Functions())
	report, err := env.Call(t.Context(), "state.apply", []any{"app"}, nil)
	require.NoError(t, err)
	require.Equal(t, 2*count, report.(*value.Dict).Len())
}

func TestStatesThatRequireAnSLSTakeMemoryByTheirSum(t *testing.T) {
	allocated := func(count int) float64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		applyMany(t, "require", count)
		runtime.ReadMemStats(&after)
		return float64(after.TotalAlloc - before.TotalAlloc)
	}
	assert.Less(t, allocated(1000)/allocated(100), 15.0)
}

func BenchmarkRequisiteOnAnSLS(b *testing.B) {
	for _, kind := range []string{"require", "listen"} {
		for _, count := range []int{250, 2500} {
			b.Run(fmt.Sprint(kind, "/", 2*count), func(b *testing.B) {
				for b.Loop() {
					applyMany(b, kind, count)
				}
			})
		}
	}
}
