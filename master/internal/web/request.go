package web

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"time"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/master/internal/access"
	"orch/master/internal/reviews"
	"orch/master/internal/store"
	"orch/proto"
)

// How many requests one operator may have under way, streams included.
const openRequests = 256

// request is one exchange.
type request struct {
	*http.Request
	server  *Server
	term    *term // nil unless this master is the active one
	w       http.ResponseWriter
	control *http.ResponseController
	status  int

	// These are set by identify.
	bearer   access.Bearer
	operator *proto.Operator
	counted  *atomic.Int32
	// These are of the command at hand, in a request to salt-api.
	position int
	secrets  []string
	// hiddenFailures tells of the jobs of such a request that did not succeed, and whose returns do not say so.
	hiddenFailures []string
}

// refusal is an error that knows its status.
type refusal struct {
	error
	status int
}

func refuse(status int, format string, args ...any) error {
	return refusal{fmt.Errorf(format, args...), status}
}

func statusOf(err error) int {
	if known, is := errors.AsType[refusal](err); is {
		return known.status
	}
	switch {
	case is[access.Unknown](err):
		return http.StatusUnauthorized
	case is[access.Denial](err):
		return http.StatusForbidden
	case is[store.NotFound](err):
		return http.StatusNotFound
	case is[reviews.Unusable](err):
		return http.StatusConflict
	case errors.Is(err, store.ErrFull):
		return http.StatusInsufficientStorage
	case errors.Is(err, wire.ErrUnavailable):
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}

func is[E error](err error) bool {
	_, found := errors.AsType[E](err)
	return found
}

func (s *Server) answering(handle func(*request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, incoming *http.Request) {
		ctx, cancel := context.WithCancel(incoming.Context())
		defer cancel()
		r := &request{Request: incoming.WithContext(ctx), server: s, term: s.term.Load(), w: w, control: http.NewResponseController(w), status: http.StatusOK}
		if r.term != nil {
			defer context.AfterFunc(r.term.ctx, cancel)()
		}
		if r.ContentLength != 0 {
			_ = r.control.SetReadDeadline(time.Now().Add(clientPatience)) // it fails only if the client has gone
		}
		defer func() {
			if fault := recover(); fault != nil {
				s.Log.Error().Str("route", r.Pattern).Bytes("stack", debug.Stack()).Msgf("a request panicked: %v", fault)
				r.fail(refuse(http.StatusInternalServerError, "the master failed on this request; its log says where"))
			}
			r.uncount()
			s.metrics.countRequest(r)
		}()
		if answer, err := handle(r); err != nil {
			r.fail(err)
		} else if answer != nil {
			r.answer(answer)
		}
	}
}

func errorDocument(err error) *value.Dict { return value.NewDict("error", err.Error()) }

func (r *request) fail(err error) {
	if r.status = statusOf(err); r.status == http.StatusUnauthorized {
		r.w.Header().Set("WWW-Authenticate", "Bearer")
	}
	r.answer(errorDocument(err))
}

func (r *request) answer(document any) {
	if text, err := value.JSON(document); err != nil {
		r.fail(refuse(http.StatusInternalServerError, "the answer cannot be written as JSON: %v", err))
	} else {
		r.write("application/json", append(text, '\n'))
	}
}

// write has no error, since there is nobody left to tell.
func (r *request) write(contentType string, body []byte) {
	_ = r.control.SetWriteDeadline(time.Now().Add(clientPatience))
	r.w.Header().Set("Content-Type", contentType)
	r.w.WriteHeader(r.status)
	_, _ = r.w.Write(body)
}

func (r *request) bearerToken() string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}

const errNoToken = access.Unknown("there is no token; send `Authorization: Bearer TOKEN`, with what `orchctl http token` prints")

func (r *request) errInactive() error {
	if r.server.Cluster != nil {
		return wire.Unavailable("it is standing by; the active one answers /readyz")
	}
	return wire.Unavailable("it is starting or stopping")
}

// identify makes the request that of the operator whom a token stands for. name, if it is set, must be theirs.
func (r *request) identify(token, name string) (err error) {
	if r.term == nil {
		return r.errInactive()
	} else if token == "" {
		return errNoToken
	}
	if r.bearer, r.operator, err = r.term.Identify(token, name, r.address()); err != nil {
		return err
	}
	r.uncount()
	open, _ := r.server.open.LoadOrStore(r.bearer.PublicKey, new(atomic.Int32))
	if r.counted = open.(*atomic.Int32); r.counted.Add(1) > openRequests {
		return refuse(http.StatusTooManyRequests, "%s has %d requests under way, which is the limit", r.operator.Name, openRequests)
	}
	return nil
}

func (r *request) address() string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr) // the server wrote it
	return host
}

func (r *request) uncount() {
	if r.counted != nil {
		r.counted.Add(-1)
		r.counted = nil
	}
}

// call asks the master as the request's operator. It is a calls.Caller.
func (r *request) call(ctx context.Context, method wire.Method, question, answer protobuf.Message) error {
	body, err := protobuf.Marshal(question)
	if err != nil {
		return err
	}
	var response protobuf.Message
	waits := calls.Has(method, calls.Waits)
	if waits {
		response, err = r.term.Await(ctx, r.bearer, method, body)
	} else {
		response, err = r.term.Operate(ctx, r.bearer.ID(), method, body)
	}
	if ctx.Err() != nil && (waits || err != nil) {
		return wire.Unavailable("it is stopping")
	} else if err != nil {
		return err
	}
	protobuf.Merge(answer, response)
	return nil
}
