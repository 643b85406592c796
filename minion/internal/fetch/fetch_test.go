package fetch_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/value"
	"orch/minion/internal/fetch"
	"orch/minion/internal/state/statetest"
)

func sum(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func serve(t *testing.T) (url string, downloads *atomic.Int32) {
	downloads = new(atomic.Int32)
	files := http.FileServerFS(fstest.MapFS{
		"tool":   {Data: []byte("tool")},
		"SUMS":   {Data: []byte(sum("other") + "  other\r\n" + strings.ToUpper(sum("tool")) + " *./tool\r\n")},
		"BSD":    {Data: []byte("SHA256 (other) = " + sum("other") + "\nSHA256 (tool) = " + sum("tool") + "\n")},
		"alone":  {Data: []byte("\ufeff" + sum("tool"))},
		"others": {Data: []byte(sum("a") + " a\n" + sum("tool") + " b\n")},
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/tool" && r.Method == http.MethodGet {
			downloads.Add(1)
		}
		files.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL, downloads
}

func TestEachFormOfHashVerifiesOneDownload(t *testing.T) {
	url, downloads := serve(t)
	env := statetest.New(t, nil).Env
	for _, request := range []fetch.Request{
		{Hash: sum("tool")}, {Hash: "sha256=" + sum("tool")}, {Hash: url + "/SUMS"}, {Hash: url + "/BSD"}, {Hash: url + "/alone"},
		{Hash: url + "/others", HashName: "b"}, {Hash: url + "/others", Destination: "/opt/b"},
		{Source: []any{"salt://none", url + "/none", value.NewDict(url+"/tool", sum("tool"))}},
	} {
		if request.Source == nil {
			request.Source = []any{url + "/tool"}
		}
		text, err := fetch.Text(t.Context(), env, request)
		require.NoError(t, err, request)
		assert.Equal(t, "tool", text)
	}
	assert.EqualValues(t, 1, downloads.Load())

	_, err := fetch.Text(t.Context(), env, fetch.Unverified(url+"/tool"))
	require.NoError(t, err)
	assert.EqualValues(t, 2, downloads.Load())
}

func TestADownloadWithNoHashFollowsItsServer(t *testing.T) {
	var content, tag atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", tag.Load().(string))
		http.ServeContent(w, r, "key", time.Time{}, strings.NewReader(content.Load().(string)))
	}))
	defer server.Close()
	env, request := statetest.New(t, nil).Env, fetch.Request{Source: []any{server.URL}, SkipVerify: true}
	fetched := func(served, etag string) string {
		content.Store(served)
		tag.Store(etag)
		text, err := fetch.Text(t.Context(), env, request)
		require.NoError(t, err)
		return strings.TrimSpace(text)
	}
	assert.Equal(t, "old", fetched("old", `"1"`))
	assert.Equal(t, "new", fetched("new", `"1"`))

	padding := strings.Repeat(" ", 1<<20)
	assert.Equal(t, "one", fetched("one"+padding, `"1"`))
	assert.Equal(t, "one", fetched("two"+padding, `"1"`), "a large file that the server calls unchanged is not read again")
	assert.Equal(t, "two", fetched("two"+padding, `"2"`))

	request.SkipVerify, request.UseETag = false, true
	assert.Equal(t, "old", fetched("old", `"3"`))
	assert.Equal(t, "old", fetched("new", `"3"`), "with use_etag, nor is a small one")
	assert.Equal(t, "new", fetched("new", `"4"`))
	request.Hash = sum("other")
	_, err := fetch.Text(t.Context(), env, request)
	assert.ErrorContains(t, err, "but source_hash says")
	request.Hash = ""

	server.Close()
	_, err = fetch.Text(t.Context(), env, request)
	assert.Error(t, err, "a copy that may be stale is no answer")
}

func TestRefusals(t *testing.T) {
	url, _ := serve(t)
	withPassword := strings.Replace(url, "//", "//me:hunter2@", 1)
	env := statetest.New(t, nil).Env
	for _, c := range []struct{ source, hash, message string }{
		{withPassword + "/tool", "", "give its source_hash"},
		{withPassword + "/tool", sum("other"), "but source_hash says"},
		{withPassword + "/none", sum("tool"), "404"},
		{url + "/tool", "md5=" + sum("tool"), "neither a hash"},
		{url + "/tool", url + "/others", "no hash for tool"},
		{"salt://../secret", "", "outside the state tree"},
		{"salt://none", "", "does not exist"},
		{"salt://a?saltenv=dev", "", "saltenv can only be base"},
		{"s3://bucket/key", "", "is not a salt://"},
	} {
		_, err := fetch.Text(t.Context(), env, fetch.Request{Source: []any{c.source}, Hash: c.hash})
		require.ErrorContains(t, err, c.message)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestAnUnknownCertificateIsRefusedUnlessAsked(t *testing.T) {
	server := httptest.NewTLSServer(http.FileServerFS(fstest.MapFS{"tool": {Data: []byte("tool")}}))
	defer server.Close()
	env, request := statetest.New(t, nil).Env, fetch.Unverified(server.URL+"/tool")
	_, err := fetch.Text(t.Context(), env, request)
	require.ErrorContains(t, err, "certificate")
	request.VerifyTLS = new(false)
	text, err := fetch.Text(t.Context(), env, request)
	require.NoError(t, err)
	assert.Equal(t, "tool", text)
}
