// Package web is the master over HTTP: a JSON API, salt-api, metrics and a page. It asks api.API as the bus does.
package web

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzhttp"
	"github.com/rs/zerolog"

	"orch/master/internal/access"
	"orch/master/internal/api"
	"orch/master/internal/openid"
	"orch/master/internal/store"
)

const (
	largestHeader = 64 << 10
	// How long a client may take to send a request, to take an answer, and between requests.
	clientPatience = 2 * time.Minute
	// How long a master that stops waits for its last answers to go out.
	lastAnswers = 2 * time.Second
)

// Config is what a Server needs.
type Config struct {
	// Listen is HOST:PORT, and Host the name by which others reach this machine if that is every address.
	Listen, Host string
	// Cert and Key are PEM files. Without them, the server keeps a self-signed pair in Dir.
	Cert, Key, Dir string
	Tokens         access.Tokens
	// PublicURL, if set, is where browsers reach it.
	PublicURL string
	// Provider is nil unless people sign in by OpenID Connect.
	Provider *openid.Provider
	// Cluster is nil for a single master.
	Cluster Cluster
	Log     zerolog.Logger
}

// Cluster is a master's standing among several.
type Cluster interface {
	// Peers counts the other masters that this one is connected to.
	Peers() int
	// Damage returns what is wrong with its log, if anything, and how many damaged ones it has set aside.
	Damage() (current string, copies int)
}

// Server listens for as long as the process lives, and answers for the fleet while it has an API.
type Server struct {
	Config
	// URL is where it is reached.
	URL string

	http        *http.Server
	term        atomic.Pointer[term]
	metrics     *metrics
	certificate *certificate
	logins      logins
	open        sync.Map // an *atomic.Int32 by operator's key: its requests under way
}

// term is the time for which this master is the active one.
type term struct {
	*api.API
	ctx context.Context
	// addresses are where an orchctl that logs in reaches the masters.
	addresses []string
}

// Start listens.
func Start(config Config) (*Server, error) {
	listener, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return nil, fmt.Errorf("http-listen: %w", err)
	}
	bound := listener.Addr().(*net.TCPAddr)
	if !bound.IP.IsUnspecified() {
		config.Host, _, _ = net.SplitHostPort(config.Listen) // Listen has read it
	}
	own := "https://" + net.JoinHostPort(config.Host, fmt.Sprint(bound.Port))
	s := &Server{Config: config, URL: cmp.Or(config.PublicURL, own)}
	s.metrics = newMetrics(s)
	s.certificate, err = openCertificate(config)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	// Not event streams, which a proxy might then hold back.
	compress, err := gzhttp.NewWrapper(gzhttp.ExceptContentTypes([]string{eventStream}))
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	s.http = &http.Server{
		Handler: compress(s.handler()), TLSConfig: &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: s.certificate.current},
		MaxHeaderBytes: largestHeader, ReadHeaderTimeout: clientPatience / 4, IdleTimeout: clientPatience,
		// It reports failed handshakes, which anyone can cause.
		ErrorLog: slog.NewLogLogger(zerolog.NewSlogHandler(config.Log), slog.LevelDebug),
	}
	go func() {
		if err := s.http.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
			config.Log.Error().Err(err).Msg("HTTP is no longer served")
		}
	}()
	config.Log.Info().Str("url", own).Msg("serving HTTP")
	if s.Provider != nil {
		config.Log.Info().Str("issuer", s.Provider.Issuer).Str("redirect_uri", s.URL+callbackPath).Msg("people sign in by OpenID Connect")
	}
	return s, nil
}

// Activate has the server answer from a until ctx ends.
func (s *Server) Activate(ctx context.Context, a *api.API, addresses []string) {
	a.Store.View(func(*store.Tx) { a.Jobs.Observe(s.metrics.countResult) })
	current := &term{a, ctx, addresses}
	s.term.Store(current)
	context.AfterFunc(ctx, func() { s.term.CompareAndSwap(current, nil) })
}

// Close stops listening. A nil Server is one that is off.
func (s *Server) Close() {
	if s == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), lastAnswers)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close() // the listener is closed already
	}
}

// role is "active", "standby" or "starting".
func (s *Server) role() string {
	switch {
	case s.term.Load() != nil:
		return "active"
	case s.Cluster != nil:
		return "standby"
	}
	return "starting"
}
