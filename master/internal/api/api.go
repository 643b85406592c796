// Package api is the one table of what each kind of peer may call.
package api

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/rs/zerolog"
	"golang.org/x/time/rate"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/master/internal/access"
	"orch/master/internal/audit"
	"orch/master/internal/bus"
	"orch/master/internal/bus/spool"
	"orch/master/internal/content"
	"orch/master/internal/drift"
	"orch/master/internal/events"
	"orch/master/internal/fleet"
	"orch/master/internal/jobs"
	"orch/master/internal/notify"
	"orch/master/internal/pki"
	"orch/master/internal/reviews"
	"orch/master/internal/runs"
	"orch/master/internal/signing"
	"orch/master/internal/store"
	"orch/master/internal/triggers"
	"orch/proto"
)

// Door ends a peer's connections. It is the bus, or in a cluster the hub of every master's bus.
type Door interface{ CutOff(wire.Peer) }

// Parts is what the handlers work on.
type Parts struct {
	Bus      Door
	Store    *store.Store
	Fleet    *fleet.Fleet
	Jobs     *jobs.Board
	Runs     *runs.Driver
	Reviews  *reviews.Book
	Content  *content.Library
	Events   *events.Feed
	Triggers *triggers.Triggers
	Drift    *drift.Survey
	Notifier *notify.Notifier
	Signer   *signing.Signer
	Audit    *audit.Log
	Masters  func(context.Context, *proto.Empty) (*proto.MasterList, error)
	Keyring  *content.Keyring
	Rotation *pki.Rotation
	// Tokens stand for operators at URL. Both are unset while HTTP is off.
	Tokens access.Tokens
	URL    string
	// CheckHTTP is for `orchctl doctor`, and likewise unset.
	CheckHTTP func(context.Context, *proto.OperatorList) []*proto.Finding
	// Carried counts the nodes of each master in a cluster. It is nil for a single master.
	Carried func() map[string]int
	// Rendering is the same on two masters that would render a pillar alike.
	Rendering string
	// OnNewBundle is called when the CAs that peers should trust have changed.
	OnNewBundle func() error
	// Patience is how long a node may take to answer an operator's job.
	Patience time.Duration
	Log      zerolog.Logger
}

// API is a bus.Service.
type API struct {
	Parts
	routes     map[wire.Kind]map[wire.Method]route
	operators  map[wire.Method]operation
	outsiders  *rate.Limiter
	enrolments *lru.Cache[netip.Prefix, *rate.Limiter]
	meters     sync.Map // a *rate.Limiter by node ID, so that a new connection does not refill it
	waits      waits
}

// route is a call of a node or a stranger. Those of operators are in operations.go.
type route struct {
	handle func(context.Context, bus.Call) (protobuf.Message, error)
}

// New returns the API.
func New(parts Parts) *API {
	a := &API{Parts: parts, outsiders: rate.NewLimiter(outsidersPerSecond, outsidersBurst)}
	a.enrolments, _ = lru.New[netip.Prefix, *rate.Limiter](enrolOrigins) // it refuses only a size below 1
	a.routes = map[wire.Kind]map[wire.Method]route{
		wire.Stranger: {
			wire.Enrol: to(a.enrol),
		},
		wire.Node: {
			wire.Hello:      a.metered(to(a.hello)),
			wire.Grains:     a.metered(to(a.grains)),
			wire.Hooks:      a.metered(to(a.hooks)),
			wire.Heartbeat:  a.metered(to(a.heartbeat)),
			wire.JobOffer:   to(a.jobOffer),
			wire.JobStart:   to(a.jobStart),
			wire.Expect:     to(a.expectation),
			wire.JobResult:  to(a.jobResult),
			wire.Context:    a.fenced(to(a.context)),
			wire.File:       to(a.file),
			wire.MineGet:    a.metered(a.fenced(a.timed(to(a.mineGet)))),
			wire.MineSend:   a.metered(to(a.mineSend)),
			wire.EventSend:  a.metered(to(a.eventSend)),
			wire.Exclusions: a.metered(a.fenced(a.timed(to(a.exclusions)))),
			wire.Sign:       a.metered(a.fenced(to(a.sign))),
			wire.NewKey:     a.metered(to(a.newKey)),
			wire.OwnCall:    a.metered(to(a.ownCall)),
			wire.Upkeep:     a.metered(to(a.upkeep)),
		},
	}
	a.operators = a.operations()
	return a
}

// message is a pointer to a request of type R.
type message[R any] interface {
	*R
	protobuf.Message
}

func decode[R any, Request message[R]](body []byte) (Request, error) {
	request := Request(new(R))
	if err := protobuf.Unmarshal(body, request); err != nil {
		return nil, fmt.Errorf("the request is malformed: %w", err)
	}
	return request, nil
}

// to makes a route of a handler with typed messages.
func to[R any, Request message[R], Response protobuf.Message](handle func(context.Context, bus.Call, Request) (Response, error)) route {
	return route{handle: func(ctx context.Context, call bus.Call) (protobuf.Message, error) {
		request, err := decode[R, Request](call.Body)
		if err != nil {
			return nil, err
		}
		return handle(ctx, call, request)
	}}
}

// fenced is for a route that answers from memory, which is out of date if another master has taken over.
func (a *API) fenced(inner route) route {
	return route{handle: func(ctx context.Context, call bus.Call) (protobuf.Message, error) {
		pass := a.Store.Fence()
		response, err := inner.handle(ctx, call)
		return response, cmp.Or(pass(), err)
	}}
}

func errNoCall(method wire.Method, kind wire.Kind) error {
	return fmt.Errorf("this master has no call %.60q for a %s", method, kind)
}

// Handle implements bus.Service.
func (a *API) Handle(ctx context.Context, call bus.Call) (_ []byte, err error) {
	var response protobuf.Message
	peer := call.Link.Peer
	if peer.Kind == wire.Operator {
		response, err = a.Operate(ctx, peer.Name, call.Method, call.Body)
	} else if route, allowed := a.routes[peer.Kind][call.Method]; allowed {
		response, err = route.handle(ctx, call)
	} else {
		err = errNoCall(call.Method, peer.Kind)
		a.auditOutsider(peer, call.Method, err.Error())
	}
	if err != nil {
		return nil, err
	}
	return encodeAnswer(ctx, response)
}

func encodeAnswer(ctx context.Context, response protobuf.Message) ([]byte, error) {
	if err := spool.Reserve(ctx, int64(protobuf.Size(response))); err != nil {
		return nil, err
	}
	// A transfer resumes only if the answer is the same bytes again.
	return protobuf.MarshalOptions{Deterministic: true}.Marshal(response)
}

// Admit implements bus.Service.
func (a *API) Admit(peer wire.Peer, key string) bool {
	admitted := a.Fleet.Admit(peer, key)
	// A minion that is not enrolled tries as a node first, so only operators are news.
	if !admitted && peer.Kind == wire.Operator {
		why := "the key is no operator's"
		if former := a.Fleet.Operator(key); former != nil && fleet.Barred(former) != nil {
			why = fleet.Barred(former).Error()
		}
		a.auditOutsider(wire.Peer{Kind: wire.Stranger, Name: key}, "connect", why)
	}
	return admitted
}

// Occupied implements bus.Service.
func (a *API) Occupied(ctx context.Context, peer wire.Peer, key string) bool {
	return peer.Kind == wire.Node && a.Fleet.Occupied(ctx, peer.Name, key)
}

// Left implements bus.Service.
func (a *API) Left(link *bus.Link) {
	if link.Peer.Kind == wire.Node {
		a.Fleet.Left(link)
	}
}

func empty(err error) (*proto.Empty, error) { return &proto.Empty{}, err }
