package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/master/internal/access"
	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/proto"
)

const longestToken = 366 * 24 * time.Hour

var errNoHTTP = errors.New("this master serves no HTTP; give it an address with http-listen")

func (a *API) httpToken(_ context.Context, c *caller, request *proto.HTTPTokenRequest) (*proto.HTTPToken, error) {
	if a.Tokens == nil {
		return nil, errNoHTTP
	} else if request.TtlMs <= 0 || request.TtlMs > longestToken.Milliseconds() {
		return nil, errors.New("a token lasts for more than zero, and for a year (8784h) at most")
	}
	session := &proto.Session{OperatorKey: c.PublicKey, Parent: c.session.GetId(), ExpiresMs: time.Now().UnixMilli() + request.TtlMs}
	if err := a.Store.Update(func(tx *store.Tx) error { return a.Fleet.StartSession(tx, session) }); err != nil {
		return nil, err
	}
	c.entry.Request += " id=" + session.Id
	return &proto.HTTPToken{Token: a.Tokens.Issue(access.BearerOf(session)), Id: session.Id, ExpiresMs: session.ExpiresMs, Url: a.URL}, nil
}

// readToken returns what a token says, and sees that it is listed if it is from before tokens were.
func (a *API) readToken(token string) (access.Bearer, error) {
	if a.Tokens == nil {
		return access.Bearer{}, errNoHTTP
	}
	bearer, err := a.Tokens.Read(token)
	if err != nil {
		return bearer, err
	}
	if session, origin := bearer.Unlisted(); session != nil {
		a.Fleet.Adopt(session, origin)
	}
	return bearer, nil
}

// Identify returns the operator that a token stands for, or audits that it stands for none, or for none of that name.
func (a *API) Identify(token, name, address string) (access.Bearer, *proto.Operator, error) {
	bearer, err := a.readToken(token)
	operator := a.Fleet.Operator(bearer.PublicKey)
	holder, _, ended := a.Holder(bearer.ID())
	switch {
	case err != nil:
	case operator == nil:
		err = access.Unknown(fleet.ErrRevoked.Error())
	case fleet.Barred(operator) != nil:
		err = access.Unknown(fleet.Barred(operator).Error())
	case name != "" && name != operator.Name:
		err = access.Unknown(fmt.Sprintf("the token is that of the operator %s, and the username is %.60q", operator.Name, name))
	case holder.GetPublicKey() != operator.PublicKey:
		err = cmp.Or[error](ended, access.Unknown(fleet.ErrSessionEnded.Error()))
	}
	if err != nil {
		a.auditOutsider(wire.Peer{Kind: wire.Stranger, Name: address}, "http", err.Error())
	}
	return bearer, operator, err
}

// Await is Operate for a call that waits for news, from a caller whom the bus cannot cut
// off. If the operator's rules are replaced meanwhile, or a session of its ends, it is asked again.
func (a *API) Await(ctx context.Context, bearer access.Bearer, method wire.Method, body []byte) (protobuf.Message, error) {
	for {
		// This comes before Operate looks the operator up, so no change falls between the two.
		rules := a.waits.begin(bearer.PublicKey)
		waiting, cancel := context.WithCancel(ctx)
		stop := context.AfterFunc(rules, cancel)
		response, err := a.Operate(waiting, bearer.ID(), method, body)
		stop()
		cancel()
		if rules.Err() == nil {
			return response, err
		}
	}
}

// waits holds a context for each operator that has waited, which lasts as long as its rules do.
type waits struct{ byKey sync.Map }

type lifetime struct {
	ctx context.Context
	end context.CancelFunc
}

func (w *waits) begin(public string) context.Context {
	ctx, end := context.WithCancel(context.Background())
	held, _ := w.byKey.LoadOrStore(public, lifetime{ctx, end})
	return held.(lifetime).ctx
}

func (w *waits) end(public string) {
	if held, found := w.byKey.LoadAndDelete(public); found {
		held.(lifetime).end()
	}
}
