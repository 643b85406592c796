package event_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/modules/event"
	"orch/minion/internal/state/statetest"
)

func TestAnEventIsSentOnlyByTheChange(t *testing.T) {
	b := statetest.New(t, event.States())
	var sent []string
	b.Env.Functions = function.Table{"event.send": {Call: func(_ context.Context, _ *function.Env, given []any, _ *value.Dict) (any, error) {
		sent = append(sent, value.Repr(value.NewList(given...)))
		return true, nil
	}}}
	_, err := b.Look("event.send", "name", "unsent")
	require.NoError(t, err)
	changes, err := b.Try("event.send", "name", "done", "data", value.NewDict("a", 1), "show_changed", false)
	require.NoError(t, err)
	assert.Zero(t, changes.Len())
	assert.Equal(t, []string{"['done', {'a': 1}]"}, sent)
}
