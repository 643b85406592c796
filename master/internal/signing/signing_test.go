package signing

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/value"
	"orch/master/internal/fleet"
	"orch/proto"
)

const webPolicy = `
web:
  nodes: G@team:web
  names: ['{id}.example.org', '*.apps.example.org']
  addresses: [10.0.0.0/24]
  usages: [serverAuth, clientAuth]
  days: 30
`

func configWith(t *testing.T, policies string) Config {
	t.Helper()
	dir := t.TempDir()
	config := Config{CAFile: filepath.Join(dir, "ca.pem"), PolicyFile: filepath.Join(dir, "policies.yaml"), Harmless: []string{"team"}, Log: zerolog.Nop()}
	require.NoError(t, os.WriteFile(config.PolicyFile, []byte(policies), 0o600))
	return config
}

func signerWith(t *testing.T, policies string) *Signer {
	t.Helper()
	signer, err := Open(configWith(t, policies))
	require.NoError(t, err)
	return signer
}

// nodes puts each in the team that its ID starts with.
func nodes(ids ...string) (all []*fleet.Node) {
	for _, id := range ids {
		team := strings.ToLower(strings.TrimRight(id, "0123456789"))
		all = append(all, &fleet.Node{Key: &proto.Key{Id: id}, Grains: value.NewDict("id", id, "team", team)})
	}
	return all
}

// csrOf asks for a name of its own, which must count for nothing.
func csrOf(t *testing.T, key crypto.Signer) []byte {
	t.Helper()
	csr, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: pkix.Name{CommonName: "other"}, DNSNames: []string{"other"}}, key)
	require.NoError(t, err)
	return csr
}

func newKey(t *testing.T) *ecdsa.PrivateKey {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	return key
}

func TestACertificateHoldsWhatWasGrantedAndNoMore(t *testing.T) {
	key := newKey(t)
	response, err := signerWith(t, webPolicy).Sign(nodes("web1"), "web1", &proto.SignRequest{
		Policy: "web", DnsNames: []string{"web1.example.org"}, IpAddresses: []string{"10.0.0.5"}, Usages: []string{"serverAuth"}, Csr: csrOf(t, key),
	})
	require.NoError(t, err)
	issued, err := x509.ParseCertificate(response.Certificate)
	require.NoError(t, err)
	ca, err := x509.ParseCertificate(response.Ca)
	require.NoError(t, err)
	require.NoError(t, issued.CheckSignatureFrom(ca))
	assert.True(t, key.PublicKey.Equal(issued.PublicKey))
	assert.Empty(t, issued.Subject.CommonName)
	assert.Equal(t, "[web1.example.org] [10.0.0.5]", fmt.Sprint(issued.DNSNames, issued.IPAddresses))
	assert.Equal(t, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, issued.ExtKeyUsage)
	assert.False(t, issued.IsCA)
	assert.WithinDuration(t, time.Now().Add(30*24*time.Hour), issued.NotAfter, time.Hour)
}

func TestARequestIsHeldToItsPolicy(t *testing.T) {
	signer := signerWith(t, webPolicy)
	fleetNow := nodes("web1", "db1", "web2", "WEB2")
	named := func(name string) *proto.SignRequest { return &proto.SignRequest{DnsNames: []string{name}} }
	at := func(address string) *proto.SignRequest { return &proto.SignRequest{IpAddresses: []string{address}} }
	for _, c := range []struct {
		id      string
		request *proto.SignRequest
		refusal string
	}{
		{"web1", named("WEB1.example.org"), ""},
		{"web1", named("shop.apps.example.org"), ""},
		{"web1", named("*.apps.example.org"), ""},
		{"web1", named("a.shop.apps.example.org"), "the name"},
		{"web1", named("apps.example.org"), "the name"},
		{"web1", named("web2.example.org"), "the name"},
		{"web1", &proto.SignRequest{CommonName: "web2.example.org"}, "the name"},
		{"web1", at("::ffff:10.0.0.5"), ""},
		{"web1", at("10.0.1.5"), "the address"},
		{"web1", at("nowhere"), "the address"},
		{"web1", &proto.SignRequest{Usages: []string{"codeSigning"}}, "the usage"},
		{"web1", &proto.SignRequest{Days: 30}, ""},
		{"web1", &proto.SignRequest{Days: 31}, "the most is 30"},
		{"web1", &proto.SignRequest{Days: -1}, "the most is 30"},
		{"web1", &proto.SignRequest{DnsNames: make([]string, maxNames+1)}, "may have 100 names"},
		{"web2", named("web2.example.org"), "differs only in case"},
		{"web2", named("shop.apps.example.org"), ""},
		{"db1", named("shop.apps.example.org"), "is not for db1"},
		{"web3", named("shop.apps.example.org"), fleet.ErrNotAccepted.Error()},
	} {
		c.request.Policy = "web"
		response, err := signer.Sign(fleetNow, c.id, c.request)
		if c.refusal != "" {
			assert.ErrorContains(t, err, c.refusal, "%s: %v", c.id, c.request)
		} else if assert.NoError(t, err, "%s: %v", c.id, c.request) {
			assert.Nil(t, response.Certificate, "nothing is signed without a key")
		}
	}
}

func TestAKeyMustBeStrongAndTheNodesOwn(t *testing.T) {
	weak, err := rsa.GenerateKey(rand.Reader, 1024)
	require.NoError(t, err)
	unproved := csrOf(t, newKey(t))
	unproved[len(unproved)-1] ^= 1
	signer := signerWith(t, webPolicy)
	for refusal, csr := range map[string][]byte{"at least 2048 bits": csrOf(t, weak), "does not prove": unproved} {
		_, err := signer.Sign(nodes("web1"), "web1", &proto.SignRequest{Policy: "web", CommonName: "web1.example.org", Csr: csr})
		assert.ErrorContains(t, err, refusal)
	}
}

func TestFaultyPoliciesSignNothingUntilTheyAreFixed(t *testing.T) {
	signer := signerWith(t, "- a list")
	sign := func(policies string) error {
		require.NoError(t, os.WriteFile(signer.config.PolicyFile, []byte(policies), 0o600))
		_, err := signer.Sign(nodes("web1"), "web1", &proto.SignRequest{Policy: "web"})
		return err
	}
	for policies, refusal := range map[string]string{
		"- a list":                              "want a mapping",
		"":                                      `no signing policy "web"`,
		"web: {nodes: '*', name: [a]}":          `did you mean "names"`,
		"web: {names: [a]}":                     "nodes",
		"web: {nodes: 'G@os:Debian'}":           `its own grain "os"`,
		"web: {nodes: 'I@tier:web'}":            "cannot match on pillar",
		"web: {nodes: '*', names: ['a.*.org']}": "names:",
		"web: {nodes: '*', addresses: [10.0.0.5]}":    "addresses:",
		"web: {nodes: '*', usages: []}":               "give at least one",
		"web: {nodes: '*', days: 0}":                  "days must be",
		webPolicy + "other: {nodes: '*', days: -1}\n": "the policy other",
	} {
		assert.ErrorContains(t, sign(policies), refusal, policies)
	}
	assert.NoError(t, sign("\ufeff"+strings.ReplaceAll(webPolicy, "\n", "\r\n")))
}

func TestTheCAIsKeptAndIsNeverTheOneThatMinionsTrust(t *testing.T) {
	config := configWith(t, "")
	first, err := Open(config)
	require.NoError(t, err)
	second, err := Open(config)
	require.NoError(t, err)
	assert.Equal(t, first.ca.Leaf.Raw, second.ca.Leaf.Raw)

	config.BusCA, err = os.ReadFile(config.CAFile)
	require.NoError(t, err)
	_, err = Open(config)
	assert.ErrorContains(t, err, "a node could pass for the master")
}
