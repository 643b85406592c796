package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/daemon/certificate"
	"orch/test/harness"
)

func TestControlPlaneSharesItsSigners(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "-- states/orch/signers.sls --\nsigners: kube.signers\n")
	masters := []string{"m1", "m2", "m3"}
	// writeCA gives nodes one new CA.
	writeCA := func(name string, days int, nodes ...string) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		require.NoError(t, err)
		template := x509.Certificate{Subject: pkix.Name{CommonName: "own " + name}, IsCA: true, BasicConstraintsValid: true}
		der, err := certificate.Issue(template, days, key.Public(), nil, key)
		require.NoError(t, err)
		keyPEM, err := certificate.KeyPEM(key)
		require.NoError(t, err)
		for _, node := range nodes {
			f.WriteFile(node+"/pki/"+name+".key", keyPEM)
			f.WriteFile(node+"/pki/"+name+".crt", certificate.PEM(der))
		}
	}
	// shared returns a file that must be the same on every node.
	shared := func(name string) string {
		text := f.Read("m1/pki/" + name)
		require.NotEmpty(t, text, name)
		for _, node := range masters {
			require.Equal(t, text, f.Read(node+"/pki/"+name), "%s on %s", name, node)
		}
		return text
	}
	remove := func(name string) { require.NoError(t, os.Remove(f.Path(name))) }
	for _, node := range masters {
		f.WriteFile("nodes/"+node+"/conf/grains", "kubernetes_pki: "+f.Path(node+"/pki"))
	}
	f.Join("master", masters...)
	writeCA("ca", 3650, "m1", "m2")

	assert.Contains(t, f.Ctl("run", "signers").Exits(1).Stdout, "m3/pki/ca.key is missing")
	writeCA("ca", 3650, masters...)
	assert.Contains(t, f.Ctl("run", "signers", "--test").Exits(0).Stdout, "sa made on m1")
	assert.NoFileExists(t, f.Path("m1/pki/sa.key"))

	// Missing everywhere, they are made once.
	made := f.Ctl("run", "signers").Exits(0).Stdout
	key := shared("sa.key")
	shared("sa.pub")
	_, err := tls.X509KeyPair([]byte(shared("front-proxy-ca.crt")), []byte(shared("front-proxy-ca.key")))
	require.NoError(t, err)
	assert.FileExists(t, f.Path("m3/orch-restart"))
	var jobs []struct{ Job string }
	f.JSON("jobs", "list", "--last", "100").Exits(0).Decode(&jobs)
	require.NotEmpty(t, jobs)
	for _, job := range jobs {
		made += f.JSON("jobs", "show", job.Job).Stdout
	}
	assert.NotContains(t, made, strings.Split(key, "\n")[2])

	// Missing on the first, it is taken from another, and the rest are left alone.
	remove("m1/pki/sa.key")
	remove("m3/orch-restart")
	f.Ctl("run", "signers").Exits(0)
	assert.Equal(t, key, shared("sa.key"))
	assert.NoFileExists(t, f.Path("m3/orch-restart"))

	// Near its end, a certificate is renewed with its key and its name.
	writeCA("front-proxy-ca", 30, masters...)
	key = shared("front-proxy-ca.key")
	f.Ctl("run", "signers").Exits(0)
	renewed, err := tls.X509KeyPair([]byte(shared("front-proxy-ca.crt")), []byte(key))
	require.NoError(t, err)
	assert.Equal(t, "own front-proxy-ca", renewed.Leaf.Subject.CommonName)
	assert.True(t, renewed.Leaf.NotAfter.After(time.Now().AddDate(9, 0, 0)))

	writeCA("front-proxy-ca", 3650, "m2")
	assert.Contains(t, f.Ctl("run", "signers").Exits(1).Stdout, "m1 and m2 have different keys")

	// A CA whose key is kept elsewhere is not replaced.
	writeCA("front-proxy-ca", 3650, masters...)
	for _, node := range masters {
		remove(node + "/pki/front-proxy-ca.key")
	}
	f.Ctl("run", "signers").Exits(0)
	assert.NoFileExists(t, f.Path("m1/pki/front-proxy-ca.key"))
}
