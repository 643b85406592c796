package sls_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/function/builtin"
	"orch/internal/salt/sls"
	"orch/internal/salt/value"
	"orch/proto"
)

func TestEventsAreSentBeforeATemplateActs(t *testing.T) {
	var done []string
	send := func(_ context.Context, events []*proto.EventRequest) error {
		var tags []string
		for _, event := range events {
			tags = append(tags, event.Tag)
		}
		done = append(done, strings.Join(tags, "+"))
		return nil
	}
	env := &function.Env{Functions: function.NewTable(builtin.Functions())}
	env.Functions["event.send"] = function.Func{Call: func(ctx context.Context, _ *function.Env, given []any, _ *value.Dict) (any, error) {
		return true, function.Post(ctx, &proto.EventRequest{Tag: value.Str(given[0])}, send)
	}}
	for _, name := range []string{"mine.send", "grains.setval", "cp.get_url"} {
		env.Functions[name] = function.Func{Name: name, Call: func(context.Context, *function.Env, []any, *value.Dict) (any, error) {
			done = append(done, name)
			return true, nil
		}}
	}
	_, err := sls.Template(t.Context(), env, "it", `
{% do salt['event.send']('a') %}{% do salt['grains.get']('os') %}{% do salt['test.echo']('x') %}
{% do salt['event.send']('b') %}{% do salt['mine.send']() %}
{% do salt['event.send']('c') %}{% do salt['grains.setval']() %}
{% do salt['event.send']('d') %}{% do salt['cp.get_url']() %}
{% do salt['event.send']('e') %}`, nil)
	require.NoError(t, err)
	assert.Equal(t, []string{"a+b", "mine.send", "c", "grains.setval", "d", "cp.get_url", "e"}, done)
}
