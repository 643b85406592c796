package web

import (
	"bytes"
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nkeys"

	"orch/master/internal/access"
	"orch/master/internal/openid"
	"orch/proto"
)

const (
	loginPath    = "/oidc/login"
	callbackPath = "/oidc/callback"
	// The browser keeps each attempt in a cookie of its own, so strangers take no memory here and two tabs do not clash.
	attemptCookie   = "__Host-orch-attempt-"
	attemptLifetime = 10 * time.Minute
	longestReturn   = 1000
)

//go:embed notice.html
var noticeSource string

// notice is what a browser is shown where the page is not: a problem, or the code for orchctl.
type notice struct{ Problem, Person, Code string }

func (r *request) showNotice(shown notice) error {
	page, err := template.New("").Parse(noticeSource)
	if err != nil {
		return err
	}
	var html bytes.Buffer
	if err := page.Execute(&html, shown); err != nil {
		return err
	}
	r.write("text/html; charset=utf-8", html.Bytes())
	return nil
}

// visited makes a route that a browser is sent to, so its refusal is for a person to read.
func visited(handle func(*request) error) route {
	return route{handle: func(r *request) (any, error) {
		err := r.checkProvider()
		if err == nil {
			err = handle(r)
		}
		if err != nil {
			r.status = statusOf(err)
			return nil, r.showNotice(notice{Problem: err.Error()})
		}
		return nil, nil
	}}
}

func (r *request) checkProvider() error {
	if r.server.Provider == nil {
		return refuse(http.StatusNotFound, "this master has no OpenID Connect provider; give it oidc-issuer and oidc-client-id")
	} else if r.term == nil {
		return r.errInactive()
	}
	return nil
}

func (r *request) redirect(to string) {
	r.status = http.StatusSeeOther
	r.w.Header().Set("Location", to)
	r.w.WriteHeader(r.status)
}

// beginSignIn sends the browser to the provider. Its query may hold the place on the page to return to, or the key of an orchctl.
func beginSignIn(r *request) error {
	query, attempt := r.URL.Query(), openid.NewAttempt()
	kept := url.Values{"nonce": {attempt.Nonce}, "verifier": {attempt.Verifier}}
	if place := query.Get("return"); strings.HasPrefix(place, "#/") && len(place) <= longestReturn {
		kept.Set("return", place)
	}
	if query.Has("orchctl") {
		if !nkeys.IsValidPublicUserKey(query.Get("orchctl")) {
			return errors.New("this link is not whole; copy all that `orchctl login` printed")
		}
		kept.Set("orchctl", query.Get("orchctl"))
	}
	link, err := r.server.Provider.Link(r.Context(), r.server.URL+callbackPath, attempt)
	if err != nil {
		return refusal{err, http.StatusBadGateway}
	}
	// Not Strict, or the browser would not send it when it comes back from the provider.
	r.setCookie(attemptCookie+attempt.State, kept.Encode(), attemptLifetime, http.SameSiteLaxMode)
	r.redirect(link)
	return nil
}

// takeAttempt returns what beginSignIn had this browser keep for the state that the provider has sent back.
func (r *request) takeAttempt(state string) (openid.Attempt, url.Values, error) {
	cookie, err := r.Cookie(attemptCookie + state)
	if err != nil {
		return openid.Attempt{}, nil, fmt.Errorf("this sign-in is over, took more than %.0f minutes, or did not begin in this browser at %s; begin again",
			attemptLifetime.Minutes(), r.server.URL)
	}
	r.setCookie(cookie.Name, "", 0, http.SameSiteLaxMode)
	kept, err := url.ParseQuery(cookie.Value)
	if err != nil || kept.Get("nonce") == "" || kept.Get("verifier") == "" {
		return openid.Attempt{}, nil, errors.New("the cookie of this sign-in is damaged; begin again")
	}
	return openid.Attempt{State: state, Nonce: kept.Get("nonce"), Verifier: kept.Get("verifier")}, kept, nil
}

func finishSignIn(r *request) error {
	answer := r.URL.Query()
	attempt, kept, err := r.takeAttempt(answer.Get("state"))
	if err != nil {
		return err
	} else if answer.Has("error") {
		return refuse(http.StatusForbidden, "the provider refused: %.300s", cmp.Or(answer.Get("error_description"), answer.Get("error")))
	}
	claimed, err := r.server.Provider.Person(r.Context(), r.server.URL+callbackPath, attempt, answer.Get("code"))
	if err != nil {
		r.term.AuditSignIn(r.address(), err)
		return refusal{err, http.StatusForbidden}
	}
	person, err := r.term.SignIn(claimed, r.address())
	if err != nil {
		return err
	}
	session := &proto.Session{
		Kind: proto.Session_PAGE, OperatorKey: person.PublicKey, Address: r.address(), ExpiresMs: time.Now().Add(r.server.Provider.SessionTTL).UnixMilli(),
	}
	if kept.Has("orchctl") {
		session.Kind, session.Key = proto.Session_ORCHCTL, kept.Get("orchctl")
		return r.showNotice(notice{Person: person.Name, Code: r.server.logins.offer(session)})
	}
	if err := r.term.StartSession(session); err != nil {
		return err
	}
	r.setPageCookie(access.BearerOf(session))
	r.redirect(r.server.URL + "/ui/#/" + strings.TrimPrefix(kept.Get("return"), "#/"))
	return nil
}
