package ssh

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/minion/internal/account"
)

// blob starts as every ed25519 key does.
const blob = "AAAAC3NzaC1lZDI1NTE5AAAAIAAA"

func TestParse(t *testing.T) {
	args := keyArgs{Enc: "ssh-rsa", Options: []string{"no-pty", `from="a b"`}, Comment: "zoë"}
	for text, want := range map[string]string{
		blob:                    `no-pty,from="a b" ssh-ed25519 ` + blob + " zoë",
		blob + " my laptop\r\n": `no-pty,from="a b" ssh-ed25519 ` + blob + " my laptop",
		`command="echo \" ssh-x" ssh-ed25519 ` + blob + " c": `command="echo \" ssh-x" ssh-ed25519 ` + blob + " c",
	} {
		k, err := args.parse(text, "")
		require.NoError(t, err)
		assert.Equal(t, want, k.String())
	}
	for _, bad := range []keyArgs{{Name: "not a key!"}, {Name: blob, Comment: "a\nb"}, {Name: blob, Options: []string{"from=a b"}}} {
		_, err := bad.parse(bad.Name, "")
		assert.Error(t, err, "%+v", bad)
	}
	assert.False(t, key{blob: blob}.isOn("# ssh-ed25519 "+blob))
}

func TestForgetLeavesOtherHosts(t *testing.T) {
	const rest = " ssh-ed25519 " + blob
	entries := []string{"a,b" + rest, hashHost("a", []byte("salt")) + rest, "[a]:2222" + rest, "@revoked a" + rest}
	assert.Equal(t, []string{"b" + rest, entries[2], entries[3]}, hostArgs{Name: "a", Port: 22}.forget(entries, ""))
	assert.Equal(t, []string{"B" + rest}, hostArgs{Name: "A", Port: 22}.forget([]string{"A,B" + rest, entries[1]}, ""))
}

func TestKeyFileKeepsItsLinkAndItsOtherLines(t *testing.T) {
	owner := &account.User{Name: "u", UID: os.Getuid(), GID: os.Getgid(), Home: t.TempDir()}
	target := filepath.Join(owner.Home, "keys")
	require.NoError(t, os.WriteFile(target, []byte("one\r\ntwo\n"), 0o600))
	require.NoError(t, os.Mkdir(filepath.Join(owner.Home, ".ssh"), 0o700))
	require.NoError(t, os.Symlink("../keys", filepath.Join(owner.Home, ".ssh/authorized_keys")))
	require.NoError(t, newKeyFile(owner, ".ssh/authorized_keys", 0o600).write([]string{"one", "two", "three"}))
	text, err := os.ReadFile(target)
	require.NoError(t, err)
	assert.Equal(t, "one\r\ntwo\nthree\r\n", string(text))
}

func TestKeyFileStaysInTheHome(t *testing.T) {
	owner := &account.User{Name: "u", UID: os.Getuid(), GID: os.Getgid(), Home: t.TempDir()}
	file := newKeyFile(owner, "%h/.ssh/keys-%u", 0o600)
	require.NoError(t, file.write([]string{"one"}))
	entries, err := file.read()
	require.NoError(t, err)
	assert.Equal(t, []string{"one"}, entries)
	assert.FileExists(t, filepath.Join(owner.Home, ".ssh/keys-u"))

	elsewhere := t.TempDir()
	require.NoError(t, os.Symlink(elsewhere, filepath.Join(owner.Home, "link")))
	require.ErrorContains(t, newKeyFile(owner, "link/keys", 0o600).write([]string{"one"}), "escapes")
	assert.NoFileExists(t, filepath.Join(elsewhere, "keys"))
}
