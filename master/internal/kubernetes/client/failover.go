package client

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"orch/master/internal/step"
)

const (
	firstDelay, longestDelay = 50 * time.Millisecond, time.Second
	// How long a request with no deadline is tried.
	defaultPatience = time.Minute
	// An API server answers with an error while etcd elects a leader. One that lasts is the caller's to see.
	faultPatience = 15 * time.Second
)

var errNoServer = errors.New("no API server is known; a control-plane node tells of its own in the grain kubernetes_api")

// failover sends each request to the API server that answered last, or else to the others.
type failover struct {
	minions     Minions
	credentials *credentials

	mu   sync.Mutex
	turn int
}

// RoundTrip implements http.RoundTripper.
func (f *failover) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, began := request.Context(), time.Now()
	_, bounded := ctx.Deadline()
	var faultsSince time.Time
	var latest error
	for delay := firstDelay; ; delay = min(2*delay, longestDelay) {
		transport, err := f.credentials.current(ctx)
		if err != nil && !errors.Is(err, step.ErrSilent) {
			return nil, err
		}
		if err == nil {
			var response *http.Response
			if response, err = f.send(transport, request); err == nil {
				if faultsSince.IsZero() {
					faultsSince = time.Now()
				}
				if !isFault(response) || time.Since(faultsSince) > faultPatience {
					return response, nil
				}
				response.Body.Close()
				err = fmt.Errorf("%s answered %s", response.Request.URL.Host, response.Status)
			}
		}
		if latest == nil || ctx.Err() == nil {
			latest = err
		}
		select {
		case <-ctx.Done():
		case <-time.After(delay):
		}
		if ctx.Err() != nil || !bounded && time.Since(began) > defaultPatience {
			// It is not wrapped, or client-go would try it all again.
			return nil, errors.New("the Kubernetes API does not answer: " + latest.Error())
		}
	}
}

func isFault(response *http.Response) bool {
	return response.StatusCode >= http.StatusInternalServerError || response.StatusCode == http.StatusUnauthorized
}

// send tries one server, and has the next request go to another if that does not answer well.
func (f *failover) send(transport *http.Transport, request *http.Request) (response *http.Response, err error) {
	servers := f.servers()
	if len(servers) == 0 {
		return nil, errNoServer
	}
	f.mu.Lock()
	turn := f.turn
	f.mu.Unlock()
	request = request.Clone(request.Context())
	request.URL.Host, request.Host = servers[turn%len(servers)], ""
	if request.GetBody != nil {
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	response, err = transport.RoundTrip(request)
	if _, unverified := errors.AsType[*tls.CertificateVerificationError](err); unverified || err == nil && response.StatusCode == http.StatusUnauthorized {
		f.credentials.doubt()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.turn == turn && (err != nil || isFault(response)) {
		f.turn++
	}
	return response, err
}

// servers returns the API servers' addresses, with those of silent minions last.
func (f *failover) servers() []string {
	var heard, silent []string
	for _, node := range f.minions.Nodes() {
		if address := apiAddress(node); address != "" && node.Connected {
			heard = append(heard, address)
		} else if address != "" {
			silent = append(silent, address)
		}
	}
	return slices.Concat(heard, silent)
}
