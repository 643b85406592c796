package fleet

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/master/internal/store"
	"orch/proto"
)

func TestACheckpointHasTheLogoutsOfTokensThatHaveYetToExpire(t *testing.T) {
	s := newScene(t)
	live := time.Now().Add(time.Hour).UnixMilli()
	require.NoError(t, s.fleet.LogOut(&proto.Logout{PublicKey: "ANN", Name: "live", ExpiresMs: live}))
	require.NoError(t, s.fleet.LogOut(&proto.Logout{PublicKey: "ANN", Name: "expired", ExpiresMs: 1}))
	loaded := New(Config{}, s.fleet.store, &store.Clock{}, nil)
	s.fleet.store.View(func(tx *store.Tx) {
		s.fleet.Checkpoint(tx, func(record *proto.Record) { loaded.Apply(tx, record, store.Ref{}) })
	})
	assert.True(t, loaded.LoggedOut("ANN", "other", "live"))
	assert.False(t, loaded.LoggedOut("ANN", "expired"))
	assert.False(t, loaded.LoggedOut("BOB", "live"))
}
