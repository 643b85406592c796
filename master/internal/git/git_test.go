package git

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/tree"
	"orch/test/harness"
)

func TestAddresses(t *testing.T) {
	for written, shown := range map[string]string{
		"git+https://h.example/ops.git":                  "git+https://h.example/ops.git",
		"git+https://me:hunter22@h.example/o#main:salt/": "git+https://h.example/o#main:salt",
		"git+https://hunter22@h.example/o#:a/b":          "git+https://h.example/o#:a/b",
		"git+ssh://git@h.example:22/o.git#feature/x":     "git+ssh://git@h.example:22/o.git#feature/x",
		"git+git@h.example:team/o.git#v1":                "git+git@h.example:team/o.git#v1",
		"git+file:///srv/o.git":                          "git+file:///srv/o.git",
		"git+/srv/o.git":                                 "git+/srv/o.git",
	} {
		address, err := Parse(written)
		require.NoError(t, err, written)
		assert.Equal(t, shown, address.String())
	}
	for _, written := range []string{
		"git+", "git+--upload-pack=hunter22", "git+ext::hunter22", "git+ssh://-oProxyCommand=hunter22/o", "git+ftp://h.example/hunter22",
		"git+https://me:12#hunter22@h.example/o", "git+https://me:12/hunter22@h.example/o", "git+https://me:12/a#hunter22@h.example/o",
		"git+https://me:hunter22%zz@h.example/o", "git+ssh://me:hunter22@h.example/o", "git+https://h.example/o?token=hunter22",
		"git+https://me:hunter22%0a@h.example/o", "git+me:hunter22@h.example/o", "git+https://h.example/o#main:../hunter22",
	} {
		_, err := Parse(written)
		require.Error(t, err, written)
		assert.NotContains(t, err.Error(), "hunter22")
	}
	https, _ := Parse("git+https://me:x@H.example/team/o.git#a")
	ssh, _ := Parse("git+git@h.example:team/o#b")
	assert.True(t, https.SameRepository(ssh))
}

func newServer(t *testing.T) *harness.GitServer {
	server := harness.NewGitServer(t)
	for name, text := range server.Environment() {
		t.Setenv(name, text)
	}
	return server
}

func mirrorIn(t *testing.T, dir, written string, timeout time.Duration) *Mirror {
	address, err := Parse(written)
	require.NoError(t, err)
	mirrors := NewMirrors(dir, timeout)
	t.Cleanup(mirrors.Close)
	return mirrors.Add(address)
}

func resolve(t *testing.T, m *Mirror, ref string) string {
	t.Helper()
	require.NoError(t, m.Refresh(t.Context(), time.Now()))
	_, commit, err := m.Refs().Resolve(ref)
	if err != nil {
		return err.Error()
	}
	return commit
}

func TestAMirrorFollowsItsRemote(t *testing.T) {
	server, dir := newServer(t), t.TempDir()
	first := server.Commit("ops", "main", "-- a --\none")
	server.Git("ops", "tag", "-a", "-m", "release", "v1")
	assert.Equal(t, first, resolve(t, mirrorIn(t, dir, server.SSH("ops"), harness.Patience), ""))
	m := mirrorIn(t, dir, server.HTTPS("ops"), harness.Patience)
	assert.Nil(t, m.Refs())
	assert.Equal(t, first, resolve(t, m, "v1"))

	second := server.Commit("ops", "work", "-- a --\ntwo")
	ran := filepath.Join(dir, "ran")
	server.Git("ops", "update-ref", "refs/heads/--upload-pack=touch${IFS}"+ran[1:], second)
	server.Git("ops", "branch", "v1", second)
	require.NoError(t, os.WriteFile(filepath.Join(m.dir, "refs/heads/work.lock"), nil, 0o600))
	assert.Equal(t, second, resolve(t, m, "--upload-pack=touch${IFS}"+ran[1:]))
	assert.Contains(t, resolve(t, m, "v1"), "both a branch and a tag")
	assert.Equal(t, first, resolve(t, m, "refs/tags/v1"))

	server.Git("ops", "branch", "-m", "work", "work/more")
	server.Git("ops", "symbolic-ref", "HEAD", "refs/heads/work/more")
	assert.Equal(t, second, resolve(t, m, ""))
	assert.Empty(t, m.Refs().Branch("work"))
	require.NoError(t, os.RemoveAll(m.dir))
	assert.Equal(t, first, resolve(t, m, "main"))
	assert.Equal(t, first, mirrorIn(t, dir, server.HTTPS("ops"), harness.Patience).Refs().Branch("main"), "after a restart")

	require.NoError(t, filepath.WalkDir(dir, func(name string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(name) // a folder has none
		assert.NotContains(t, string(data), "s3cr3t", name)
		return err
	}))
}

func TestARemoteThatFailsOrHangsIsGivenUp(t *testing.T) {
	server := newServer(t)
	server.Commit("ops", "main", "")
	server.Fails.Store(true)
	for written, want := range map[string]string{
		server.HTTPS("ops"): "503",
		strings.Replace(server.HTTPS("ops"), "%23", "wrong", 1): "Authentication failed",
	} {
		err := mirrorIn(t, t.TempDir(), written, harness.Patience).Refresh(t.Context(), time.Now())
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "s3cr3t")
		assert.NotContains(t, err.Error(), harness.GitUser)
	}
	server.Hangs.Store(true)
	m := mirrorIn(t, t.TempDir(), server.HTTPS("ops"), 200*time.Millisecond)
	assert.EqualError(t, m.Refresh(t.Context(), time.Now()), "it did not answer within 200ms")
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	assert.Error(t, mirrorIn(t, t.TempDir(), server.HTTPS("ops"), time.Hour).Refresh(gone, time.Now()))
}

func TestLinksStayInTheRepository(t *testing.T) {
	server, large := newServer(t), strings.Repeat("0123456789abcde\n", wholeObject/8)
	server.Commit("ops", "main", `
-- salt/web/init.sls --
web
-- salt/web/again --
-> ..
-- salt/alias --
-> web/../web
-- salt/shared.txt --
-> ../shared.txt
-- shared.txt --
shared
-- salt/absolute.txt --
-> /etc/passwd
-- salt/climbs.txt --
-> ../../ca.pem
-- salt/loop.txt --
-> loop.txt
-- salt/keys.txt --
-> pillar/keys.sls
-- salt/pillar/keys.sls --
secret
-- salt/init.sls~ --
-- salt/stored.bin --
version https://git-lfs.github.com/spec/v1
-- salt/large --
`+large)
	server.Git("ops", "update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("1", 40)+",salt/formula")
	server.Git("ops", "update-index", "--chmod=+x", "shared.txt")
	server.Git("ops", "commit", "-m", "more")
	m := mirrorIn(t, t.TempDir(), "git+"+server.Path("ops"), harness.Patience)
	commit := resolve(t, m, "")
	files, err := m.Tree(commit, "salt", []string{"salt/pillar"}, nil)
	require.NoError(t, err)
	listing, err := tree.Walker{}.Walk(files)
	require.NoError(t, err)
	got := map[string]string{}
	for _, file := range listing.Sources {
		if data, err := fs.ReadFile(files, file.Path); err == nil {
			got[file.Path] = file.Info.Mode().String() + " " + strings.Replace(string(data), large, "large", 1)
		} else if file.Fault != nil || !file.IsDir() {
			_, got[file.Path], _ = strings.Cut(err.Error(), "cannot be read: ")
		}
	}
	assert.Equal(t, map[string]string{
		"web/init.sls": "-rw-r--r-- web\n", "alias/init.sls": "-rw-r--r-- web\n", "shared.txt": "-rwxr-xr-x shared\n", "large": "-rw-r--r-- large",
		"absolute.txt": errOutside.Error(), "climbs.txt": errOutside.Error(), "loop.txt": errBroken.Error(), "keys.txt": errBroken.Error(),
		"formula": errSubmodule.Error(), "stored.bin": errLFS.Error(),
	}, got)
	_, err = m.Tree(commit, "slat", nil, nil)
	assert.ErrorContains(t, err, "has no folder slat")
}
