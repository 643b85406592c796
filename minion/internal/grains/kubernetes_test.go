package grains

import (
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/daemon/certificate"
	"orch/internal/salt/value"
)

func TestTheNodeIsNamedByTheKubeletsCertificate(t *testing.T) {
	public, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	keyText, err := certificate.KeyPEM(key)
	require.NoError(t, err)
	issue := func(name string) string {
		der, err := certificate.Issue(x509.Certificate{Subject: pkix.Name{CommonName: name}}, 1, public, nil, key)
		require.NoError(t, err)
		return certificate.PEM(der)
	}
	for setting, want := range map[string]any{
		"client-certificate: /var/lib/kubelet/current.pem\r":                                              "rotated.example",
		"client-certificate: ../../var/lib/kubelet/current.pem":                                           "rotated.example",
		"client-certificate-data: " + base64.StdEncoding.EncodeToString([]byte(issue("system:node:own"))): "own",
		"client-certificate-data: " + base64.StdEncoding.EncodeToString([]byte(issue("admin"))):           nil,
		"client-certificate: /gone.pem":                                                                   nil,
	} {
		grains := value.NewDict()
		newDetector(files(map[string]string{
			"etc/kubernetes/kubelet.conf": "users:\n- name: system:node:stale\n  user:\n    " + setting + "\n",
			"var/lib/kubelet/current.pem": keyText + issue("system:node:rotated.example"),
		})).kubernetes(grains)
		assert.Equal(t, want, grains.At("kubernetes_node"), setting)
	}
}
