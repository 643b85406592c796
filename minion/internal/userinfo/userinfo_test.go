package userinfo_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/internal/salt/mark/secret"
	"orch/minion/internal/process"
	"orch/minion/internal/userinfo"
)

func TestOnlyALoginIsCut(t *testing.T) {
	for text, want := range map[string][2]string{
		"https://me:a%40b@host:8/p":             {"https://host:8/p", "me a@b"},
		"x @ git+https://me:a@b%@host/p@v1#egg": {"x @ git+https://host/p@v1#egg", "me a@b%"},
		"http://token@host":                     {"http://host", "token "},
		"ssh://git@host/p":                      {"ssh://git@host/p"},
		"git@host:p":                            {"git@host:p"},
		"https://host/@scope/p":                 {"https://host/@scope/p"},
	} {
		public, login := userinfo.Cut(&secret.Set{}, text)
		got := [2]string{public}
		if login != nil {
			got[1] = login.User + " " + login.Password
		}
		assert.Equal(t, want, got, text)
	}
}

func TestGitGetsEachRepositorysOwnLogin(t *testing.T) {
	secrets := &secret.Set{}
	_, first := userinfo.Cut(secrets, "https://one:it's@example.test/a.git")
	_, second := userinfo.Cut(secrets, "git+https://two:$HOME@example.test/b.git@v1")
	for path, want := range map[string]string{"a.git": "one\npassword=it's", "b.git": "two\npassword=$HOME", "c.git": "one\npassword=it's"} {
		fill := process.Command{Argv: []string{"git", "credential", "fill"}, Env: userinfo.ForGit(first, nil, second)}
		fill.Stdin = "url=https://example.test/" + path + "\n"
		out, err := fill.Output(t.Context())
		assert.NoError(t, err)
		assert.Contains(t, out, "username="+want+"\n")
	}
	assert.Equal(t, secret.Masked, secrets.Mask("$HOME"))
}
