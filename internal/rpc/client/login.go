package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nkeys"

	"orch/internal/rpc/wire"
)

// Login is in the context of a person who has signed in. The context's key works only while the session does.
type Login struct {
	URL string `yaml:"url"`
	// Cert is what to trust at URL, in PEM, if not the system's CAs.
	Cert string `yaml:"cert,omitempty"`
	// Masters are those that the person gave, in place of those that the master names.
	Masters  []string  `yaml:"masters,omitempty"`
	Operator string    `yaml:"operator"`
	Session  string    `yaml:"session"`
	Expires  time.Time `yaml:"expires"`
}

// ErrWrongCode means that the login can be finished with another.
var ErrWrongCode = errors.New("that is not the code for this login, or it is over five minutes old")

// SignIn is a login that waits for its code.
type SignIn struct {
	// Link is for the person to open, in a browser on any machine.
	Link string

	login        Login
	host         string
	seed, public string
	http         *http.Client
}

// BeginSignIn makes a new key, and asks the master at the login's URL where people sign in.
func BeginSignIn(ctx context.Context, login Login) (*SignIn, error) {
	if !strings.Contains(login.URL, "://") {
		login.URL = "https://" + login.URL
	}
	address, err := url.Parse(login.URL)
	if err != nil || address.Scheme != "https" || address.Hostname() == "" {
		return nil, fmt.Errorf("%q is not the address of the master's page, such as https://orch.example.org:8000", login.URL)
	}
	login.URL = "https://" + address.Host + strings.TrimSuffix(strings.TrimSuffix(address.Path, "/"), "/ui")
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if login.Cert != "" {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(login.Cert)) {
			return nil, errors.New("--cacert holds no certificate in PEM")
		}
	}
	s := &SignIn{login: login, host: address.Hostname(), http: &http.Client{Transport: transport, Timeout: Takeover}}
	// The answer names the CA to trust, so it must come from this address.
	s.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	if s.seed, s.public, err = NewKey(); err != nil {
		return nil, err
	}
	var offered struct{ OIDC string }
	if err := s.ask(ctx, http.MethodGet, "/api/v1/signin", nil, &offered); err != nil {
		return nil, err
	} else if offered.OIDC == "" {
		return nil, errors.New("that master has no OpenID Connect provider; an administrator can give it oidc-issuer, or give you a context from `orchctl operators add`")
	}
	s.Link = offered.OIDC + "?orchctl=" + s.public
	return s, nil
}

// NewKey makes the key of a context.
func NewKey() (seed, public string, _ error) {
	key, err := nkeys.CreateUser()
	if err != nil {
		return "", "", err
	}
	private, err := key.Seed()
	if err != nil {
		return "", "", err
	}
	public, err = key.PublicKey()
	return string(private), public, err
}

// Finish starts the session, with the code that the browser has shown.
func (s *SignIn) Finish(ctx context.Context, code string) (Context, error) {
	body, err := json.Marshal(map[string]string{"key": s.public, "code": code})
	if err != nil {
		return Context{}, err
	}
	var answer struct {
		Session struct {
			ID, Operator string
			Expires      time.Time
		}
		Masters []string
		CA      string
	}
	if err := s.ask(ctx, http.MethodPost, "/oidc/orchctl", body, &answer); err != nil {
		return Context{}, err
	}
	login := s.login
	login.Operator, login.Session, login.Expires = answer.Session.Operator, answer.Session.ID, answer.Session.Expires
	signedIn := Context{Masters: login.Masters, CA: answer.CA, Key: s.seed, Login: &login}
	if len(login.Masters) > 0 {
		return signedIn, nil
	}
	for _, address := range answer.Masters {
		host, port, err := net.SplitHostPort(address)
		if err != nil {
			return Context{}, err
		}
		signedIn.Masters = append(signedIn.Masters, net.JoinHostPort(cmp.Or(host, s.host), port))
	}
	return signedIn, nil
}

func (s *SignIn) ask(ctx context.Context, method, path string, body []byte, answer any) error {
	request, err := http.NewRequestWithContext(ctx, method, s.login.URL+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := s.http.Do(request)
	untrusted, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case isUntrusted && untrusted.UnverifiedCertificates[0].VerifyHostname(wire.ServerName) == nil && s.host != wire.ServerName:
		return fmt.Errorf("%s is the master's port for minions; give the address of its page, which has the port of http-listen", s.login.URL)
	case isUntrusted:
		return fmt.Errorf("%s is not trusted (%w); give its CA with --cacert, or a copy of http/cert.pem from the master's data folder", s.login.URL, untrusted.Err)
	case err != nil:
		return cmp.Or[error](ctx.Err(), &Unreachable{Masters: []string{s.login.URL}, Cause: errors.Unwrap(err)})
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(response.Body, 1<<20))
	var refusal struct{ Error string }
	switch {
	case response.StatusCode == http.StatusOK && decoder.Decode(answer) == nil:
		return nil
	case decoder.Decode(&refusal) != nil || refusal.Error == "":
		return fmt.Errorf("what answers at %s is not orch (%s); give the address of the master's page", s.login.URL, response.Status)
	case response.StatusCode == http.StatusUnauthorized:
		return ErrWrongCode
	}
	return errors.New(refusal.Error)
}
