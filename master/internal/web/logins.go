package web

import (
	"crypto/rand"
	"crypto/subtle"
	"strings"
	"sync"
	"time"

	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/master/internal/access"
	"orch/proto"
)

// `orchctl login` prints a link with a new public key. Whoever signs in through it is shown a code, and the
// session begins only when that is brought here with the key. So the browser may be on any machine, a link
// that was sent to someone else gives the sender nothing, and a code is of no use without the private key.

const codeLifetime = 5 * time.Minute

// logins holds a *login by orchctl's key. Only those who have signed in can add one.
type logins struct{ waiting sync.Map }

type login struct {
	code    string
	session *proto.Session
}

// offer returns the code that starts a session.
func (l *logins) offer(session *proto.Session) string {
	code := rand.Text()[:12]
	offered := &login{code: code, session: session}
	l.waiting.Store(session.Key, offered)
	time.AfterFunc(codeLifetime, func() { l.waiting.CompareAndDelete(session.Key, offered) })
	return code[:4] + "-" + code[4:8] + "-" + code[8:]
}

// take returns the session that was offered for a key with this code, once.
func (l *logins) take(key, code string) *proto.Session {
	code = strings.NewReplacer("-", "", " ", "").Replace(strings.ToUpper(strings.TrimSpace(code)))
	found, _ := l.waiting.Load(key)
	offered, _ := found.(*login)
	if offered == nil || subtle.ConstantTimeCompare([]byte(code), []byte(offered.code)) != 1 || !l.waiting.CompareAndDelete(key, offered) {
		return nil
	}
	return offered.session
}

type loginParams struct {
	Key  string `arg:"key,required"`
	Code string `arg:"code,required"`
}

// finishLogin answers with all that a context needs, but for the key.
func finishLogin(r *request, given loginParams) (any, error) {
	if err := r.checkProvider(); err != nil {
		return nil, err
	}
	session := r.server.logins.take(given.Key, given.Code)
	if session == nil {
		err := access.Unknown("that is not the code for this login, or it is over five minutes old")
		r.term.AuditSignIn(r.address(), err)
		return nil, err
	}
	session.Address = r.address()
	if err := r.term.StartSession(session); err != nil {
		return nil, err
	}
	return value.NewDict("session", document.Session(session), "masters", value.ListOf(r.term.addresses), "ca", string(r.term.Rotation.Bundle())), nil
}
