package e2e

import (
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/daemon/certificate"
	"orch/test/harness"
)

// apiServers writes a cluster's CA to the fleet's folder pki, and starts a server for each handler that wants a certificate from it.
func apiServers(t *testing.T, f *harness.Fleet, handlers ...http.HandlerFunc) (addresses []string) {
	public, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	der, err := certificate.Issue(x509.Certificate{
		Subject: pkix.Name{CommonName: "kubernetes"}, DNSNames: []string{"kubernetes"}, IsCA: true, BasicConstraintsValid: true,
	}, 1, public, nil, key)
	require.NoError(t, err)
	keyText, err := certificate.KeyPEM(key)
	require.NoError(t, err)
	f.WriteFile("pki/ca.crt", certificate.PEM(der))
	f.WriteFile("pki/ca.key", keyText)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(certificate.PEM(der)))
	for _, handler := range handlers {
		server := httptest.NewUnstartedServer(handler)
		server.TLS = &tls.Config{
			Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: roots,
		}
		server.StartTLS()
		t.Cleanup(server.Close)
		addresses = append(addresses, server.Listener.Addr().String())
	}
	return addresses
}

func TestAStepOnTheMasterOutlivesAPIServersAndTheMaster(t *testing.T) {
	t.Parallel()
	f := harness.New(t, `
-- states/orch/ready.sls --
ready:
  kube.wait: [tgt: w1, timeout: {{ pillar.get('timeout', '5m') }}]
-- nodes/w1/conf/grains --
{kubernetes_node: n1, boot_id: new}
`)
	var booted atomic.Bool
	var user atomic.Value
	for i, address := range apiServers(t, f,
		func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		func(w http.ResponseWriter, r *http.Request) {
			user.Store(r.TLS.PeerCertificates[0].Subject.String() + " " + r.URL.Path)
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n1"},
				"status": {"nodeInfo": {"bootID": %q}, "conditions": [{"type": "Ready", "status": "True"}]}}`, map[bool]string{true: "new"}[booted.Load()])
		},
	) {
		// The first has no CA.
		pki := f.Path(map[bool]string{true: "pki", false: "none"}[i > 0])
		f.WriteFile(fmt.Sprintf("nodes/m%d/conf/grains", i+1), fmt.Sprintf("{kubernetes_api: '%s', kubernetes_pki: '%s'}", address, pki))
	}
	f.Join("pool", "w1")
	assert.Contains(t, f.JSON("run", "ready").Exits(1).Run().Reason, "the cluster has no control-plane node")
	f.Join("master", "m1", "m2", "m3")
	assert.Contains(t, f.JSON("run", "ready", "--pillar", "timeout=1").Exits(1).Run().Reason, "timed out after 1s")

	start := func() (string, *harness.Process) {
		id := strings.TrimSpace(f.Ctl("run", "ready", "--detach").Exits(0).Stdout)
		watcher := f.StartCtl("runs", "watch", id)
		watcher.AwaitOutput("ready: w1: waiting: the kubelet of n1 has not reported since the node booted")
		return id, watcher
	}
	id, watcher := start()
	f.Ctl("runs", "abort", id).Exits(0)
	watcher.Wait().Exits(1)
	assert.Equal(t, "interrupted", f.JSON("runs", "show", id).Run().Step("ready").Status)

	_, watcher = start()
	f.Master.Kill()
	booted.Store(true)
	f.StartMaster()
	watcher.Wait().Exits(0)
	assert.Equal(t, "CN=orch-master,O=system:masters /api/v1/nodes/n1", user.Load())
}
