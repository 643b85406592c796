package git_test

import (
	"crypto/rand"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/value"
)

// serve offers the repositories to a login, USER:PASSWORD, and meanwhile looks for token on every command line. It returns its host.
func (r repositories) serve(token, login string) string {
	program, err := exec.LookPath("git")
	require.NoError(r.t, err)
	backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + r.Path(""), "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, file := range commands {
			command, _ := os.ReadFile(file)
			assert.NotContains(r.t, string(command), token)
		}
		if user, given, _ := request.BasicAuth(); user+":"+given != login {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, request)
	}))
	r.t.Cleanup(server.Close)
	r.t.Setenv("GIT_SSL_NO_VERIFY", "1")
	r.t.Setenv("no_proxy", "127.0.0.1")
	return strings.TrimPrefix(server.URL, "https://")
}

func (r repositories) isPrivate(file string) bool {
	info, err := os.Stat(r.Path(file))
	require.NoError(r.t, err)
	return info.Mode().Perm() == 0o600
}

func TestAPasswordIsOnNoCommandLine(t *testing.T) {
	r, token := newRepositories(t), rand.Text()
	r.git(".", "init", "inner")
	r.commit("inner", "inside")
	r.git("origin", "-c", "protocol.file.allow=always", "submodule", "add", "../inner")
	r.commit("origin", "two")
	host := r.serve(token, "me:@'"+token)
	address := "https://me:%40'" + token + "@" + host + "/origin"

	latest := []any{"name", address, "target", r.Path("copy"), "submodules", true}
	assert.NotContains(t, value.Repr(r.Converge("git.latest", latest...)), token)
	assert.Equal(t, "inside", r.Read("copy/inner/f"))
	r.commit("origin", "three")
	r.Converge("git.latest", latest...)
	assert.Equal(t, address, r.git("copy", "config", "--get-all", "remote.origin.url"))
	assert.True(t, r.isPrivate("copy/.git/config"))

	r.Converge("git.cloned", "name", "https://"+host+"/origin", "target", r.Path("once"), "https_user", "me", "https_pass", "@'"+token)
	assert.Equal(t, "three", r.Read("once/f"))
	assert.True(t, r.isPrivate("once/.git/config"))
}

func TestATokenInThePlaceOfAUserIsOnNoCommandLine(t *testing.T) {
	r, token := newRepositories(t), rand.Text()
	r.Converge("git.latest", "name", "https://"+token+"@"+r.serve(token, token+":")+"/origin", "target", r.Path("copy"))
}

func TestASecretSettingIsOnNoCommandLine(t *testing.T) {
	r := newRepositories(t)
	t.Setenv("GIT_CONFIG_GLOBAL", r.Write("settings", "[user]\nname = mine"))
	t.Setenv("GIT_TRACE", r.Path("commands"))
	const key = "url.https://me:s3cret-one@example.test/.insteadOf"
	r.Converge("git.config_set", "name", key, "value", "https://example.test/", "global", true)
	for _, header := range []string{`A: "s3cret-two" \`, "A: s3cret-three"} {
		r.Env.Secrets.Add(header)
		changes := r.Converge("git.config_set", "name", "http.extraHeader", "value", header, "global", true)
		assert.NotContains(t, value.Repr(changes), "s3cret")
	}
	_, err := r.Try("git.config_unset", "name", "url.*", "global", true)
	assert.ErrorContains(t, err, "would be on a command line")
	assert.Contains(t, r.Read("commands"), "--edit")
	assert.NotContains(t, r.Read("commands"), "s3cret")
	assert.True(t, r.isPrivate("settings"))
	assert.Equal(t, "mine", r.git(".", "config", "--global", "user.name"))
}

func TestADetachedCopyMovesEitherWayAndKeepsItsBranch(t *testing.T) {
	r := newRepositories(t)
	r.git("origin", "tag", "v1")
	second := r.commit("origin", "two")
	r.reaches("two")
	r.Converge("git.detached", r.arguments("rev", "v1")...)
	assert.Equal(t, "one", r.Read("copy/f"))
	assert.Equal(t, second, r.git("copy", "rev-parse", "trunk"))
	r.Write("copy/f", "edited")
	_, err := r.Try("git.detached", r.arguments("rev", second)...)
	assert.ErrorContains(t, err, "uncommitted changes")
	r.Converge("git.detached", r.arguments("rev", second, "force_checkout", true)...)
	assert.Equal(t, "two", r.Read("copy/f"))
	assert.Empty(t, r.git("copy", "branch", "--show-current"))
}
