package function_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

func TestCallsAreCheckedByName(t *testing.T) {
	double := function.Reads("math.double", "Double.", func(_ context.Context, _ *function.Env, a struct {
		Number int `arg:"number,required"`
	}) (any, error) {
		return 2 * a.Number, nil
	})
	assert.True(t, double.ReadOnly)
	env := &function.Env{Functions: function.NewTable([]function.Func{double})}

	v, err := env.Call(t.Context(), "math.double", []any{"21"}, nil)
	require.NoError(t, err)
	assert.Equal(t, 42, v)
	_, err = env.Call(t.Context(), "math.double", nil, value.NewDict("numbr", 1))
	assert.EqualError(t, err, `math.double has no argument "numbr"; did you mean "number"?`)
	_, err = env.Call(t.Context(), "math.double", nil, nil)
	assert.EqualError(t, err, `math.double: the argument "number" is required`)
	_, err = env.Call(t.Context(), "math.duble", nil, nil)
	assert.ErrorContains(t, err, `did you mean "math.double"?`)
}

func TestLenient(t *testing.T) {
	v, err := function.Lenient(nil, fmt.Errorf("wrapped: %w", &function.Failed{Value: "output"}))
	require.NoError(t, err)
	assert.Equal(t, "output", v)
	_, err = function.Lenient(nil, errors.ErrUnsupported)
	assert.ErrorIs(t, err, errors.ErrUnsupported)
}

func TestNestingEnds(t *testing.T) {
	outermost, release, err := function.Nested(t.Context())
	defer release()
	require.NoError(t, err)
	ctx := outermost
	for range 100 {
		ctx, _, err = function.Nested(ctx)
	}
	require.ErrorContains(t, err, "levels deep")
	assert.ErrorContains(t, context.Cause(outermost), "levels deep")
}
