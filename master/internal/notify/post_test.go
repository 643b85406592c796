package notify

import (
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/proto"
)

func TestAFailureHasNeitherTheURLNorTheAnswer(t *testing.T) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/fine", http.StatusFound)
		case "/busy":
			w.Header().Set("Retry-After", "7")
			http.Error(w, r.URL.Path, http.StatusTooManyRequests)
		case "/rude":
			panic(http.ErrAbortHandler)
		}
	})
	plain, untrusted, closed := httptest.NewServer(handler), httptest.NewUnstartedServer(handler), httptest.NewServer(handler)
	defer plain.Close()
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	closed.Close()
	post := func(url string) (time.Duration, error) {
		return Webhook{format: formatSlack, url: url}.post(t.Context(), &proto.Notice{Text: "x"})
	}
	for url, want := range map[string]string{
		closed.URL:           "connection refused",
		plain.URL + "/moved": "it answered 302 Found",
		plain.URL + "/rude":  "the connection ended without an answer",
		untrusted.URL:        "its certificate has expired, is for another name, or is from a CA that the master's host does not trust",
		strings.Replace(plain.URL, "http", "https", 1): "it speaks http, and its url says https",
	} {
		_, err := post(url)
		assert.EqualError(t, err, want)
	}
	wait, err := post(plain.URL + "/busy")
	assert.EqualError(t, err, "it answered 429 Too Many Requests")
	assert.Equal(t, 7*time.Second, wait)
}

func TestSlackIsGivenOnlyText(t *testing.T) {
	body, err := Webhook{format: formatSlack}.body(&proto.Notice{Text: "<!channel> & <https://example.org|click>"})
	require.NoError(t, err)
	const escaped = `"&lt;!channel&gt; &amp; &lt;https://example.org|click&gt;"`
	assert.JSONEq(t, `{"text": `+escaped+`, "mrkdwn": false, "parse": "none", "unfurl_links": false, "unfurl_media": false,
		"blocks": [{"type": "section", "text": {"type": "plain_text", "emoji": false, "text": `+escaped+`}}]}`, string(body))

	body, err = Webhook{format: formatSlack}.body(&proto.Notice{Text: strings.Repeat("&", 5000)})
	require.NoError(t, err)
	var long struct{ Text string }
	require.NoError(t, json.Unmarshal(body, &long))
	assert.LessOrEqual(t, len(long.Text), 3000)
	assert.True(t, strings.HasSuffix(long.Text, "&amp;…"))
}
