package sls

import (
	"context"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
)

func TestALoopOverACostlyFunctionIsStoppedAndOneThatWaitsIsNot(t *testing.T) {
	calls := 0
	env := &function.Env{Functions: function.NewTable([]function.Func{
		function.Reads("test.spin", "", func(context.Context, *function.Env, struct{}) (any, error) {
			for began := threadTime(); threadTime()-began < 10*time.Millisecond; {
				runtime.KeepAlive(began)
			}
			calls++
			return "", nil
		}),
		function.Reads("test.wait", "", func(context.Context, *function.Env, struct{}) (any, error) {
			time.Sleep(mostPerCall)
			return "", nil
		}),
	})}
	_, err := Template(t.Context(), env, "loop.sls", "{% for i in range(100000) %}{{ salt['test.spin']() }}{% endfor %}", nil)
	require.ErrorContains(t, err, "call test.spin once")
	assert.Less(t, calls, 1000)
	_, err = Template(t.Context(), env, "loop.sls", "{% for i in range(40) %}{{ salt.test.wait() }}{% endfor %}", nil)
	assert.NoError(t, err)
}
