package saltconfig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func site(t *testing.T, archive string) string {
	dir := t.TempDir()
	for _, file := range txtar.Parse([]byte(archive)).Files {
		name := filepath.Join(dir, file.Name)
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		require.NoError(t, os.WriteFile(name, []byte(strings.ReplaceAll(string(file.Data), "@DIR@", dir)), 0o644))
	}
	return dir
}

const wholeSite = `
-- salt/master --
interface: 10.0.0.1
worker_threads: 9
renderer: jinja | yaml | gpg
pillar_merge_lists: true
mysql.pass: hunter22
fileserver_backend: [roots, gitfs, s3fs]
nodegroups: {replaced: x}
include: extra
-- salt/extra --
vault: {url: 'https://vault.example.org', auth: {method: approle, role_id: salt, secret_id: hunter22}}
-- salt/master.d/a.conf --
file_roots:
  base: [@DIR@/base, '@DIR@/formulas/*']
  dev: [@DIR@/dev]
pillar_roots: {base: [@DIR@/pillar]}
gitfs_base: main
gitfs_remotes:
  - https://git.example.org/ops.git: [root: salt, user: me, password: 'hunter22#,']
  - git@git.example.org:nginx.git: [base: v2, privkey: /root/key]
  - https://me:hunter22@git.example.org/mounted.git: [mountpoint: 'salt://deep']
ext_pillar:
  - git: [__env__ ssh://git@git.example.org/pillar.git]
  - cmd_yaml: inventory %s
nodegroups:
  web: G@role:web and not web9
  pair: [a, b]
  nested: [N@web, or, N@pair]
  range: R@%cluster
-- salt/master.d/b.conf --
ext_pillar:
  - vault: path=secret/salt
  - own: {a: 1}
  - consul: default
reactor:
  - 'salt/minion/*/start': [@DIR@/base/reactor/start.sls, @DIR@/reactor/log.sls]
  - gone: [@DIR@/nothing.sls]
schedule:
  nightly: {function: state.orchestrate, args: [orch.nightly], hours: 24, maxrunning: 1}
  ping: {function: salt.execute, args: ['*', test.ping], minutes: 5}
  cache: {function: fileserver.update, seconds: 60}
  once: {function: state.orch, args: [orch.x], when: 5pm}
-- salt/master.d/ignored.rpmsave --
{{ not yaml
-- salt/gpgkeys/pubring.kbx --
-- base/_pillar/own.py --
-- formulas/one/x.sls --
-- dev/x.sls --
-- pillar/top.sls --
-- reactor/log.sls --
reaction
`

func TestAWholeSiteIsTranslated(t *testing.T) {
	dir := site(t, wholeSite)
	imported, err := Translate(dir+"/salt", dir+"/orch/from-salt")
	require.NoError(t, err)
	written, err := imported.Write(dir + "/orch/master.yaml")
	require.NoError(t, err)
	assert.Len(t, written, 4)
	read := func(name string) string {
		data, err := os.ReadFile(filepath.Join(dir, "orch", name))
		require.NoError(t, err)
		return strings.ReplaceAll(string(data), dir, "DIR")
	}
	assert.YAMLEq(t, `
listen: 10.0.0.1:4507
states:
  - base=DIR/base
  - base=DIR/formulas/one
  - dev=DIR/dev
  - git+https://me:hunter22%23,@git.example.org/ops.git#main:salt
  - git+git@git.example.org:nginx.git#v2
  - DIR/orch/from-salt/states
pillar: ['git+ssh://git@git.example.org/pillar.git#master', base=DIR/pillar]
secret-envs: [base, dev]
ext-pillar: [cmd_yaml: inventory %s, vault: path=secret/salt, own: {a: 1}, consul: default]
vault-addr: https://vault.example.org
vault-role-id: salt
vault-secret-id-file: DIR/orch/from-salt/vault-secret-id
node-groups: {web: G@role:web and not web9, pair: 'L@a,b', nested: N@web or N@pair}
`, read("master.yaml"))
	assert.YAMLEq(t, `
reactor:
  - salt/minion/*/start: ['salt://reactor/start.sls', 'salt://reactor-from-saltDIR/reactor/log.sls']
schedule:
  nightly: {function: state.orchestrate, args: [orch.nightly], hours: 24}
  ping: {function: test.ping, tgt: '*', tgt_type: glob, minutes: 5}
`, read("from-salt/states/_events/from-salt.yaml"))
	assert.Equal(t, "reaction\n", read("from-salt/states/reactor-from-salt"+dir+"/reactor/log.sls"))
	for _, name := range []string{"master.yaml", "from-salt/vault-secret-id"} {
		info, err := os.Stat(filepath.Join(dir, "orch", name))
		require.NoError(t, err)
		assert.Zero(t, info.Mode()&0o007, name)
	}

	told := strings.Join(append(imported.Left, imported.Steps...), "\n")
	for _, want := range []string{
		"master: pillar_merge_lists: THE PILLAR MAY DIFFER", "master: mysql.pass: orch has no such setting", "s3fs are not served", "privkey does not carry over",
		"mounted.git is left out", "range is left out", "consul is not built in", "nothing.sls is left out", "cache is left out", "once is left out",
		"places of base are one tree", "import-key", "d:u:orch:rX " + dir + "/base " + dir + "/formulas/one " + dir + "/dev " + dir + "/pillar\n",
	} {
		assert.Contains(t, told, want)
	}
	assert.NotContains(t, told, "hunter22")
	assert.NotContains(t, told, "own is not")
	assert.Equal(t, []string{"worker_threads", "renderer"}, imported.Unneeded)

	_, err = imported.Write(dir + "/orch/other.yaml")
	assert.ErrorContains(t, err, "is there already")
	assert.NoFileExists(t, dir+"/orch/other.yaml")
}

func TestSettingsThatCannotBeReadAreRefused(t *testing.T) {
	for archive, want := range map[string]string{
		"-- salt/minion --\n":                          "there is no",
		"-- salt/master --\n- a":                       "want lines of",
		"-- salt/master --\ninclude: master":           "includes itself",
		"-- salt/master.d/a.conf --\nuser: a\nuser: b": "a.conf:2: ",
	} {
		_, err := Translate(site(t, archive)+"/salt", "")
		assert.ErrorContains(t, err, want)
	}
}

func TestWhatWouldReachNodesOtherwiseIsNamed(t *testing.T) {
	for settings, want := range map[string]string{
		"gitfs_password: sdb://vault/git":                   "gitfs_password: an sdb:// address is not looked up",
		"ext_pillar: [own: {token: 'sdb://env/TOKEN'}]":     "ext_pillar: an sdb:// address is not looked up",
		"decrypt_pillar_default: nacl":                      "only PGP messages are decrypted",
		"ext_pillar: [git: [main https://h.example/p.git]]": "only the nodes in main get it",
	} {
		imported, err := Translate(site(t, "-- salt/master --\n"+settings)+"/salt", "")
		require.NoError(t, err)
		assert.Contains(t, strings.Join(imported.Left, "\n"), want)
	}
}
