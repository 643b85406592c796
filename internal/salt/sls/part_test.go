package sls_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/sls"
	"orch/internal/salt/value"
)

func TestAPartOfATreeIsShownButDoesNotRun(t *testing.T) {
	var log strings.Builder
	env := &function.Env{Log: zerolog.New(&log), Secrets: &secret.Set{}, Files: fstest.MapFS{
		"app/init.sls": {Data: []byte("app: {test.nop: [require: [pkg: required]]}")},
		"app/more.sls": {Data: []byte("include: [.]\nextend: {extended: {pkg.installed: [refresh: true]}}")},
		"line.sls":     {Data: []byte("a: {file.accumulated: [filename: /etc/motd, require_in: [file: /etc/motd]]}")},
		"cycle.sls":    {Data: []byte("a: {test.nop: [require: [a, absent]]}")},
	}}

	low, err := sls.LowOfPart(t.Context(), env, []string{"app.more"})
	require.NoError(t, err)
	require.Len(t, low.Items, 1)
	assert.Equal(t, "app.", low.Items[0].(*value.Dict).At("__sls__"), "as Salt spells it")
	assert.Regexp(t, `app/more.sls:2: extend: no state matches .*extended.*\n.*app/init.sls:1: require: .*pkg: required`, log.String())

	for _, name := range []string{"app", "line"} {
		_, err = sls.Compile(t.Context(), env, []string{name}, nil)
		require.ErrorAs(t, err, new(sls.NoTargetError))
	}
	_, err = sls.LowOfPart(t.Context(), env, []string{"cycle"})
	assert.ErrorContains(t, err, "in a cycle")
}
