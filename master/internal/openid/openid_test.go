package openid

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const issuer = "https://id.example.org/ops"

func TestANameAlwaysHasAnAtSignAndIsPlain(t *testing.T) {
	for _, c := range []struct{ claim, said, name, refusal string }{
		{"email", `{"email": "Ann@Example.org", "groups": "ops"}`, "ann@example.org", ""},
		{"email", `{"email": "zoë@example.org", "email_verified": true, "groups": ["ops", "ops"]}`, "zoë@example.org", ""},
		{"email", `{"email": "admin", "groups": ["ops"]}`, "admin@id.example.org", ""},
		{"user", `{"user": "admin", "email_verified": false, "groups": ["ops"]}`, "admin@id.example.org", ""},
		{"email", `{"email": "ann@example.org", "email_verified": false}`, "", "has not verified"},
		{"email", `{"email": "ann@example.org", "email_verified": "false"}`, "", "has not verified"},
		{"email", `{"email": 7}`, "", "gave no claim email"},
		{"user", `{"user": "@ops"}`, "", "cannot be an operator's name"},
		{"user", `{"user": "node w1"}`, "", "cannot be an operator's name"},
		{"user", `{"user": "ann\u202e@example.org"}`, "", "cannot be an operator's name"},
		{"user", `{"user": "$(reboot)"}`, "", "cannot be an operator's name"},
		{"user", `{"user": "ann", "groups": {"ops": true}}`, "", "not a list of names"},
		{"user", `{"user": "ann", "sub": ""}`, "", "no subject"},
	} {
		provider, err := Open(Config{Issuer: issuer, ClientID: "orch", NameClaim: c.claim})
		require.NoError(t, err)
		said := claims{"sub": "7"}
		require.NoError(t, json.Unmarshal([]byte(c.said), &said))
		person, err := provider.personOf(said)
		if c.refusal != "" {
			assert.ErrorContains(t, err, c.refusal, c.said)
		} else if assert.NoError(t, err, c.said) {
			assert.Equal(t, []any{c.name, issuer + " 7", []string{"ops"}}, []any{person.Name, person.Subject, person.Groups})
		}
	}
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	file := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(file, []byte("\ufeffhunter2\r\n"), 0o600))
	for _, c := range []struct {
		Config
		refusal string
	}{
		{Config{GroupsClaim: "roles"}, "needs both oidc-issuer and oidc-client-id"},
		{Config{Issuer: "http://id.example.org", ClientID: "orch"}, "only one on loopback may be http"},
		{Config{Issuer: issuer + "/.well-known/openid-configuration", ClientID: "orch"}, "the provider's own URL"},
		{Config{Issuer: issuer, ClientID: "orch", SessionTTL: -time.Hour}, "oidc-session-ttl"},
		{Config{Issuer: issuer, ClientID: "orch", CAFile: file}, "holds no certificate"},
		{Config{Issuer: issuer, ClientID: "orch", ClientSecretFile: "hunter2"}, "oidc-client-secret-file cannot be read"},
	} {
		_, err := Open(c.Config)
		require.ErrorContains(t, err, c.refusal)
		assert.NotContains(t, err.Error(), "hunter2")
	}
	provider, err := Open(Config{Issuer: issuer, ClientID: "orch", ClientSecretFile: file})
	require.NoError(t, err)
	secret, err := provider.secret()
	require.NoError(t, err)
	assert.Equal(t, "hunter2", secret)
}

func TestAProviderWithAPrivateCAIsTrustedOnlyByTheSetting(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"issuer": "https://%s", "authorization_endpoint": "https://%[1]s/auth", "scopes_supported": ["openid", "email"]}`, r.Host)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	file := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	link := func(ca string) (string, error) {
		provider, err := Open(Config{Issuer: server.URL, ClientID: "orch", CAFile: ca})
		require.NoError(t, err)
		return provider.Link(t.Context(), "/callback", NewAttempt())
	}
	_, err := link("")
	assert.ErrorContains(t, err, "unknown authority")
	address, err := link(file)
	require.NoError(t, err)
	assert.Contains(t, address, "&scope=openid+email+profile&")
}
