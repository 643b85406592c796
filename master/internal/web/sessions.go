package web

import (
	"net/http"
	"time"

	"orch/internal/rpc/calls"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/master/internal/access"
	"orch/proto"
)

// pageCookie holds the page's session. Its prefix has a browser take it only from this host, and only over TLS.
const pageCookie = "__Host-orch-session"

// setCookie deletes the cookie if lifetime is 0.
func (r *request) setCookie(name, content string, lifetime time.Duration, sent http.SameSite) {
	cookie := &http.Cookie{Name: name, Value: content, Path: "/", Secure: true, HttpOnly: true, SameSite: sent, MaxAge: -1}
	if lifetime > 0 {
		cookie.MaxAge = int(lifetime/time.Second) + 1
	}
	http.SetCookie(r.w, cookie)
}

func (r *request) setPageCookie(bearer access.Bearer) {
	r.setCookie(pageCookie, r.server.Tokens.Issue(bearer), time.Until(bearer.Expires), http.SameSiteStrictMode)
}

// checkOrigin refuses a change that another site has a browser ask for. SameSite alone lets through other ports and sibling hosts.
func (r *request) checkOrigin() error {
	if err := http.NewCrossOriginProtection().Check(r.Request); err != nil {
		return refusal{err, http.StatusForbidden}
	}
	return nil
}

// identifyBy is identify for a token, or if there is none for that in a cookie.
func (r *request) identifyBy(token, cookieName string) error {
	if cookie, err := r.Cookie(cookieName); token == "" && err == nil {
		if err := r.checkOrigin(); err != nil {
			return err
		}
		token = cookie.Value
	}
	return r.identify(token, "")
}

// exchangeToken returns a session that ends with the request's token. A session gets itself, so that it cannot outlive its logout.
func (r *request) exchangeToken(kind proto.Session_Kind) (access.Bearer, error) {
	_, own, err := r.term.Holder(r.bearer.ID())
	if err != nil || own.Kind != proto.Session_TOKEN {
		return r.bearer, err
	}
	session := &proto.Session{Kind: kind, Parent: own.Id, Address: r.address(), ExpiresMs: time.Now().Add(sessionLifetime).UnixMilli()}
	err = r.term.StartSession(session)
	return access.BearerOf(session), err
}

func (r *request) logOut() error {
	_, err := calls.SessionsWithdraw.Ask(r.Context(), r.call, &proto.Name{Name: r.bearer.ID()})
	return err
}

func showSignIn(r *request, _ none) (any, error) {
	if r.server.Provider == nil {
		return value.NewDict(), nil
	}
	return value.NewDict("oidc", r.server.URL+loginPath, "provider", r.server.Provider.Host), nil
}

type signInParams struct {
	Token string `arg:"token,required"`
}

func signInWithToken(r *request, given signInParams) (any, error) {
	if err := r.checkOrigin(); err != nil {
		return nil, err
	} else if err := r.identify(given.Token, ""); err != nil {
		return nil, err
	}
	session, err := r.exchangeToken(proto.Session_PAGE)
	if err != nil {
		return nil, err
	}
	r.setPageCookie(session)
	return value.NewDict(), nil
}

func signOut(r *request, _ none) (any, error) {
	if err := r.checkOrigin(); err != nil {
		return nil, err
	}
	err := r.identifyBy(r.bearerToken(), pageCookie)
	if err == nil {
		err = r.logOut()
	}
	if err != nil && !is[access.Unknown](err) {
		return nil, err
	}
	r.setCookie(pageCookie, "", 0, http.SameSiteStrictMode)
	return value.NewDict(), nil
}

type sessionsParams struct {
	Operator string `arg:"operator"`
}

func listSessions(r *request, given sessionsParams) (any, error) {
	list, err := calls.SessionsList.Ask(r.Context(), r.call, &proto.Name{Name: given.Operator})
	return listOf(list.Sessions, document.Session), err
}

func withdrawSession(r *request, _ none) (any, error) {
	ended, err := calls.SessionsWithdraw.Ask(r.Context(), r.call, &proto.Name{Name: r.PathValue("id")})
	return listOf(ended.Sessions, document.Session), err
}
