package api

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/master/internal/access"
	"orch/master/internal/fleet"
	"orch/proto"
)

const (
	longestToken = 366 * 24 * time.Hour
	errRevoked   = access.Unknown("this operator's key is revoked")
)

func (a *API) httpToken(_ context.Context, c *caller, request *proto.HTTPTokenRequest) (*proto.HTTPToken, error) {
	if a.Tokens == nil {
		return nil, errors.New("this master serves no HTTP; give it an address with http-listen")
	} else if request.TtlMs <= 0 || request.TtlMs > longestToken.Milliseconds() {
		return nil, errors.New("a token lasts for more than zero, and for a year (8784h) at most")
	}
	expires := time.Now().UnixMilli() + request.TtlMs
	if request.NotAfterMs != 0 {
		expires = min(expires, request.NotAfterMs)
	}
	token := a.Tokens.Issue(access.Bearer{PublicKey: c.PublicKey, Expires: time.UnixMilli(expires), Session: request.Session})
	return &proto.HTTPToken{Token: token, ExpiresMs: expires, Url: a.URL}, nil
}

// Identify returns the operator that a token stands for, or audits that it stands for none, or for none of that name.
func (a *API) Identify(token, name, address string) (access.Bearer, *proto.Operator, error) {
	bearer, err := a.Tokens.Read(token)
	operator := a.Fleet.Operator(bearer.PublicKey)
	switch {
	case err != nil:
	case operator == nil:
		err = errRevoked
	case fleet.Barred(operator) != nil:
		err = access.Unknown(fleet.Barred(operator).Error())
	case name != "" && name != operator.Name:
		err = access.Unknown(fmt.Sprintf("the token is that of the operator %s, and the username is %.60q", operator.Name, name))
	default:
		err = a.CheckBearer(bearer)
	}
	if err != nil {
		a.auditOutsider(wire.Peer{Kind: wire.Stranger, Name: address}, "http", err.Error())
	}
	return bearer, operator, err
}

// Await is Operate for a call that waits for news, from a caller whom the bus cannot cut
// off. If the operator's rules are replaced meanwhile, it is asked again under the new ones.
func (a *API) Await(ctx context.Context, public string, method wire.Method, body []byte) (protobuf.Message, error) {
	for {
		// This comes before Operate looks the operator up, so no change falls between the two.
		rules := a.waits.begin(public)
		waiting, cancel := context.WithCancel(ctx)
		stop := context.AfterFunc(rules, cancel)
		response, err := a.Operate(waiting, public, method, body)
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
