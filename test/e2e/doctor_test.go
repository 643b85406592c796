package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/doctor"
	"orch/internal/rpc/client"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/proto"
	"orch/test/harness"
)

// diagnosis is `orchctl -o json doctor`.
type diagnosis struct {
	OK     bool
	Checks []struct{ Check, Status, Detail, Remedy string }
}

// diagnose returns each check as "status: detail remedy".
func diagnose(t *testing.T, context string, exit int) map[string]string {
	t.Helper()
	var found diagnosis
	harness.Start(t, "orchctl", "--context", context, "-o", "json", "doctor").Wait().Exits(exit).Decode(&found)
	assert.Equal(t, exit == 0, found.OK)
	checks := map[string]string{}
	for _, check := range found.Checks {
		assert.Equal(t, check.Status == "ok", check.Remedy == "", "%v", check)
		checks[check.Check] = fmt.Sprintf("%s: %s %s", check.Status, check.Detail, check.Remedy)
	}
	return checks
}

func assertFails(t *testing.T, checks map[string]string, check, pattern string) {
	t.Helper()
	assert.Regexp(t, "(?s)^failed: .*"+pattern, checks[check])
}

// alteredContext writes a changed copy of a context beside it.
func alteredContext(t *testing.T, path string, alter func(*client.Context)) string {
	context, err := client.ReadContext(path)
	require.NoError(t, err)
	alter(&context)
	data, err := context.Marshal()
	require.NoError(t, err)
	altered := filepath.Dir(path) + "/" + rand.Text() + ".yaml"
	require.NoError(t, os.WriteFile(altered, data, 0o600))
	return altered
}

func reaching(address string) func(*client.Context) {
	return func(context *client.Context) { context.Masters = []string{address} }
}

// selfSigned returns a certificate for one address and its key, in PEM. It is a year old.
func selfSigned(t *testing.T, address string, left time.Duration) (cert, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{NotBefore: time.Now().AddDate(-1, 0, 0), NotAfter: time.Now().Add(left), IPAddresses: []net.IP{net.ParseIP(address)}}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	require.NoError(t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}

const doctorTree = `
-- states/top.sls --
base:
  web: [motd]
-- states/motd.sls --
motd:
  test.nop:
    - name: {{ pillar.motd }}
-- states/unused.sls --
{% broken
-- pillar/top.sls --
base:
  '*': [motd]
-- pillar/motd.sls --
motd: hello
`

func TestDoctorNamesEachFaultAndItsRemedy(t *testing.T) {
	t.Parallel()
	f := harness.New(t, doctorTree, "--http-listen", "127.0.0.1:0")
	f.Join("web", "w1")
	admin := f.Path("master/admin.yaml")
	assert.Contains(t, f.Ctl("doctor").Exits(0).Stdout, "11 ok, 0 failed, 0 unchecked")

	t.Run("the way to the master", func(t *testing.T) {
		stranger, _ := selfSigned(t, "127.0.0.1", time.Hour)
		unknown, _, err := client.NewKey()
		require.NoError(t, err)
		for _, c := range []struct{ context, check, pattern string }{
			{f.Path("absent.yaml"), "context", "no such file.*orchctl login"},
			{f.Path("states/top.sls"), "context", "not an operator's context"},
			{alteredContext(t, admin, reaching("https://127.0.0.1")), "address", "not HOST or HOST:PORT"},
			{alteredContext(t, admin, reaching(strings.TrimPrefix(f.Master.URL(), "https://"))), "address", "not that of the page"},
			{alteredContext(t, admin, func(context *client.Context) { context.CA = stranger }), "certificate", "does not trust.*admin.yaml"},
			{alteredContext(t, admin, func(context *client.Context) { context.Key = unknown }), "key", "ask an administrator"},
		} {
			checks := diagnose(t, c.context, 1)
			assertFails(t, checks, c.check, c.pattern)
			for _, later := range []string{"clock", "versions", "masters", "nodes", "tree"} {
				assert.Regexp(t, "^unchecked", checks[later])
			}
		}
		// The test's own folder is closed to others.
		open := "/tmp/orch-" + rand.Text() + ".yaml"
		worthless, err := os.ReadFile(alteredContext(t, admin, func(context *client.Context) { context.Key = unknown }))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(open, worthless, 0o600))
		defer os.Remove(open)
		require.NoError(t, os.Chmod(open, 0o644))
		assertFails(t, diagnose(t, open, 1), "context", "chmod")
	})

	t.Run("one who is no administrator", func(t *testing.T) {
		f.Ctl("operators", "add", "oncall", "--read-only", "--file", f.Path("oncall.yaml")).Exits(0)
		checks := diagnose(t, f.Path("oncall.yaml"), 3)
		assert.Regexp(t, "^ok", checks["clock"])
		assert.Regexp(t, "^unchecked: only an administrator", checks["disk"])
		assert.JSONEq(t, "[]", f.JSON("audit", "--operator", "oncall").Stdout)
	})

	// A test cannot set the machine's clock, so these are the checks of an orchctl that has another.
	t.Run("another clock or version", func(t *testing.T) {
		faults := func(ahead time.Duration, version string) (found []string) {
			now := func() time.Time { return time.Now().Add(ahead) }
			for _, finding := range doctor.Examine(t.Context(), doctor.Options{ContextFile: admin, Version: version, Now: now}) {
				if finding.Status == proto.Finding_FAILED {
					found = append(found, finding.Check+": "+finding.Detail+" "+finding.Remedy)
				}
			}
			return found
		}
		assert.Regexp(t, `^\[clock: the master is \S+ behind this machine.*set-ntp`, faults(5*time.Minute, "dev"))
		assert.Regexp(t, `^\[clock: the master is \S+ ahead of this machine`, faults(-5*time.Minute, "dev"))
		assert.Regexp(t, `^\[certificate: .*one of the two clocks is wrong`, faults(100*24*time.Hour, "dev"))
		assert.Regexp(t, `^\[versions: orchctl is 0.9, and the master dev Install`, faults(0, "0.9"))
	})

	t.Run("the tree", func(t *testing.T) {
		for _, c := range []struct{ file, content, pattern string }{
			{"states/top.sls", "base:\n  web: [mtod]\n", "top file does not render for w1.*mtod"},
			{"states/motd.sls", "motd:\n  test.nop: [\n", `motd.sls:\d.*orchctl lint`},
			{"pillar/motd.sls", "motd: {{ nothing.here }}\n", "the pillar of w1 does not render.*pillar.items"},
		} {
			f.WriteFile(c.file, c.content)
			assertFails(t, diagnose(t, admin, 1), "tree", c.pattern)
			f.Write(doctorTree)
		}
		require.NoError(t, os.Symlink("nowhere", f.Path("states/dangling.sls")))
		assertFails(t, diagnose(t, admin, 1), "tree", "dangling.sls.*remove it")
		require.NoError(t, os.Remove(f.Path("states/dangling.sls")))
		require.NoError(t, os.Rename(f.Path("pillar"), f.Path("away")))
		assertFails(t, diagnose(t, admin, 1), "tree", f.Path("pillar"))
		require.NoError(t, os.Rename(f.Path("away"), f.Path("pillar")))
	})

	t.Run("the certificate for HTTP", func(t *testing.T) {
		for _, c := range []struct {
			address string
			left    time.Duration
			pattern string
		}{{"127.0.0.1", -time.Hour, "expired at"}, {"127.0.0.1", time.Hour, "expires soon"}, {"127.0.0.2", 1000 * time.Hour, "Set http-url"}} {
			cert, key := selfSigned(t, c.address, c.left)
			f.WriteFile("master/http/cert.pem", cert)
			f.WriteFile("master/http/key.pem", key)
			assertFails(t, diagnose(t, admin, 1), "http-certificate", c.pattern)
		}
	})

	f.Ctl("ca", "rotate").Exits(0)
	assertFails(t, diagnose(t, f.Path("oncall.yaml"), 1), "certificate", "orchctl ca refresh")
	f.Minions["w1"].Stop()
	f.AwaitConnected(false, "w1")
	assertFails(t, diagnose(t, admin, 1), "nodes", "not connected: w1")
	older, err := dialAs(t, f, "w1", node("w1"))
	require.NoError(t, err)
	grains, err := wire.Marshal(value.NewDict())
	require.NoError(t, err)
	require.Empty(t, older.call(wire.Hello, &proto.Hello{Session: "s", Version: "0.9", Grains: grains}, &proto.Welcome{}))
	assertFails(t, diagnose(t, admin, 1), "versions", `the minion of w1 \(0.9\)`)
	f.Master.Kill()
	assertFails(t, diagnose(t, admin, 1), "address", "nothing listens at "+f.Address+".*systemctl start")
}

func TestDoctorFindsADiskThatIsNearlyFull(t *testing.T) {
	t.Parallel()
	f := harness.Prepare(t, "")
	f.MasterProgram = f.Path("on-a-small-disk")
	require.NoError(t, os.Mkdir(f.Path("master"), 0o700))
	script := fmt.Sprintf("#!/bin/sh\nexec %s --map-root-user --mount sh -c 'mount -t tmpfs -o size=32m,mode=700 small %s && exec \"$@\"' - %s \"$@\"\n",
		harness.Need(t, "unshare"), f.Path("master"), harness.Program("orch-master"))
	// A file that this process wrote might still be open in a child that it is starting, and could not be run then.
	harness.StartReading(t, strings.NewReader(script), "/bin/sh", "-c", `cat > "$0" && chmod +x "$0"`, f.MasterProgram).Wait().Exits(0)
	f.StartMaster()
	data := fmt.Sprintf("/proc/%d/root%s", f.Master.PID(), f.Path("master"))
	admin := data + "/admin.yaml"
	assert.Regexp(t, "^ok", diagnose(t, admin, 0)["disk"])

	var disk syscall.Statfs_t
	require.NoError(t, syscall.Statfs(data, &disk))
	require.NoError(t, os.WriteFile(data+"/ballast", make([]byte, disk.Bavail*uint64(disk.Bsize)-3<<20), 0o600))
	assertFails(t, diagnose(t, admin, 1), "disk", "MiB free for "+f.Path("master")+" Make room")
	cutOff := diagnose(t, alteredContext(t, admin, reaching("not an address")), 1)
	assertFails(t, cutOff, "disk", "this machine has")
}
