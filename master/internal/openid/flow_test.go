package openid

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var encode = base64.RawURLEncoding.EncodeToString

// misbehaving is a provider that says what no real one can be made to. changes are laid over a good ID token.
func misbehaving(t *testing.T, changes, userInfo string) *Provider {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	answers := map[string]string{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, answers[r.URL.Path])
	}))
	address := "http://" + server.Listener.Addr().String()
	said, changed := claims{"iss": address, "sub": "7", "aud": "orch", "nonce": "N", "exp": time.Now().Add(time.Hour).Unix()}, claims{}
	require.NoError(t, json.Unmarshal([]byte(changes), &changed))
	maps.Copy(said, changed)
	payload, err := json.Marshal(said)
	require.NoError(t, err)
	token := encode([]byte(`{"alg": "EdDSA"}`)) + "." + encode(payload)
	answers["/token"] = fmt.Sprintf(`{"access_token": "A", "id_token": "%s.%s"}`, token, encode(ed25519.Sign(private, []byte(token))))
	answers["/keys"] = fmt.Sprintf(`{"keys": [{"kty": "OKP", "crv": "Ed25519", "alg": "EdDSA", "x": %q}]}`, encode(public))
	answers["/info"] = userInfo
	answers["/.well-known/openid-configuration"] = fmt.Sprintf(`{"issuer": "%s", "token_endpoint": "%[1]s/token", "jwks_uri": "%[1]s/keys",
		"userinfo_endpoint": "%[1]s/info", "id_token_signing_alg_values_supported": ["EdDSA"]}`, address)
	server.Start()
	t.Cleanup(server.Close)
	provider, err := Open(Config{Issuer: address, ClientID: "orch"})
	require.NoError(t, err)
	return provider
}

func TestWhatTheProviderSaysMustBeOfThisSignIn(t *testing.T) {
	const ann = `{"sub": "7", "email": "ann@example.org", "groups": ["dev"]}`
	for _, c := range []struct{ changes, userInfo, refusal string }{
		{`{}`, ann, ""},
		{`{"aud": ["orch", "wiki"], "azp": "orch"}`, ann, ""},
		{`{"groups": ["dev"]}`, `{"sub": "7", "email": "ann@example.org", "groups": ["ops"]}`, ""},
		{`{"aud": ["orch", "wiki"], "azp": "wiki"}`, ann, "is for another sign-in"},
		{`{"nonce": null}`, ann, "is for another sign-in"},
		{`{"aud": "wiki"}`, ann, "expected audience"},
		{`{"iss": "https://id.example.org"}`, ann, "different provider"},
		{`{"exp": 1000}`, ann, "expired"},
		{`{"sub": "8"}`, ann, "is about someone else"},
	} {
		person, err := misbehaving(t, c.changes, c.userInfo).Person(t.Context(), "/callback", Attempt{Nonce: "N"}, "code")
		if c.refusal != "" {
			assert.ErrorContains(t, err, c.refusal, c.changes)
		} else if assert.NoError(t, err, c.changes) {
			assert.Equal(t, []any{"ann@example.org", []string{"dev"}}, []any{person.Name, person.Groups})
		}
	}
}

func TestManySignInsAtOnceShareFewConnections(t *testing.T) {
	var open atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.LessOrEqual(t, int(open.Add(1)), mostConnections)
		time.Sleep(50 * time.Millisecond)
		open.Add(-1)
		fmt.Fprintf(w, `{"issuer": "http://%s"}`, r.Host)
	}))
	defer server.Close()
	provider, err := Open(Config{Issuer: server.URL, ClientID: "orch"})
	require.NoError(t, err)
	var signingIn sync.WaitGroup
	for range 3 * mostConnections {
		signingIn.Go(func() {
			_, err := provider.Link(t.Context(), "/callback", NewAttempt())
			assert.NoError(t, err)
		})
	}
	signingIn.Wait()
}
