package api

import (
	"context"
	"fmt"
	"strings"
	"time"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/master/internal/access"
	"orch/master/internal/store"
	"orch/proto"
)

const (
	// sessionsStart is what the audit log calls a sign-in.
	sessionsStart = "sessions.start"
	// lastAnswer is how long a caller who has cut itself off keeps its connection, so that it hears the answer.
	lastAnswer = time.Second
)

func (a *API) serveSessions() []operation {
	return []operation{
		serve(calls.SessionsList, a.sessionsList),
		serve(calls.SessionsWithdraw, a.sessionsWithdraw),
	}
}

// SignIn returns the operator whom the provider has vouched for, or audits why it may have no session.
func (a *API) SignIn(claimed *proto.Operator, address string) (person *proto.Operator, err error) {
	var narrowed bool
	var refusal error
	err = a.Store.Update(func(tx *store.Tx) error {
		person, narrowed, refusal = a.Fleet.SignIn(tx, claimed)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if narrowed {
		a.cutOffKeys(nil, a.Fleet.KeysOf(person)...)
	}
	if refusal != nil {
		a.AuditSignIn(address, refusal)
		return nil, access.Denial(refusal.Error())
	}
	return person, nil
}

// AuditSignIn notes a sign-in that was refused.
func (a *API) AuditSignIn(address string, refusal error) {
	a.auditOutsider(wire.Peer{Kind: wire.Stranger, Name: address}, sessionsStart, refusal.Error())
}

// StartSession is for one who has signed in over HTTP. It fills in the rest of session.
func (a *API) StartSession(session *proto.Session) error {
	entry := &proto.AuditEntry{Call: sessionsStart}
	if session.Kind == proto.Session_SALT_API {
		entry.Call = string(calls.HTTPToken.Method) // its client is handed a token
	}
	err := a.Store.Update(func(tx *store.Tx) error {
		if err := a.Fleet.StartSession(tx, session); err != nil {
			return access.Denial(err.Error())
		}
		entry.Who = session.Operator
		entry.Request = fmt.Sprintf("%s %s from %s", session.Kind.Word(), session.Id, session.Address)
		if name := a.Fleet.OperatorNamed(tx, session.Operator).GetFullName(); name != "" {
			entry.Request += fmt.Sprintf(" as %q", name)
		}
		a.Audit.Record(tx, entry)
		return nil
	})
	if err == nil {
		a.Audit.Tell(entry, "")
	}
	return err
}

func (a *API) sessionsList(_ context.Context, c *caller, request *proto.Name) (*proto.SessionList, error) {
	operator := request.Name
	if !c.Admin {
		if operator != "" && operator != c.Name {
			return nil, c.Denied("list the sessions of others")
		}
		operator = c.Name
	}
	list := &proto.SessionList{}
	err := a.Store.Update(func(tx *store.Tx) (err error) {
		list.Sessions, err = a.Fleet.Sessions(tx, operator)
		return err
	})
	for _, session := range list.Sessions {
		session.Current = session.Id == c.session.GetId()
	}
	return list, err
}

// sessionsWithdraw takes an ID, or a whole token.
func (a *API) sessionsWithdraw(_ context.Context, c *caller, request *proto.Name) (*proto.SessionList, error) {
	id := strings.ToUpper(strings.TrimSpace(request.Name))
	if strings.Contains(id, ".") {
		bearer, err := a.readToken(request.Name)
		if err != nil {
			return nil, store.NotFound(err.Error())
		}
		id = bearer.ID()
	}
	ended := &proto.SessionList{}
	err := a.Store.Update(func(tx *store.Tx) error {
		session := a.Fleet.Session(tx, id)
		switch isOwn := session.GetOperatorKey() == c.PublicKey; {
		case session == nil || !isOwn && !c.Admin:
			return store.NotFound(fmt.Sprintf("there is no token or session %.40q; `orchctl sessions list` shows them", id))
		case !isOwn && c.GetNeedsReview():
			return c.Unreviewed("withdraw another's session")
		}
		ended.Sessions = a.Fleet.Withdraw(tx, session)
		c.entry.Request = fmt.Sprintf("%s %s of %s", session.Kind.Word(), session.Id, session.Operator)
		c.record(tx)
		return nil
	})
	if err != nil {
		return nil, err
	}
	// The operator's other sessions ask again, and go on. Only the first that has ended can have a key.
	first := ended.Sessions[0]
	a.waits.end(first.OperatorKey)
	if first.Key != "" {
		a.cutOffKeys(c.session, first.Key)
	}
	return ended, nil
}

// cutOffKeys ends the connections of keys, and the calls that are waiting for news under the old rules. own is the caller's session, or nil.
func (a *API) cutOffKeys(own *proto.Session, keys ...string) {
	for _, key := range keys {
		a.waits.end(key)
		peer := wire.Peer{Kind: wire.Operator, Name: key}
		if key == own.GetKey() {
			time.AfterFunc(lastAnswer, func() { a.Bus.CutOff(peer) })
		} else {
			a.Bus.CutOff(peer)
		}
	}
}
