package fleet

import (
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/master/internal/store"
	"orch/proto"
)

func (s *scene) newKey() string {
	key, err := nkeys.CreateUser()
	require.NoError(s.t, err)
	public, err := key.PublicKey()
	require.NoError(s.t, err)
	return public
}

func (s *scene) addOperator(name string, grant *proto.Operator) *proto.Operator {
	grant.Name, grant.PublicKey = name, s.newKey()
	added, err := s.fleet.AddOperator(grant)
	require.NoError(s.t, err)
	return added
}

func (s *scene) tryStart(session *proto.Session) error {
	return s.fleet.store.Update(func(tx *store.Tx) error { return s.fleet.StartSession(tx, session) })
}

func (s *scene) start(operator *proto.Operator, kind proto.Session_Kind, parent string) *proto.Session {
	session := &proto.Session{OperatorKey: operator.PublicKey, Kind: kind, Parent: parent, ExpiresMs: time.Now().Add(time.Hour).UnixMilli()}
	if kind == proto.Session_ORCHCTL {
		session.Key = s.newKey()
	}
	require.NoError(s.t, s.tryStart(session))
	return session
}

func (s *scene) works(credential string) bool {
	_, _, err := s.fleet.Holder(credential)
	return err == nil
}

func (s *scene) withdraw(id string) {
	require.NoError(s.t, s.fleet.store.Update(func(tx *store.Tx) error {
		s.fleet.Withdraw(tx, s.fleet.Session(tx, id))
		return nil
	}))
}

func (s *scene) sessionIDs() (ids []string) {
	s.fleet.store.View(func(*store.Tx) {
		for _, session := range s.fleet.liveSessions("") {
			ids = append(ids, session.Id)
		}
	})
	return ids
}

func (s *scene) restartFromCheckpoint() {
	require.NoError(s.t, s.fleet.store.Preserve())
	_, err := s.restart(nil)
	require.NoError(s.t, err)
}

func TestASessionEndsWithWhatItWasMadeWith(t *testing.T) {
	s := newScene(t)
	ann := s.addOperator("ann", &proto.Operator{Admin: true})
	login, other := s.start(ann, proto.Session_ORCHCTL, ""), s.start(ann, proto.Session_ORCHCTL, "")
	token := &proto.Session{Parent: login.Id, ExpiresMs: login.ExpiresMs + 1000}
	require.NoError(t, s.tryStart(token))
	assert.Equal(t, login.ExpiresMs, token.ExpiresMs)
	page, sibling := s.start(ann, proto.Session_PAGE, token.Id), s.start(ann, proto.Session_PAGE, token.Id)

	s.withdraw(sibling.Id)
	s.restartFromCheckpoint()
	assert.ElementsMatch(t, []string{login.Id, other.Id, token.Id, page.Id}, s.sessionIDs())
	s.withdraw(login.Id)
	_, err := s.restart(nil)
	require.NoError(t, err)
	assert.Equal(t, []string{other.Id}, s.sessionIDs())
	assert.False(t, s.works(login.Key))
	assert.True(t, s.works(other.Key))
	assert.ErrorIs(t, s.tryStart(&proto.Session{OperatorKey: ann.PublicKey, Parent: token.Id}), ErrSessionEnded)

	for _, taken := range []string{ann.PublicKey, other.Key, other.Id} {
		assert.ErrorContains(t, s.tryStart(&proto.Session{OperatorKey: ann.PublicKey, Kind: proto.Session_ORCHCTL, Key: taken}), "in use")
	}
	past := &proto.Session{OperatorKey: ann.PublicKey, Kind: proto.Session_ORCHCTL, Key: s.newKey(), ExpiresMs: 1000}
	require.NoError(t, s.tryStart(past))
	assert.False(t, s.works(past.Key))
}

func TestAtTheLimitOnlyTheOldestSessionOfSaltAPIMakesRoom(t *testing.T) {
	s := newScene(t)
	ann, bob := s.addOperator("ann", &proto.Operator{Admin: true}), s.addOperator("bob", &proto.Operator{Admin: true})
	end := time.Now().Add(time.Hour).UnixMilli()
	s.fleet.store.Submit(func(tx *store.Tx) {
		for i := range maxSessions {
			session := &proto.Session{Id: fmt.Sprintf("%010d", i), Operator: "ann", OperatorKey: ann.PublicKey, CreatedMs: int64(i), ExpiresMs: end}
			if i == 5 || i == 6 {
				session.Kind = proto.Session_SALT_API
			}
			tx.Record(sessionRecord(session))
		}
	})
	s.start(ann, proto.Session_TOKEN, "")
	assert.Equal(t, []bool{true, false, true}, []bool{s.works("0000000000"), s.works("0000000005"), s.works("0000000006")})
	s.start(ann, proto.Session_TOKEN, "")
	assert.ErrorContains(t, s.tryStart(&proto.Session{OperatorKey: ann.PublicKey, ExpiresMs: end}), "which is the limit")
	s.start(bob, proto.Session_TOKEN, "")
}
