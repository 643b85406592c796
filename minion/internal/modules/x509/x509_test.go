package x509

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/value"
	"orch/minion/internal/pemfile"
	"orch/minion/internal/state/statetest"
)

const (
	keyState         = "x509.private_key_managed"
	certificateState = "x509.certificate_managed"
)

func TestPrivateKeyManaged(t *testing.T) {
	b := statetest.New(t, States())
	path := b.Path("tls/key")
	for _, kind := range []keyKind{{"rsa", 2048}, {"ec", 256}, {"ec", 384}, {"ed25519", 0}} {
		changes := b.Converge(keyState, "name", path, "algo", kind.algorithm, "keysize", kind.size, "makedirs", true)
		assert.NotContains(t, value.Repr(changes), "PRIVATE")
		key, err := pemfile.LoadKey(path)
		require.NoError(t, err)
		assert.Equal(t, kind, kindOf(key))
	}

	folder, err := os.Stat(b.Path("tls"))
	require.NoError(t, err)
	assert.EqualValues(t, 0o700, folder.Mode().Perm())

	before := b.Read("tls/key")
	require.NoError(t, os.Chmod(path, 0o644))
	assert.Equal(t, "0400", b.Converge(keyState, "name", path, "algo", "ed25519").At("mode"))
	assert.Equal(t, before, b.Read("tls/key"))

	_, err = b.Try(keyState, "name", path, "algo", "ed25519", "new", true)
	require.NoError(t, err)
	assert.NotEqual(t, before, b.Read("tls/key"))

	_, err = b.Try(keyState, "name", path, "bits", 1024)
	assert.ErrorContains(t, err, "2048 to 8192")

	notes := b.Write("notes", "not a key")
	_, err = b.Try(keyState, "name", notes, "algo", "ec")
	assert.ErrorContains(t, err, "set overwrite")
	assert.Equal(t, "not a key", b.Read("notes"))
	b.Converge(keyState, "name", notes, "algo", "ec", "overwrite", true)
}

func TestANodesOwnCA(t *testing.T) {
	b := statetest.New(t, States())
	caKey, ca, key, leaf := b.Path("ca.key"), b.Path("ca.crt"), b.Path("www.key"), b.Path("www.crt")
	b.Converge(keyState, "name", caKey, "algo", "ec")
	b.Converge(keyState, "name", key, "algo", "ec")
	b.Converge(certificateState, "name", ca, "signing_private_key", caKey, "CN", "ca", "O", "Exämple", "days_valid", 3650,
		"basicConstraints", "critical, CA:true", "keyUsage", "critical cRLSign, keyCertSign")
	www := []any{"name", leaf, "private_key", key, "signing_private_key", caKey, "signing_cert", ca, "append_certs", ca, "basicConstraints", "CA:false",
		"subjectAltName", value.NewList("DNS:www.example.org", value.NewDict("ip", "::1")), "extendedKeyUsage", "serverAuth"}

	b.Converge(certificateState, www...)
	b.Converge(keyState, "name", key, "algo", "ed25519")
	assert.Equal(t, "the key has changed", b.Converge(certificateState, www...).At("reason"))

	pair, err := tls.LoadX509KeyPair(leaf, key)
	require.NoError(t, err)
	assert.Len(t, pair.Certificate, 2)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(b.Read("ca.crt")))
	for _, name := range []string{"www.example.org", "::1"} {
		_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name})
		assert.NoError(t, err)
	}

	for message, arguments := range map[string][]any{
		"would be lost":       {"name", key, "signing_private_key", key},
		"needs signing_cert":  {"name", leaf, "private_key", key, "signing_private_key", caKey},
		"that has a master":   {"name", leaf, "private_key", key, "signing_policy", "web"},
		"give signing_policy": {"name", leaf, "private_key", key},
		"is not like DNS:":    {"name", leaf, "signing_private_key", key, "subjectAltName", "URI:a"},
	} {
		_, err := b.Try(certificateState, arguments...)
		assert.ErrorContains(t, err, message)
	}
}

func TestPEMManagedMendsLines(t *testing.T) {
	b := statetest.New(t, States())
	b.Converge(keyState, "name", b.Path("key"), "algo", "ec")
	clean := b.Read("key")
	for name, lineEnd := range map[string]string{"flat": "", "folded": " ", "escaped": `\n`, "windows": "\r\n"} {
		changes := b.Converge("x509.pem_managed", "name", b.Path(name), "text", strings.ReplaceAll(clean, "\n", lineEnd))
		assert.Equal(t, clean, b.Read(name))
		assert.Equal(t, "0400", changes.At("mode"))
	}
	_, err := b.Try("x509.pem_managed", "name", b.Path("short"), "text", clean+clean[:80])
	assert.ErrorContains(t, err, "cut short")
}
