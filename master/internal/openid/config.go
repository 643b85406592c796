// Package openid asks an OpenID Connect provider who someone is.
package openid

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"reflect"
	"strings"
	"time"
)

const (
	patience       = 10 * time.Second
	largestAnswer  = 1 << 20
	longestSession = 30 * 24 * time.Hour
	// Anyone can begin a sign-in, and many on one connection. They must not use up the files that minions need.
	mostConnections = 16
)

// Config is the master's settings that start with oidc-. With no Issuer there is no provider.
type Config struct {
	Issuer, ClientID string
	// ClientSecretFile is unset for a public client, and CAFile for a provider that the system trusts.
	ClientSecretFile, CAFile string
	// Scopes are asked for beside openid. The default is email, profile, and groups if the provider has that scope.
	Scopes []string
	// NameClaim and GroupsClaim are email and groups by default.
	NameClaim, GroupsClaim string
	// SessionTTL is 12 hours by default.
	SessionTTL time.Duration
}

// Provider keeps nothing of what the provider says, so it needs the provider only while someone signs in.
type Provider struct {
	Config
	// Host is the issuer's.
	Host string

	client *http.Client
}

// Open checks the settings, and returns nil if there are none. It does not ask the provider.
func Open(config Config) (*Provider, error) {
	if reflect.ValueOf(config).IsZero() {
		return nil, nil
	}
	config.NameClaim, config.GroupsClaim = cmp.Or(config.NameClaim, "email"), cmp.Or(config.GroupsClaim, "groups")
	config.SessionTTL = cmp.Or(config.SessionTTL, 12*time.Hour)
	issuer, err := url.Parse(config.Issuer)
	switch {
	case config.Issuer == "" || config.ClientID == "":
		return nil, errors.New("sign-in by OpenID Connect needs both oidc-issuer and oidc-client-id")
	case err != nil || !isPrivate(issuer) || issuer.User != nil || strings.ContainsAny(config.Issuer, "?#") || strings.Contains(issuer.Path, "/.well-known"):
		return nil, errors.New("oidc-issuer is the provider's own URL, such as https://id.example.org/realms/ops; only one on loopback may be http")
	case config.SessionTTL < time.Second || config.SessionTTL > longestSession:
		return nil, errors.New("oidc-session-ttl is from 1s to 720h")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxConnsPerHost = mostConnections
	if config.CAFile != "" {
		bundle, err := os.ReadFile(config.CAFile)
		if err != nil {
			return nil, fmt.Errorf("oidc-ca: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(trim(bundle))) {
			return nil, fmt.Errorf("oidc-ca: %s holds no certificate in PEM", config.CAFile)
		}
	}
	p := &Provider{Config: config, Host: issuer.Hostname(), client: &http.Client{Transport: guarded{transport}, Timeout: patience}}
	_, err = p.secret()
	return p, err
}

func trim(file []byte) string { return strings.TrimSpace(strings.TrimPrefix(string(file), "\ufeff")) }

// secret is read for each sign-in, so that a new one takes no restart.
func (p *Provider) secret() (string, error) {
	if p.ClientSecretFile == "" {
		return "", nil
	}
	data, err := os.ReadFile(p.ClientSecretFile)
	if err != nil {
		// Not the whole error, in case the secret itself was given for the file's name.
		return "", fmt.Errorf("the file of oidc-client-secret-file cannot be read: %w", errors.Unwrap(err))
	} else if trim(data) == "" {
		return "", fmt.Errorf("oidc-client-secret-file: %s is empty", p.ClientSecretFile)
	}
	return trim(data), nil
}

// isPrivate reports whether nobody on the network can read or alter what goes to an address.
func isPrivate(address *url.URL) bool {
	ip, _ := netip.ParseAddr(address.Hostname()) // a name is not loopback
	isLocal := ip.IsLoopback() || address.Hostname() == "localhost"
	return address.Scheme == "https" && address.Hostname() != "" || address.Scheme == "http" && isLocal
}

// guarded holds the addresses that the provider names to the issuer's rule, and its answers to a size.
type guarded struct{ http.RoundTripper }

func (g guarded) RoundTrip(request *http.Request) (*http.Response, error) {
	if !isPrivate(request.URL) {
		return nil, errors.New("the provider names an address that is not https")
	}
	response, err := g.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, largestAnswer)
	}
	return response, err
}
