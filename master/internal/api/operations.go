package api

import (
	"context"
	"errors"
	"fmt"
	"slices"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/master/internal/access"
	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/proto"
)

// operations is the handler of every call that package calls declares. Each file serves those of its subject.
func (a *API) operations() map[wire.Method]operation {
	served := map[wire.Method]operation{}
	for _, operation := range slices.Concat(a.serveFleet(), a.serveHolds(), a.serveWebhooks(), a.serveJobs(), a.serveEvents(), a.serveActions(),
		a.serveSaltAPI(), serveVersion(), a.serveRuns(), a.serveReviews(), a.serveOperators(), a.serveRotation(),
		a.serveSessions(), a.serveDoctor()) {
		served[operation.method] = operation
	}
	return served
}

// operation is a handler under its rule. Only serve and serveRuled make one.
type operation struct {
	method wire.Method
	handle func(context.Context, *caller, []byte) (protobuf.Message, error)
}

// caller is an operator during one call.
type caller struct {
	access.Grant
	api   *API
	store *store.Store
	entry *proto.AuditEntry
	// session is nil for one who has proved the operator's own key.
	session *proto.Session
	// withoutArguments is entry's request for the master's own log, if it has arguments.
	withoutArguments string
	// record puts entry, as it stands, in the audit log.
	record func(*store.Tx)
	// nodes is set by a rule that has resolved the request's target, so that the handler acts on the nodes that were checked.
	nodes []*fleet.Node
	// review is set, with nodes, for a job that applies one.
	review *proto.Review
}

type handler[Request, Response any] = func(context.Context, *caller, Request) (Response, error)

// rule stands between a handler and an operator who is no administrator. It may refuse
// before it calls answer, and may leave things out of what that returns.
type rule[Request, Response any] = func(ctx context.Context, c *caller, request Request, answer func() (Response, error)) (Response, error)

// serve gives a call its handler.
func serve[R any, Request message[R], Response protobuf.Message](call calls.Call[Request, Response], handle handler[Request, Response]) operation {
	return guard(call, func(_ context.Context, c *caller, _ Request, answer func() (Response, error)) (none Response, _ error) {
		if !call.Everyone {
			return none, access.Denial(fmt.Sprintf("%s is not allowed to call %s, which is for administrators", c.Name, call.Method))
		}
		return answer()
	}, handle)
}

// serveRuled gives a call its handler, and the function that asks an operator's rules about it.
func serveRuled[R any, Request message[R], Response protobuf.Message](call calls.Ruled[Request, Response], allow rule[Request, Response], handle handler[Request, Response]) operation {
	return guard(call.Call, allow, handle)
}

func guard[R any, Request message[R], Response protobuf.Message](call calls.Call[Request, Response], allow rule[Request, Response], handle handler[Request, Response]) operation {
	return operation{call.Method, func(ctx context.Context, c *caller, body []byte) (protobuf.Message, error) {
		request, err := decode[R, Request](body)
		if err != nil {
			return nil, err
		}
		line := call.Audit(request)
		c.entry.Request, c.withoutArguments = line.Text, line.WithoutArguments
		if err := c.api.checkNeedOfReview(ctx, c, call.Method, request); err != nil {
			return nil, err
		}
		answer := func() (Response, error) {
			if !calls.Has(call.Method, calls.Reads|calls.AuditsItself) {
				c.store.Submit(c.record)
			}
			return handle(ctx, c, request)
		}
		if c.Admin {
			return answer()
		}
		return allow(ctx, c, request, answer)
	}}
}

// Operate answers a call of the operator who has proved to hold a key, or the token of the session with an ID. It knows nothing of the bus.
func (a *API) Operate(ctx context.Context, credential string, method wire.Method, body []byte) (response protobuf.Message, err error) {
	pass := a.Store.Fence()
	defer func() {
		if replaced := pass(); replaced != nil {
			response, err = nil, replaced
		}
	}()
	// Looked up for each call, so that a change of its rules holds at once.
	operator, session, err := a.Holder(credential)
	if err != nil {
		return nil, err
	}
	response, err = a.operate(ctx, operator, session, method, body)
	if session != nil && calls.Has(method, calls.Waits) {
		// The news may have come after the session's end.
		if _, _, ended := a.Holder(credential); ended != nil {
			return nil, ended
		}
	}
	return response, err
}

// Holder is the fleet's, with an error that says that the caller is unknown.
func (a *API) Holder(credential string) (*proto.Operator, *proto.Session, error) {
	operator, session, err := a.Fleet.Holder(credential)
	if err != nil {
		return nil, nil, access.Unknown(err.Error())
	}
	return operator, session, nil
}

func (a *API) operate(ctx context.Context, operator *proto.Operator, session *proto.Session, method wire.Method, body []byte) (response protobuf.Message, err error) {
	c := &caller{Grant: access.Grant{Operator: operator, Parse: a.Fleet.ParseRule}, api: a, store: a.Store, entry: &proto.AuditEntry{Who: operator.Name, Call: string(method)}}
	c.session = session
	var recorded *proto.AuditEntry
	c.record = func(tx *store.Tx) {
		a.Audit.Record(tx, c.entry)
		recorded = protobuf.CloneOf(c.entry)
	}
	operation, known := a.operators[method]
	if known {
		response, err = operation.handle(ctx, c, body)
	} else {
		err = errNoCall(method, wire.Operator)
	}
	// The caller of one that was cut short asks again.
	if refused := err != nil && ctx.Err() == nil && !errors.Is(err, wire.ErrUnavailable); refused {
		c.entry.Refusal = err.Error()
	} else if err != nil || calls.Has(method, calls.Reads) {
		return response, err
	} else {
		noteResponse(c.entry, response)
	}
	if !protobuf.Equal(recorded, c.entry) {
		a.Store.Submit(c.record)
	}
	a.Audit.Tell(c.entry, c.withoutArguments)
	return response, err
}

// plain makes a handler of a function that needs only the request.
func plain[Request, Response any](f func(Request) (Response, error)) handler[Request, Response] {
	return func(_ context.Context, _ *caller, request Request) (Response, error) { return f(request) }
}

// listing makes a handler of a function that needs nothing.
func listing[Response any](f func() (Response, error)) handler[*proto.Empty, Response] {
	return func(context.Context, *caller, *proto.Empty) (Response, error) { return f() }
}

// anonymous makes a handler of a function that need not know who calls.
func anonymous[Request, Response any](f func(context.Context, Request) (Response, error)) handler[Request, Response] {
	return func(ctx context.Context, _ *caller, request Request) (Response, error) { return f(ctx, request) }
}

// signed makes a handler of a function that takes the operator's name.
func signed[Request, Response any](f func(context.Context, string, Request) (Response, error)) handler[Request, Response] {
	return func(ctx context.Context, c *caller, request Request) (Response, error) {
		return f(ctx, c.Name, request)
	}
}
