package calls

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/proto"
)

func TestEveryCallSaysHowItIsAudited(t *testing.T) {
	for method, traits := range declared {
		assert.Contains(t, []Trait{Reads, Changes, AuditsItself}, traits&(Reads|Changes|AuditsItself), method)
	}
}

func TestAnAuditLineHasConsentAndNoSecret(t *testing.T) {
	pillar, err := wire.Encode(value.NewDict("password", "hunter2"))
	require.NoError(t, err)
	assert.Equal(t, Line{Text: "remove limit=w1 pillar=['password'] confirm=True", WithoutArguments: "remove limit=w1"},
		RunsStart.Audit(&proto.RunRequest{Plan: "remove", Limit: "w1", Pillar: pillar, Confirmed: true}))
	assert.Equal(t, Line{Text: "7K2M9Q gate=g2"}, RunsApprove.Audit(&proto.RunOrder{Run: "7K2M9Q", Gate: "g2"}))

	call, err := wire.NewCall("cmd.run", []any{"login hunter2"}, value.NewDict())
	require.NoError(t, err)
	call.Secrets = []string{"hunter2"}
	assert.Equal(t, Line{Text: "cmd.run login ********** on w1", WithoutArguments: "cmd.run on w1"}, JobsStart.Audit(&proto.JobRequest{Target: "w1", Call: call}))
	assert.Empty(t, SecretImportKey.Audit(&proto.Text{Text: "AGE-SECRET-KEY-1"}))
}
