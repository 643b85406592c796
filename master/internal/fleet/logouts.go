package fleet

import (
	"cmp"
	"maps"
	"time"

	"orch/master/internal/store"
	"orch/proto"
)

// A token from before tokens were listed works until it logs out. It is listed when it is first used.

// logouts is one operator's tokens that have logged out, by name, each with the time at which it expires anyway.
type logouts map[string]int64

func (l logouts) forgetExpired() {
	now := time.Now().UnixMilli()
	maps.DeleteFunc(l, func(_ string, expires int64) bool { return expires < now })
}

func logoutRecord(logout *proto.Logout) *proto.Record {
	return &proto.Record{Kind: &proto.Record_Logout{Logout: logout}}
}

func (f *Fleet) applyLogout(logout *proto.Logout) {
	if f.logouts[logout.PublicKey] == nil {
		f.logouts[logout.PublicKey] = logouts{}
	}
	own := f.logouts[logout.PublicKey]
	own[logout.Name] = max(own[logout.Name], logout.ExpiresMs)
}

func (f *Fleet) checkpointLogouts(emit func(*proto.Record)) {
	for public, own := range f.logouts {
		own.forgetExpired()
		for name, expires := range own {
			emit(logoutRecord(&proto.Logout{PublicKey: public, Name: name, ExpiresMs: expires}))
		}
	}
}

// Adopt lists such a token, unless it is listed or has ended, or the token origin that it was made with has.
func (f *Fleet) Adopt(session *proto.Session, origin string) {
	f.store.Submit(func(tx *store.Tx) {
		operator, own := f.operators[session.OperatorKey], f.logouts[session.OperatorKey]
		ended := own[session.LogoutName] != 0 || own[origin] != 0 || f.wasRevoked(cmp.Or(session.Parent, session.Id))
		if !ended && f.sessions.byID[session.Id] == nil && operator != nil && operator.RevokedMs == 0 {
			session.Operator = operator.Name
			tx.Record(sessionRecord(session))
		}
	})
}
