package trigger

import (
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/rpc/wire"
	"orch/internal/salt/function"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/tree"
	"orch/internal/salt/value"
)

func TestAReactionMarksOnlyWhatItPrints(t *testing.T) {
	for _, arguments := range []string{"kwarg: {k: !secret %s }", "arg: ['k=!secret %s']", "arg: ['!secret %s']"} {
		reaction := func(word string) string { return fmt.Sprintf("a: {local.test.arg: [tgt: w1, "+arguments+"]}", word) }
		printed := reaction("{{ data.pin }}")
		env := &function.Env{Files: fstest.MapFS{"r.sls": {Data: []byte(printed)}}, Secrets: &secret.Set{}}
		actions, faults := React(t.Context(), env, "r.sls", "tag", value.NewDict("pin", 1234))
		require.Empty(t, faults, printed)
		positional, keywords := wire.Arguments(actions[0].Job.Call)
		assert.Contains(t, append(positional, keywords.At("k")), "1234", printed)
		assert.Equal(t, []string{"1234"}, actions[0].Job.Call.Secrets, printed)
		require.NoError(t, tree.WrittenSecret("r.sls", printed))

		assert.Contains(t, react(t, reaction("hunter2"), nil), tree.SecretInTree)
		assert.ErrorContains(t, tree.WrittenSecret("r.sls", reaction("hunter2")), "r.sls:1: "+tree.SecretInTree)
	}
}

func TestAScheduleWithASecretIsLeftOut(t *testing.T) {
	set := Parse(Files{"s.yaml": `schedule:
  tagged: {function: test.arg, tgt: w1, hours: 1, kwargs: {k: !secret hunter2}}
  quoted: {function: test.arg, tgt: w1, hours: 1, args: ['k=!secret hunter3']}
  plain: {function: test.arg, tgt: w1, hours: 1}
`}, nil)
	require.Len(t, set.Schedules, 1)
	assert.Equal(t, "plain", set.Schedules[0].Name)
	require.Len(t, set.Faults, 2)
	for _, fault := range set.Faults {
		assert.ErrorContains(t, fault, tree.SecretInTree)
		assert.NotContains(t, fault.Error(), "hunter")
	}
}
