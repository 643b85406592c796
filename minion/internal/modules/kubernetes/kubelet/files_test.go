package kubelet

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/daemon/certificate"
	"orch/internal/salt/function"
)

const (
	etcdManifest = "/etc/kubernetes/manifests/etcd.yaml"
	ownDropIn    = "/etc/systemd/system/kubelet.service.d/20-name.conf"
)

type testNode struct {
	renaming
	ca tls.Certificate
}

func (n testNode) write(t *testing.T, file, text string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(n.path(file)), 0o755))
	require.NoError(t, os.WriteFile(n.path(file), []byte(text), 0o600))
}

func (n testNode) read(t *testing.T, file string) string {
	t.Helper()
	data, err := os.ReadFile(n.path(file))
	require.NoError(t, err)
	return string(data)
}

// issue returns a new certificate and its key, in PEM.
func (n testNode) issue(t *testing.T, template x509.Certificate) (string, string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	signer := n.ca.PrivateKey
	if signer == nil {
		signer = key
	}
	der, err := certificate.Issue(template, 1, key.Public(), n.ca.Leaf, signer)
	require.NoError(t, err)
	keyText, err := certificate.KeyPEM(key)
	require.NoError(t, err)
	return certificate.PEM(der), keyText
}

// controlPlaneNode has an old name that begins the new one, and that of a neighbour.
func controlPlaneNode(t *testing.T) testNode {
	t.Helper()
	n := testNode{renaming: renaming{names: names{Old: "m", New: "m.example.org"}, root: t.TempDir(), pki: "/pki"}}
	ca, caKey := n.issue(t, x509.Certificate{Subject: pkix.Name{CommonName: "ca"}, IsCA: true, BasicConstraintsValid: true})
	var err error
	n.ca, err = tls.X509KeyPair([]byte(ca), []byte(caKey))
	require.NoError(t, err)
	peer, _ := n.issue(t, x509.Certificate{Subject: pkix.Name{CommonName: "m"}, DNSNames: []string{"m", "localhost"},
		IPAddresses: []net.IP{net.IPv4(10, 0, 0, 1)}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}})
	client, clientKey := n.issue(t, x509.Certificate{Subject: pkix.Name{CommonName: "system:node:m"}})
	for file, text := range map[string]string{
		"/pki/etcd/ca.crt": ca, "/pki/etcd/ca.key": caKey, "/pki/etcd/peer.crt": peer, clientPair: client + clientKey,
		kubeconfig:             "current-context: system:node:m@c\nuser: {client-certificate: " + clientPair + "}\n",
		"/etc/default/kubelet": "KUBELET_EXTRA_ARGS=\"--hostname-override=m\"\r\n",
		ownDropIn:              "ExecStart=/usr/bin/kubelet --hostname-override m\n",
		etcdManifest:           "- --initial-cluster=m2=https://b,m=https://a,m3=https://c\n- --name=m\n- --data-dir=/m\n",
	} {
		n.write(t, file, text)
	}
	return n
}

// signed answers the node's request, as the cluster would.
func (n testNode) signed(t *testing.T) string {
	t.Helper()
	text, err := n.request()
	require.NoError(t, err)
	block, _ := pem.Decode([]byte(text))
	request, err := x509.ParseCertificateRequest(block.Bytes)
	require.NoError(t, err)
	der, err := certificate.Issue(x509.Certificate{Subject: request.Subject}, 1, request.PublicKey, n.ca.Leaf, n.ca.PrivateKey)
	require.NoError(t, err)
	return certificate.PEM(der)
}

func TestARenameThatIsCutOffAnywhereCanBeFinished(t *testing.T) {
	for cut := range 7 {
		n := controlPlaneNode(t)
		before, err := n.readCertificate("/pki/etcd/peer.crt")
		require.NoError(t, err)
		pending := func() []edit {
			edits, err := n.edits()
			require.NoError(t, err)
			credentials, err := n.credentials(n.signed(t))
			require.NoError(t, err)
			return append(edits, credentials)
		}
		require.NoError(t, n.apply(pending()[:cut]))
		require.NoError(t, n.apply(pending()))
		assert.Len(t, pending(), 1, "only the credentials are written again")

		assert.Equal(t, "- --initial-cluster=m2=https://b,m.example.org=https://a,m3=https://c\n- --name=m.example.org\n- --data-dir=/m\n", n.read(t, etcdManifest))
		assert.Equal(t, "KUBELET_EXTRA_ARGS=\"--hostname-override=m.example.org\"\r\n", n.read(t, "/etc/default/kubelet"))
		assert.Equal(t, "ExecStart=/usr/bin/kubelet --hostname-override m.example.org\n", n.read(t, ownDropIn))
		pair, err := n.clientPair()
		require.NoError(t, err)
		assert.Equal(t, "CN=system:node:m.example.org,O=system:nodes", pair.Leaf.Subject.String())
		peer, err := n.readCertificate("/pki/etcd/peer.crt")
		require.NoError(t, err)
		require.NoError(t, peer.CheckSignatureFrom(n.ca.Leaf))
		assert.Equal(t, "m.example.org", peer.Subject.CommonName)
		assert.Equal(t, []string{"m", "localhost", "m.example.org"}, peer.DNSNames)
		assert.Equal(t, []any{before.PublicKey, before.IPAddresses, before.ExtKeyUsage}, []any{peer.PublicKey, peer.IPAddresses, peer.ExtKeyUsage})
	}
}

func TestWhatCouldNotBeFinishedIsRefused(t *testing.T) {
	n := controlPlaneNode(t)
	_, err := n.credentials("")
	require.ErrorContains(t, err, `needs a certificate for system:node:m.example.org, not "system:node:m"`)
	_, err = n.credentials(controlPlaneNode(t).signed(t))
	require.ErrorContains(t, err, "does not go with the kubelet's key")

	require.NoError(t, os.Remove(n.path("/pki/etcd/ca.key")))
	_, err = n.edits()
	require.ErrorContains(t, err, "/pki/etcd/peer.crt cannot be signed for the new name")
	n.write(t, kubeconfig, "user: {client-certificate-data: AAAA}")
	_, err = n.edits()
	require.ErrorContains(t, err, "kubelet.conf must name")

	_, err = newRenaming(&function.Env{}, names{Old: "m", New: "m\nExecStart=reboot"})
	require.ErrorContains(t, err, "cannot be the name of a Node")
}
