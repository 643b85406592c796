package fleet

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/master/internal/store"
	"orch/proto"
)

func TestATokenFromBeforeTokensWereListedIsListedUntilItLogsOut(t *testing.T) {
	s := newScene(t)
	ann := s.addOperator("ann", &proto.Operator{Admin: true})
	end := time.Now().Add(time.Hour).UnixMilli()
	works := func(id, name, origin string) bool {
		s.fleet.Adopt(&proto.Session{Id: id, OperatorKey: ann.PublicKey, ExpiresMs: end, LogoutName: name}, origin)
		return s.works(id)
	}
	require.NoError(t, s.record(logoutRecord(&proto.Logout{PublicKey: ann.PublicKey, Name: "1", ExpiresMs: end})))
	require.NoError(t, s.record(logoutRecord(&proto.Logout{PublicKey: ann.PublicKey, Name: "expired", ExpiresMs: 1})))
	assert.False(t, works("LOGGEDOUT1", "1", "1"))
	assert.False(t, works("ITSSESSION", "1-A", "1"))
	assert.True(t, works("WITHDRAWN2", "2", "2"))
	assert.True(t, works("STILLGOOD3", "3", "3"))
	assert.ElementsMatch(t, []string{"WITHDRAWN2", "STILLGOOD3"}, s.sessionIDs())

	s.withdraw("WITHDRAWN2")
	s.restartFromCheckpoint()
	assert.False(t, works("LOGGEDOUT1", "1", "1"))
	assert.False(t, works("WITHDRAWN2", "2", "2"))
	assert.True(t, works("STILLGOOD3", "3", "3"))
	assert.NotContains(t, s.fleet.logouts[ann.PublicKey], "expired")

	s.fleet.store.Submit(func(tx *store.Tx) { s.fleet.RevokeAgain(tx, func(id string) bool { return id == "SINCEBACKU" }) })
	assert.False(t, works("SINCEBACKU", "4", "4"))
}
