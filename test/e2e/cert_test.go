package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

const webPolicy = `
web:
  nodes: web
  names: ['{id}', '{id}.example.org', '*.apps.example.org', orch-master]
  addresses: [10.0.0.0/24]
  usages: [serverAuth, clientAuth]
  days: 30
`

// certFleet has the node w1, with the role web, and a master that signs under webPolicy.
type certFleet struct {
	*harness.Fleet
	t        *testing.T
	policies string
}

func newCertFleet(t *testing.T) certFleet {
	t.Helper()
	f := certFleet{t: t, policies: filepath.Join(t.TempDir(), "policies.yaml")}
	f.setPolicies(webPolicy)
	f.Fleet = harness.New(t, "", "--signing-policies", f.policies)
	f.Join("web", "w1")
	return f
}

func (f certFleet) setPolicies(text string) {
	require.NoError(f.t, os.WriteFile(f.policies, []byte(text), 0o600))
}

// ask has a node keep a key, and a certificate with these arguments, in tls/.
func (f certFleet) ask(node, arguments string, flags ...string) harness.Result {
	f.t.Helper()
	f.WriteFile("states/cert.sls", fmt.Sprintf(`
%[1]s.key:
  x509.private_key_managed: [algo: ec, makedirs: true]
%[1]s.crt:
  x509.certificate_managed: [private_key: %[1]s.key, %[2]s]
`, f.Path("tls/"+node), arguments))
	return f.Ctl(append([]string{"apply", "L@" + node, "cert"}, flags...)...)
}

// leaf returns a node's certificate, which must be for its key.
func (f certFleet) leaf(node string) *x509.Certificate {
	f.t.Helper()
	pair, err := tls.LoadX509KeyPair(f.Path("tls/"+node+".crt"), f.Path("tls/"+node+".key"))
	require.NoError(f.t, err)
	return pair.Leaf
}

func (f certFleet) verify(node, name, ca string) error {
	f.t.Helper()
	roots := x509.NewCertPool()
	require.True(f.t, roots.AppendCertsFromPEM([]byte(ca)))
	_, err := f.leaf(node).Verify(x509.VerifyOptions{Roots: roots, DNSName: name})
	return err
}

func TestTheMasterSignsAndRenews(t *testing.T) {
	t.Parallel()
	f := newCertFleet(t)
	wanted := "signing_policy: web, CN: w1, subjectAltName: 'DNS:w1.example.org, DNS:shop.apps.example.org, IP:10.0.0.5'"
	renewed := func(arguments, why string) {
		t.Helper()
		assert.Contains(t, f.ask("w1", arguments).Exits(0).Stdout, why)
		signed := f.Read("tls/w1.crt")
		f.ask("w1", arguments).Exits(0)
		assert.Equal(t, signed, f.Read("tls/w1.crt"), "a second run signed again")
	}

	assert.Contains(t, f.ask("w1", wanted, "--test").Stdout, "w1.crt")
	assert.NoDirExists(t, f.Path("tls"))
	assert.NotContains(t, f.Master.Stderr(), "certificate signed")

	renewed(wanted, "created")
	policy := f.JSON("exec", "w1", "x509.get_signing_policy", "web").Exits(0).Job().Nodes["w1"].Return.(map[string]any)
	ca := policy["signing_cert"].(string)
	for _, name := range []string{"w1.example.org", "shop.apps.example.org", "10.0.0.5"} {
		assert.NoError(t, f.verify("w1", name, ca))
	}
	assert.False(t, f.leaf("w1").IsCA)
	assert.WithinDuration(t, time.Now().Add(30*24*time.Hour), f.leaf("w1").NotAfter, time.Hour)
	key := f.Read("tls/w1.key")

	wanted = "signing_policy: web, subjectAltName: [DNS: orch-master]"
	renewed(wanted, "the names have changed")
	assert.NoError(t, f.verify("w1", "orch-master", ca))
	assert.ErrorAs(t, f.verify("w1", "orch-master", f.Read("nodes/w1/data/ca.pem")), &x509.UnknownAuthorityError{})

	renewed(wanted+", days_valid: 5", "it lasts longer than it may")
	renewed(wanted, "it expires on")

	f.setPolicies(strings.Replace(webPolicy, "serverAuth, clientAuth", "serverAuth", 1))
	renewed(wanted, "the usages have changed")
	assert.Equal(t, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, f.leaf("w1").ExtKeyUsage)

	f.Master.Stop()
	f.WriteFile("master/signing-ca.pem", harness.New(t, "").Read("master/signing-ca.pem"))
	f.StartMaster()
	f.AwaitConnected(true, "w1")
	renewed(wanted, "the CA has changed")

	assert.Equal(t, key, f.Read("tls/w1.key"))
	secretLine := strings.Split(key, "\n")[2]
	require.NoError(t, fs.WalkDir(os.DirFS(f.Dir), "master", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			assert.False(t, strings.Contains(f.Read(path), secretLine), "%s holds the node's key", path)
		}
		return nil
	}))
}

func TestTheMasterRefusesWhatNoPolicyAllows(t *testing.T) {
	t.Parallel()
	f := newCertFleet(t)
	f.WriteFile("nodes/db1/conf/grains", "roles: [web]\n")
	f.Join("db", "db1")
	refused := func(node, arguments, message string) {
		t.Helper()
		assert.Contains(t, f.ask(node, arguments).Exits(1).Stdout, message, arguments)
		assert.NoFileExists(t, f.Path("tls/"+node+".crt"))
	}

	for arguments, message := range map[string]string{
		"CN: w2": `does not let w1 have the name "w2"`,
		"CN: w1, subjectAltName: 'DNS:w2.example.org'": `the name "w2.example.org"`,
		"subjectAltName: 'DNS:*.example.org'":          `the name "*.example.org"`,
		"subjectAltName: 'DNS:a.b.apps.example.org'":   `the name "a.b.apps.example.org"`,
		"subjectAltName: 'DNS:a b.apps.example.org'":   `the name "a b.apps.example.org"`,
		"subjectAltName: 'IP:10.0.1.5'":                `the address "10.0.1.5"`,
		"CN: w1, extendedKeyUsage: codeSigning":        `the usage "codeSigning"`,
		"CN: w1, days_valid: 31":                       "the most is 30",
		"CN: w1, days_remaining: 30":                   "days_remaining must be less",
		"CN: w1, basicConstraints: 'CA:true'":          "leave out",
		"CN: w1, O: 'system:masters'":                  "leave out",
		"days_valid: 3":                                "needs a name",
	} {
		refused("w1", "signing_policy: web, "+arguments, message)
	}
	refused("w1", "signing_policy: wbe, CN: w1", `did you mean "web"`)
	refused("db1", "signing_policy: web, CN: db1", "web is not for db1")

	for policies, message := range map[string]string{
		"":                                    "has no signing policy",
		"web: {nodes: 'G@team:shop'}":         `its own grain "team"`,
		"web: {nodes: 'not I@locked:true'}":   "cannot match on pillar",
		"web: {names: [w1]}":                  "nodes",
		"web: {nodes: web, name: [w1]}":       `did you mean "names"`,
		"web: {nodes: web, names: ['*']}":     `"*" is not like`,
		"web: {nodes: web, usages: []}":       "give at least one",
		"web: {nodes: web, days: 0}":          "days must be",
		"web: {nodes: web, addresses: [ten]}": `"ten" is not like`,
	} {
		f.setPolicies(policies)
		refused("w1", "signing_policy: web, CN: w1", message)
	}

	f.setPolicies(webPolicy)
	f.Join("web", "W1")
	refused("W1", "signing_policy: web, CN: W1", "differs only in case")
	assert.NotContains(t, f.Master.Stderr(), "certificate signed")
}

func TestTheBusCACannotBeTheSigningCA(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Master.Stop()
	f.WriteFile("master/signing-ca.pem", f.Read("master/ca.pem"))

	result := harness.Start(t, "orch-master", "--data-dir", f.Path("master"), "--listen", f.Address).Wait().Exits(1)

	assert.Contains(t, result.Stderr, "chains to the CA that minions trust")
}
