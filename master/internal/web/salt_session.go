package web

import (
	"cmp"
	"errors"
	"net/http"

	"orch/internal/salt/function/args"
	"orch/internal/salt/value"
	"orch/master/internal/access"
)

var errQuery = errors.New("a POST takes its parameters in the body, and none in the query")

// identifySession finds the token where salt-api has it, unless the route has found one.
func (r *request) identifySession(found string) error {
	token := cmp.Or(found, r.Header.Get("X-Auth-Token"), r.bearerToken())
	if _, missing := r.Cookie(sessionCookie); token == "" && missing != nil {
		return access.Unknown("there is no X-Auth-Token; get one from /login")
	}
	return r.identifyBy(token, sessionCookie)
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

// withParameters makes a route that has the parameters A, and finds its own token if it needs one.
func withParameters[A any](handle func(*request, A) (any, error)) route {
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
	if err := r.logOut(); err != nil {
		return nil, err
	}
	r.setCookie(sessionCookie, "", 0, http.SameSiteStrictMode)
	return value.NewDict("return", "The token has logged out"), nil
}
