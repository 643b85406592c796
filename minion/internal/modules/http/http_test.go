package http_test

import (
	"encoding/pem"
	"fmt"
	nethttp "net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/modules/http"
	"orch/minion/internal/state/statetest"
)

func TestWaitingEndsWhenTheServerIsReady(t *testing.T) {
	var queries atomic.Int32
	server := httptest.NewServer(nethttp.HandlerFunc(func(w nethttp.ResponseWriter, _ *nethttp.Request) {
		if queries.Add(1) < 3 {
			w.WriteHeader(nethttp.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	b := statetest.New(t, http.States())
	arguments := []any{"name", server.URL, "status", 200, "request_interval", 0.01}
	_, err := b.Look("http.wait_for_successful_query", arguments...)
	require.NoError(t, err)
	require.Zero(t, queries.Load(), "looking sends nothing")

	_, err = b.Try("http.query", arguments...)
	require.ErrorContains(t, err, "the status is 503, not 200")
	changes, err := b.Try("http.wait_for_successful_query", arguments...)
	require.NoError(t, err)
	assert.Zero(t, changes.Len())
	assert.EqualValues(t, 3, queries.Load())

	_, err = b.Try("http.wait_for_successful_query", append(arguments, "match", "never", "wait_for", 0.05)...)
	assert.ErrorContains(t, err, "gave up after 50ms")
}

func TestAQueryCarriesItsArguments(t *testing.T) {
	server := httptest.NewTLSServer(nethttp.HandlerFunc(func(w nethttp.ResponseWriter, r *nethttp.Request) {
		user, password, _ := r.BasicAuth()
		fmt.Fprintf(w, `{"saw": "%s %s %s %s:%s %s"}`, r.Method, r.URL.RawQuery, r.Header.Get("X-A"), user, password, r.PostFormValue("f"))
	}))
	defer server.Close()
	b := statetest.New(t, http.States())
	b.Env.Functions = function.NewTable(http.Functions())
	_, err := b.Try("http.query", "name", server.URL, "status", 200)
	require.ErrorContains(t, err, "certificate")

	bundle := b.Write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	_, err = b.Try("http.query", "name", server.URL, "ca_bundle", bundle, "match", `"G.T`, "match_type", "pcre", "status", value.NewList(204, 200))
	require.NoError(t, err)
	got, err := b.Env.Call(t.Context(), "http.query", []any{server.URL, "post"}, value.NewDict("ca_bundle", bundle, "decode", true,
		"params", value.NewDict("q", "a b"), "header_dict", value.NewDict("X-A", 1), "username", "u", "password", "p", "data", value.NewDict("f", "v")))
	require.NoError(t, err)
	saw, _ := value.Lookup(got, "dict:saw", ":")
	assert.Equal(t, "POST q=a+b 1 u:p v", saw)
}
