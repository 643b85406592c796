package e2e

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

const treeThatWritesItsPillar = `
-- pillar/top.sls --
base: {'*': [secrets]}
-- states/dump.sls --
@DIR@/pillar.json:
  file.serialize: [dataset_pillar: site, serializer: json]
`

// receives checks what w1 gets under the pillar key site, and that no text in it that starts with "pw" is shown.
func receives(t *testing.T, f *harness.Fleet, want string) {
	t.Helper()
	shown := f.Ctl("apply", "w1", "dump").Exits(0).Stdout + f.Ctl("exec", "w1", "pillar.items").Exits(0).Stdout
	assert.JSONEq(t, want, f.Read("pillar.json"))
	assert.NotContains(t, shown+f.Master.Stderr(), "pw-")
}

// isStopped checks that no state runs, and why.
func isStopped(t *testing.T, f *harness.Fleet, why string, flags ...string) {
	t.Helper()
	before := f.Read("pillar.json")
	shown := f.Ctl(append([]string{"apply", "w1", "dump"}, flags...)...).Exits(1).Stdout
	assert.Contains(t, shown, why)
	assert.NotContains(t, shown, "pw-")
	assert.Equal(t, before, f.Read("pillar.json"))
}

func TestPillarThatGPGAndSOPSEncrypted(t *testing.T) {
	t.Parallel()
	harness.Need(t, "gpg")
	trial := t.TempDir() + "/states"
	f := harness.New(t, treeThatWritesItsPillar, "--states", "trial="+trial)
	harness.Tool(t, nil, "", "cp", "-r", f.Path("states"), trial)
	f.Join("web", "w1")

	// The agent's socket needs a short path.
	home, err := os.MkdirTemp("", "gpg")
	require.NoError(t, err)
	t.Cleanup(func() {
		harness.Tool(t, nil, "", "gpgconf", "--homedir", home, "--kill", "gpg-agent")
		os.RemoveAll(home)
	})
	gpg := func(input string, args ...string) string {
		return harness.Tool(t, nil, input, "gpg", append([]string{"--homedir", home, "--batch", "--armor", "--trust-model", "always"}, args...)...)
	}
	gpg("Key-Type: RSA\nKey-Length: 2048\nName-Real: older\n%no-protection\n", "--generate-key")
	gpg("", "--passphrase", "", "--quick-generate-key", "newer", "future-default")
	message := gpg("pw-one: #{{ x }}\n", "--encrypt", "-r", "older")
	block := "|\n      " + strings.ReplaceAll(message, "\n", "\n      ")
	inline := strings.ReplaceAll(strings.TrimSpace(gpg("pw-two", "--encrypt", "-r", "newer")), "\n", `\n`)

	t.Run("gpg", func(t *testing.T) {
		f.WriteFile("pillar/secrets.sls", strings.ReplaceAll("#!jinja|yaml|gpg\nsite:\n  list:\n    - "+block+"\n  url: 'db://{{ grains.id }}:"+inline+"@db'\n", "\n", "\r\n"))
		isStopped(t, f, "site:list:0: the PGP message is for a key that this master lacks")
		f.WriteFile("public.asc", gpg("", "--export"))
		assert.Contains(t, f.Ctl("secret", "import-key", f.Path("public.asc")).Exits(2).Stderr, "holds no secret key")
		harness.Tool(t, nil, gpg("", "--export-secret-keys"), harness.Program("orchctl"), "--config", os.DevNull, "--context", f.Path("master/admin.yaml"), "secret", "import-key", "-")
		f.Master.Stop()
		f.StartMaster()
		f.AwaitConnected(true, "w1")
		receives(t, f, `{"list": ["pw-one: #{{ x }}"], "url": "db://w1:pw-two@db"}`)
		isStopped(t, f, "the environment trial gets no secrets", "--env", "trial")
		assert.Contains(t, f.Ctl("lint", f.Path("states"), "--pillar", f.Path("pillar")).Exits(0).Stdout, "errors: 0")
		f.WriteFile("pillar/secrets.sls", "site: '"+inline[:len(inline)-30]+"'")
		isStopped(t, f, "cut short")
	})
	t.Run("a node cannot have a message decrypted", func(t *testing.T) {
		f.WriteFile("nodes/w1/conf/grains", "note: '"+inline+"'\n")
		f.Ctl("exec", "w1", "grains.items").Exits(0)
		f.WriteFile("pillar/secrets.sls", "#!jinja|yaml|gpg\nsite: {note: {{ grains.note | json }}}")
		f.Ctl("apply", "w1", "dump").Exits(0)
		assert.Contains(t, f.Read("pillar.json"), "BEGIN PGP MESSAGE")
	})
	t.Run("sops", func(t *testing.T) {
		recipient := strings.TrimSpace(f.Ctl("secret", "recipient").Exits(0).Stdout)
		sops := func(format, text string) string {
			return harness.Tool(t, nil, text, "sops", "--encrypt", "--age", recipient, "--input-type", format, "--output-type", format, "/dev/stdin")
		}
		whole := sops("yaml", "# a comment\nsite: {password: 'pw-é {{ x }}: #', port: 5432, tls: true, word: 'no', hosts: [pw-a], mode_unencrypted: strict}")
		f.WriteFile("pillar/secrets.sls", whole)
		receives(t, f, `{"password": "pw-é {{ x }}: #", "port": 5432, "tls": true, "word": "no", "hosts": ["pw-a"], "mode_unencrypted": "strict"}`)
		assert.Equal(t, "strict", f.JSON("exec", "w1", "pillar.get", "site:mode_unencrypted").Exits(0).Job().Nodes["w1"].Return)
		isStopped(t, f, "the environment trial gets no secrets", "--env", "trial")
		assert.Contains(t, f.Ctl("lint", f.Path("states"), "--pillar", f.Path("pillar")).Exits(0).Stdout, "errors: 0")

		f.WriteFile("pillar/db.json", sops("json", `{"tier": "live", "password": "pw-b: #", "unused": "pw-c"}`))
		f.WriteFile("pillar/server.key", sops("binary", "pw-line one\npw-line two\n"))
		f.WriteFile("pillar/secrets.sls", `{% import_json 'db.json' as db %}{% import_text 'server.key' as key %}
site:
  key: {{ key }}
  {% if db.tier == 'live' %}password: {{ db.password }}{% endif %}`)
		receives(t, f, `{"key": "pw-line one\npw-line two\n", "password": "pw-b: #"}`)
		f.WriteFile("pillar/secrets.sls", strings.Replace(whole, "strict", "loose", 1))
		isStopped(t, f, "secrets.sls: sops cannot decrypt it (exit status 51): MAC mismatch.\n")
		values, _, _ := strings.Cut(whole, "sops:")
		f.WriteFile("pillar/secrets.sls", values)
		isStopped(t, f, "has lost its `sops` key")
	})
}

// startVault starts a real one, which keeps everything in memory. It returns its address, and its own client.
func startVault(t *testing.T, dir string) (address string, vault func(input string, args ...string) string) {
	host := harness.LoopbackHost()
	server := exec.CommandContext(t.Context(), harness.Need(t, "vault"), "server", "-dev-tls", "-dev-tls-cert-dir="+dir, "-dev-tls-san="+host, "-dev-no-store-token",
		"-dev-root-token-id=root", "-dev-listen-address="+host+":8200")
	server.Env, server.SysProcAttr = []string{"HOME=" + dir}, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output, err := os.Create(dir + "/log")
	require.NoError(t, err)
	defer output.Close()
	server.Stdout = output
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // it has been killed
	harness.Await(t, "Vault", func() bool {
		said, _ := os.ReadFile(dir + "/log")
		return strings.Contains(string(said), "Root Token")
	})
	address = "https://" + host + ":8200"
	settings := map[string]string{"VAULT_ADDR": address, "VAULT_TOKEN": "root", "VAULT_CACERT": dir + "/vault-ca.pem", "HOME": dir}
	return address, func(input string, args ...string) string { return harness.Tool(t, settings, input, "vault", args...) }
}

func TestPillarFromVaultAndCommands(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	harness.Need(t, "python3")
	address, vault := startVault(t, dir)
	vault("", "secrets", "enable", "-path=old", "-version=1", "kv")
	vault("", "auth", "enable", "approle")
	vault(`path "secret/data/shop/*" {capabilities = ["read"]} path "old/*" {capabilities = ["read"]}`, "policy", "write", "orch", "-")
	// A token that is good for so few requests has the master log in again and again.
	vault("", "write", "auth/approle/role/orch", "role_id=orch", "token_policies=orch", "token_num_uses=3")
	secretID := vault("", "write", "-f", "-field=secret_id", "auth/approle/role/orch/secret-id")
	vault("", "kv", "put", "secret/shop/db", "password=pw-db: #")
	vault("", "kv", "put", "old/roles/web", "token=pw-web")
	f := harness.Prepare(t, treeThatWritesItsPillar+`
-- pillar/secrets.sls --
roles: {{ grains.roles + ['none'] }}
site:
  db: {{ salt['vault'].read_secret('secret/shop/db', 'password') }}
  spare: {{ salt['vault.read_secret']('secret/shop/spare', 'password', default='unset') }}
-- inventory.sh --
echo "site: {rack: pw-rack-$1}"
-- states/_pillar/own.py --
def ext_pillar(minion_id, pillar, prefix):
    return {"site": {"own": prefix + pillar["site"]["token"] + minion_id}}
-- master.yaml --
ext_pillar:
  - vault: {conf: 'path=old/roles/{pillar[roles]}', nesting_key: site}
  - cmd_yaml: sh @DIR@/inventory.sh %s
  - own: {prefix: pw-}
vault-role-id: orch
vault-secret-id-file: @DIR@/secret-id
`, "--vault-addr", address, "--vault-ca", dir+"/vault-ca.pem", "--states", "trial="+dir+"/trial")
	f.WriteFile("secret-id", secretID+"\r\n")
	harness.Tool(t, nil, "", "cp", "-r", f.Path("states"), dir+"/trial")
	f.SetMasterEnvironment(map[string]string{"ORCH_CONFIG": f.Path("master.yaml")})
	f.StartMaster()
	f.Join("web", "w1")

	const others = `"spare": "unset", "token": "pw-web", "rack": "pw-rack-w1", "own": "pw-pw-webw1"}`
	receives(t, f, `{"db": "pw-db: #", `+others)
	vault("", "kv", "put", "secret/shop/db", "password=pw-rotated")
	receives(t, f, `{"db": "pw-rotated", `+others)
	isStopped(t, f, "the environment trial gets no secrets", "--env", "trial")
	isStopped(t, f, "the environment trial gets no secrets", "--env", "trial", "--pillar-env", "base")
	assert.Contains(t, f.Ctl("exec", "w1", "vault.read_secret", "secret/shop/db").Exits(1).Stdout, "only the master talks to Vault")

	for script, why := range map[string]string{"echo 'site: pw-half'; exit 3": "exit status 3", "true": "printed nothing", "echo 'a: [pw-x'": "not valid YAML", "echo pw-x": "must print a mapping"} {
		f.WriteFile("inventory.sh", script)
		isStopped(t, f, why)
	}
	for call, why := range map[string]string{
		"'secret/shop/gone'": "no such secret", "'secret/other', default='x'": "permission denied", "'secret/shop/' ~ grains.os": "cannot choose a secret",
		"'secret/shop/../other'": "not a path", "'cubbyhole/x'": "only kv is read",
	} {
		f.WriteFile("pillar/secrets.sls", "site: {{ salt['vault.read_secret']("+call+") }}")
		isStopped(t, f, why)
	}
	vault("", "operator", "seal")
	f.WriteFile("pillar/secrets.sls", "site: {{ salt['vault.read_secret']('secret/shop/db', default='x') }}")
	isStopped(t, f, "sealed")
}
