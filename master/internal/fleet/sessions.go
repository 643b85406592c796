package fleet

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nkeys"
	protobuf "google.golang.org/protobuf/proto"

	"orch/master/internal/store"
	"orch/proto"
)

const (
	// SessionIDLength is less than that of any key, so neither is taken for the other.
	SessionIDLength = 10
	// maxSessions is for each operator.
	maxSessions = 10_000
	signInAgain = "sign in again, or get another token with `orchctl http token`"
)

var (
	// ErrRevoked is the error for a key that is no operator's or session's any more.
	ErrRevoked = errors.New("this key is revoked, or its session has ended")
	// ErrSessionEnded is the error for a token or session that the master no longer lists.
	ErrSessionEnded = errors.New("the token or session has logged out, been withdrawn, or ended with a restore; " + signInAgain)
)

// Expired returns the error for a token or session that has.
func Expired(endMs int64) error {
	return fmt.Errorf("the token or session expired at %s; %s", time.UnixMilli(endMs).UTC().Format(time.RFC3339), signInAgain)
}

// sessions holds every token and session that works. What is not in it is refused.
type sessions struct {
	byID  map[string]*proto.Session
	byKey map[string]*proto.Session // those of orchctl
}

func newSessions() sessions {
	return sessions{byID: map[string]*proto.Session{}, byKey: map[string]*proto.Session{}}
}

func (s sessions) add(session *proto.Session) {
	s.byID[session.Id] = session
	if session.Key != "" {
		s.byKey[session.Key] = session
	}
}

func (s sessions) remove(id string) {
	delete(s.byKey, s.byID[id].GetKey())
	delete(s.byID, id)
}

// keepLasting is for a restore, which cannot know who has logged out since. To sign in again costs little.
func (s sessions) keepLasting() {
	for id, session := range s.byID {
		if !isLasting(session) {
			s.remove(id)
		}
	}
}

// isLasting reports whether a session is a token that an operator made with its own key, which a program may depend on.
func isLasting(session *proto.Session) bool {
	return session.Kind == proto.Session_TOKEN && session.Parent == ""
}

func hasExpired(session *proto.Session) bool { return time.Now().UnixMilli() > session.ExpiresMs }

func sessionRecord(session *proto.Session) *proto.Record {
	return &proto.Record{Kind: &proto.Record_Session{Session: session}}
}

func endRecord(session *proto.Session) *proto.Record {
	return &proto.Record{Kind: &proto.Record_SessionEnded{SessionEnded: session.Id}}
}

// liveSessions forgets those that will never work again, and returns an operator's others, or everyone's for "".
func (f *Fleet) liveSessions(name string) (live []*proto.Session) {
	for id, session := range f.sessions.byID {
		operator := f.operators[session.OperatorKey]
		if operator == nil || operator.RevokedMs != 0 || hasExpired(session) {
			f.sessions.remove(id)
		} else if name == "" || name == session.Operator {
			live = append(live, session)
		}
	}
	return live
}

// Holder returns the operator that a credential stands for, or says why it stands for none. A credential
// is an operator's key, or a session's key or ID, and then that session is returned too. Nobody changes either.
func (f *Fleet) Holder(credential string) (operator *proto.Operator, session *proto.Session, err error) {
	f.store.View(func(*store.Tx) { operator, session, err = f.holder(credential) })
	return operator, session, err
}

func (f *Fleet) holder(credential string) (*proto.Operator, *proto.Session, error) {
	operator := f.operators[credential]
	var session *proto.Session
	if operator == nil {
		session = cmp.Or(f.sessions.byID[credential], f.sessions.byKey[credential])
		operator = f.operators[session.GetOperatorKey()]
	}
	switch {
	case session == nil && len(credential) == SessionIDLength:
		return nil, nil, ErrSessionEnded
	case operator == nil:
		return nil, nil, ErrRevoked
	case session != nil && hasExpired(session):
		return nil, nil, Expired(session.ExpiresMs)
	}
	return operator, session, Barred(operator)
}

// StartSession fills in the rest of a session, and records it. It ends no later than its parent.
func (f *Fleet) StartSession(tx *store.Tx, session *proto.Session) error {
	operator, parent, err := f.holder(cmp.Or(session.Parent, session.OperatorKey))
	if err != nil {
		return err
	}
	if session.Kind == proto.Session_ORCHCTL {
		if !nkeys.IsValidPublicUserKey(session.Key) || f.operators[session.Key] != nil || f.sessions.byKey[session.Key] != nil {
			return errors.New("the key of that login is malformed, or in use; run `orchctl login` again")
		}
	}
	if err := f.makeRoom(tx, operator.Name); err != nil {
		return err
	}
	if parent != nil {
		session.ExpiresMs = min(session.ExpiresMs, parent.ExpiresMs)
	}
	session.Id, session.CreatedMs = rand.Text()[:SessionIDLength], time.Now().UnixMilli()
	session.Operator, session.OperatorKey = operator.Name, operator.PublicKey
	tx.Record(sessionRecord(session))
	return nil
}

// makeRoom ends the oldest session of salt-api, whose clients log in for each command and seldom out.
func (f *Fleet) makeRoom(tx *store.Tx, operator string) error {
	own := f.liveSessions(operator)
	if len(own) < maxSessions {
		return nil
	}
	own = slices.DeleteFunc(own, func(session *proto.Session) bool { return session.Kind != proto.Session_SALT_API })
	if len(own) == 0 {
		return fmt.Errorf("%s has %d tokens and sessions, which is the limit; withdraw some, or wait until they expire", operator, maxSessions)
	}
	f.Withdraw(tx, slices.MaxFunc(own, newestFirst))
	return nil
}

func newestFirst(a, b *proto.Session) int {
	return cmp.Or(cmp.Compare(b.CreatedMs, a.CreatedMs), cmp.Compare(a.Id, b.Id))
}

// Sessions returns copies of an operator's tokens and sessions, or of everyone's for "", newest first.
func (f *Fleet) Sessions(_ *store.Tx, operator string) ([]*proto.Session, error) {
	if operator != "" {
		if _, err := f.operatorNamed(operator); err != nil {
			return nil, err
		}
	}
	list := f.liveSessions(operator)
	for i, session := range list {
		list[i] = protobuf.CloneOf(session)
	}
	slices.SortFunc(list, newestFirst)
	return list, nil
}

// Session returns the one with an ID, or nil. Nobody changes it.
func (f *Fleet) Session(_ *store.Tx, id string) *proto.Session { return f.sessions.byID[id] }

// Withdraw ends a session and all that were made with it, and returns them. The caller cuts them off.
func (f *Fleet) Withdraw(tx *store.Tx, session *proto.Session) []*proto.Session {
	children := map[string][]*proto.Session{}
	for _, other := range f.liveSessions(session.Operator) {
		children[other.Parent] = append(children[other.Parent], other)
	}
	ended := []*proto.Session{session}
	for i := 0; i < len(ended); i++ {
		ended = append(ended, children[ended[i].Id]...)
	}
	slices.SortFunc(ended[1:], newestFirst)
	for _, each := range ended {
		tx.Record(endRecord(each))
		if each.LogoutName != "" {
			tx.Record(logoutRecord(&proto.Logout{PublicKey: each.OperatorKey, Name: each.LogoutName, ExpiresMs: each.ExpiresMs}))
		}
	}
	if isLasting(session) {
		f.config.Revoked(session.Id)
	}
	return ended
}

// KeysOf returns those that stand for an operator, or for the people of a group: their own, and those of their sessions.
func (f *Fleet) KeysOf(operator *proto.Operator) (keys []string) {
	f.store.View(func(*store.Tx) {
		owners := map[string]bool{}
		for _, owner := range append(f.members(operator), operator) {
			owners[owner.PublicKey] = true
			keys = append(keys, owner.PublicKey)
		}
		for key, session := range f.sessions.byKey {
			if owners[session.OperatorKey] {
				keys = append(keys, key)
			}
		}
	})
	return keys
}
