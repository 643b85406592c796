package web

import (
	"cmp"
	"errors"
	"net/http"

	"orch/internal/rpc/calls"
	"orch/internal/salt/function/args"
	"orch/internal/salt/value"
	"orch/master/internal/access"
	"orch/proto"
)

var errQuery = errors.New("a POST takes its parameters in the body, and none in the query")

// identifySession finds the token where salt-api has it, unless the route has found one.
func (r *request) identifySession(found string) error {
	token := cmp.Or(found, r.Header.Get("X-Auth-Token"), r.bearerToken())
	if cookie, err := r.Cookie(sessionCookie); token == "" && err == nil {
		// A browser sends it also with a form from another site.
		if err := http.NewCrossOriginProtection().Check(r.Request); err != nil {
			return refusal{err, http.StatusForbidden}
		}
		token = cookie.Value
	}
	if token == "" {
		return access.Unknown("there is no X-Auth-Token; get one from /login")
	}
	return r.identify(token, "")
}

// inSession makes a route of salt-api that takes a token, and nothing in its query.
func inSession(handle func(*request) (any, error)) route {
	return route{handle: func(r *request) (any, error) {
		if err := r.identifySession(""); err != nil {
			return nil, err
		}
		switch {
		case r.URL.RawQuery == "":
		case r.Method == http.MethodPost:
			return nil, errQuery
		default:
			return nil, errors.New("this route takes no parameters")
		}
		answer, err := handle(r)
		if err != nil {
			return nil, err
		}
		return r.saltAnswer(answer)
	}}
}

// withQuery makes a route that has the parameters A in its query, and finds its own token.
func withQuery[A any](handle func(*request, A) (any, error)) route {
	return route{params: args.Params[A](), handle: func(r *request) (any, error) {
		given, err := r.parameters()
		if err != nil {
			return nil, err
		}
		bound, err := bind[A](nil, given)
		if err != nil {
			return nil, err
		}
		return handle(r, bound)
	}}
}

func saltLogout(r *request) (any, error) {
	logout := &proto.Logout{Name: r.bearer.Name(), ExpiresMs: r.bearer.Expires.UnixMilli()}
	if _, err := calls.HTTPLogout.Ask(r.Context(), r.call, logout); err != nil {
		return nil, err
	}
	cookie := newSessionCookie("")
	cookie.MaxAge = -1
	http.SetCookie(r.w, cookie)
	return value.NewDict("return", "The token has logged out"), nil
}

func newSessionCookie(token string) *http.Cookie {
	return &http.Cookie{Name: sessionCookie, Value: token, Path: "/", Secure: true, HttpOnly: true, SameSite: http.SameSiteStrictMode}
}
