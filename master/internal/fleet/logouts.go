package fleet

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"orch/master/internal/store"
	"orch/proto"
)

const maxLogouts = 100_000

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

// LogOut ends one of an operator's tokens for HTTP.
func (f *Fleet) LogOut(logout *proto.Logout) error {
	return f.store.Update(func(tx *store.Tx) error {
		own := f.logouts[logout.PublicKey]
		if len(own) >= maxLogouts {
			own.forgetExpired()
		}
		if len(own) >= maxLogouts {
			return fmt.Errorf("the token still works, since its operator has logged out %d others that have yet to expire; revoke the operator", maxLogouts)
		}
		tx.Record(logoutRecord(logout))
		return nil
	})
}

// LoggedOut reports whether an operator's token of any of these names has.
func (f *Fleet) LoggedOut(public string, names ...string) (ended bool) {
	f.store.View(func(*store.Tx) {
		ended = slices.ContainsFunc(names, func(name string) bool { return f.logouts[public][name] != 0 })
	})
	return ended
}
