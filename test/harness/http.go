package harness

import (
	"bufio"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Web is a client of one master's HTTP.
type Web struct {
	URL, Token string
	// Cert is the file of the one certificate that it trusts.
	Cert string

	t      testing.TB
	client *http.Client
}

// NewWeb returns a client with no token.
func NewWeb(t testing.TB, url, cert string) Web {
	t.Helper()
	trusted, err := os.ReadFile(cert)
	require.NoError(t, err)
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	require.True(t, trust.RootCAs.AppendCertsFromPEM(trusted))
	transport := &http.Transport{TLSClientConfig: trust, ForceAttemptHTTP2: true}
	t.Cleanup(transport.CloseIdleConnections)
	return Web{URL: url, Cert: cert, t: t, client: &http.Client{Transport: transport, Timeout: 3 * Patience}}
}

// URL returns where a master that was given --http-listen serves.
func (p *Process) URL() string {
	p.t.Helper()
	p.AwaitOutput("serving HTTP")
	return regexp.MustCompile(`url=(https://\S+)`).FindStringSubmatch(p.Stderr())[1]
}

// Web returns a client with a token of admin.
func (f *Fleet) Web() Web {
	f.t.Helper()
	return NewWeb(f.t, f.Master.URL(), f.Path("master/http/cert.pem")).As(f.HTTPToken("master/admin.yaml"))
}

// HTTPToken returns a token for the operator whose context is a file in the fleet's folder.
func (f *Fleet) HTTPToken(context string, flags ...string) string {
	f.t.Helper()
	return strings.TrimSpace(f.Ctl(append([]string{"--context", f.Path(context), "http", "token"}, flags...)...).Exits(0).Stdout)
}

// As returns the client with another token, or with none.
func (w Web) As(token string) Web {
	w.Token = token
	return w
}

// Answer is a whole response.
type Answer struct {
	Status int
	Header http.Header
	Body   string

	t testing.TB
}

func (w Web) open(method, path, body string, headers []string) *http.Response {
	w.t.Helper()
	request, err := http.NewRequest(method, w.URL+path, strings.NewReader(body))
	require.NoError(w.t, err)
	if request.Header.Set("Content-Type", "application/json"); w.Token != "" {
		request.Header.Set("Authorization", "Bearer "+w.Token)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := w.client.Do(request)
	require.NoError(w.t, err)
	return response
}

// Do makes a request. Each header is "Name: value".
func (w Web) Do(method, path, body string, headers ...string) Answer {
	w.t.Helper()
	response := w.open(method, path, body, headers)
	defer response.Body.Close()
	whole, err := io.ReadAll(response.Body)
	require.NoError(w.t, err)
	return Answer{t: w.t, Status: response.StatusCode, Header: response.Header, Body: string(whole)}
}

// Get is Do for a GET.
func (w Web) Get(path string, headers ...string) Answer {
	w.t.Helper()
	return w.Do(http.MethodGet, path, "", headers...)
}

// Post is Do for a POST.
func (w Web) Post(path, body string, headers ...string) Answer {
	w.t.Helper()
	return w.Do(http.MethodPost, path, body, headers...)
}

// Is fails the test unless the status is this one.
func (a Answer) Is(status int) Answer {
	a.t.Helper()
	require.Equal(a.t, status, a.Status, "%.2000s", a.Body)
	return a
}

// Decode reads the body into a pointer.
func (a Answer) Decode(into any) {
	a.t.Helper()
	require.NoError(a.t, json.Unmarshal([]byte(a.Body), into), "%.2000s", a.Body)
}

// Text returns the text under a key of the body.
func (a Answer) Text(key string) string {
	a.t.Helper()
	var object map[string]any
	a.Decode(&object)
	require.IsType(a.t, "", object[key], "%.2000s", a.Body)
	return object[key].(string)
}

// Stream is server-sent events.
type Stream struct {
	io.Closer
	lines *bufio.Scanner
	// LastID is as EventSource keeps it.
	LastID string
}

// Follow returns once the master has begun the stream.
func (w Web) Follow(path string, headers ...string) *Stream {
	w.t.Helper()
	response := w.open(http.MethodGet, path, "", headers)
	w.t.Cleanup(func() { _ = response.Body.Close() })
	require.Equal(w.t, "text/event-stream", response.Header.Get("Content-Type"), "status %d", response.StatusCode)
	return &Stream{Closer: response.Body, lines: bufio.NewScanner(response.Body)}
}

// Next returns an event's name and data. The data is empty at the stream's end.
func (s *Stream) Next() (name, data string) {
	for s.lines.Scan() {
		switch field, value, _ := strings.Cut(s.lines.Text(), ": "); field {
		case "id":
			s.LastID = value
		case "event":
			name = value
		case "data":
			return name, value
		}
	}
	return "", ""
}
