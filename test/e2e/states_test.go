package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

const webTree = `
-- states/top.sls --
base:
  pool: [web]
-- states/web/map.jinja --
{% set web = {'conf': '@DIR@/out/' ~ grains.id ~ '.conf'} %}
-- states/web/web.conf --
port {{ pillar.port }}
password {{ pillar.password }}
-- states/web/init.sls --
{% from 'web/map.jinja' import web with context %}
include: [.folder]
conf:
  file.managed:
    - name: {{ web.conf }}
    - source: salt://web/web.conf
    - template: jinja
    - require: [{file: '@DIR@/out'}]
reload:
  cmd.run:
    - name: echo {{ pillar.password }} | tee -a @DIR@/reloads
    - onchanges: [{file: conf}]
-- states/web/folder.sls --
'@DIR@/out': file.directory
-- pillar/top.sls --
base:
  pool: [web]
-- pillar/web.sls --
port: 80
password: !secret correct-horse-battery
`

// filesHolding returns the files under dir that hold text.
func filesHolding(t *testing.T, dir, text string) (found []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); err == nil && !entry.IsDir() && strings.Contains(string(data), text) {
			found = append(found, path)
		}
		return nil
	}))
	return found
}

func TestApplyPredictsChangesAndThenHasNothingToDo(t *testing.T) {
	t.Parallel()
	// A file that holds a secret has no diff.
	f := harness.New(t, strings.Replace(webTree, "!secret ", "", 1))
	f.Join("pool", "w1")

	f.Ctl("apply", "w1", "--test").Exits(0)
	assert.NoDirExists(t, f.Path("out"))
	f.Ctl("apply", "w1").Exits(0)
	f.Ctl("apply", "w1", "web").Exits(0)
	assert.Equal(t, "port 80\npassword correct-horse-battery\n", f.Read("out/w1.conf"))
	assert.Equal(t, 1, strings.Count(f.Read("reloads"), "\n"))

	// The same size, at once, with no sync command.
	f.WriteFile("pillar/web.sls", strings.Replace(f.Read("pillar/web.sls"), "80", "81", 1))
	predicted := f.Ctl("apply", "w1", "--test").Exits(0).Stdout
	assert.Contains(t, predicted, "-port 80")
	assert.Contains(t, predicted, "+port 81")
	assert.Contains(t, predicted, "cmd.run")
	assert.Contains(t, f.Read("out/w1.conf"), "port 80")

	f.Ctl("apply", "w1", "--pillar", "port=82").Exits(0)
	assert.Contains(t, f.Read("out/w1.conf"), "port 82")
	assert.Contains(t, f.Ctl("apply", "w1", "wbe").Exits(2).Stderr, `there is no SLS "wbe"; did you mean "web"?`)
}

func TestSecretsAreInNoOutputLogOrStoredJob(t *testing.T) {
	t.Parallel()
	f := harness.New(t, webTree)
	f.Join("pool", "w1")
	var shown strings.Builder
	for _, args := range [][]string{
		{"apply", "w1"},
		{"apply", "w1", "--pillar", "password=!secret staple-override"},
		{"exec", "w1", "pillar.items"},
		{"exec", "w1", "test.arg", "key=!secret staple-argument"},
		{"exec", "w1", "state.show_sls", "web/folder", "pillar={unmarked: staple-plain}"},
		{"jobs", "list"},
	} {
		shown.WriteString(f.JSON(args...).Exits(0).Stdout)
	}
	assert.Contains(t, f.Read("out/w1.conf"), "staple-override", "the node got the real value")
	assert.Contains(t, shown.String(), "**********")
	for _, text := range []string{"correct-horse", "staple"} {
		assert.NotContains(t, shown.String()+f.Master.Stderr()+f.Minions["w1"].Stderr(), text)
		assert.Empty(t, filesHolding(t, f.Path("master/log"), text))
		assert.Empty(t, filesHolding(t, f.Path("nodes/w1/data"), text))
	}
	assert.NotEmpty(t, filesHolding(t, f.Path("master/log"), "state.show_sls"), "the search would find what is there")
}

func TestAJobKeepsItsSnapshotThroughAnEditAndARestart(t *testing.T) {
	t.Parallel()
	f := harness.New(t, `
-- states/copy.sls --
wait:
  cmd.run: [{name: {{ pillar.gate | json }} }]
'@DIR@/{{ grains.id }}':
  file.managed: [{source: 'salt://big'}]
`)
	before := strings.Repeat("before\n", 400_000)
	f.WriteFile("states/big", before)
	f.Join("pool", "w1", "w2")
	apply := f.StartCtl("apply", "*", "copy", "--batch", "1", "--pillar", "gate="+gated(f))
	awaitLines(t, f, "started", 1)
	f.WriteFile("states/big", "after\n")
	f.Master.Kill()
	f.WriteFile("open", "")
	f.StartMaster()
	apply.Wait().Exits(0)
	assert.True(t, f.Read("w1") == before && f.Read("w2") == before, "both got the file as it was when the job began")

	f.Ctl("apply", "w1", "copy", "--pillar", "gate=echo").Exits(0)
	assert.Equal(t, "after\n", f.Read("w1"))
}

func TestARepeatedRunFetchesNothing(t *testing.T) {
	t.Parallel()
	f := harness.New(t, webTree)
	f.Join("pool", "w1")
	f.Ctl("apply", "w1").Exits(0)
	// A fetch would have the master repair its copy.
	copies := filesHolding(t, f.Path("master/snapshots"), "port {{ pillar.port }}")
	require.Len(t, copies, 1)
	require.NoError(t, os.WriteFile(copies[0], nil, 0o600))
	f.Ctl("apply", "w1").Exits(0)
	f.Minions["w1"].Kill()
	f.Minions["w1"].Start()
	f.Ctl("apply", "w1").Exits(0)
	assert.Empty(t, filesHolding(t, f.Path("master/snapshots"), "port {{ pillar.port }}"))

	f.Join("pool", "w2")
	f.Ctl("apply", "w2").Exits(0)
	assert.Equal(t, copies, filesHolding(t, f.Path("master/snapshots"), "port {{ pillar.port }}"))
}

func TestThePillarTopFileMayNotTrustANodesOwnGrains(t *testing.T) {
	t.Parallel()
	f := harness.New(t, `
-- states/nothing.sls --
nothing: test.nop
-- pillar/top.sls --
base:
  'G@team:payments': [payments]
-- pillar/payments.sls --
key: only-for-payments
-- nodes/w1/conf/grains --
team: payments
`)
	f.Join("pool", "w1")
	assert.NotContains(t, f.Ctl("exec", "w1", "pillar.items").Stdout, "only-for-payments")
	assert.Contains(t, f.Ctl("apply", "w1", "nothing").Exits(1).Stdout, "harmless-grains")
}

func TestTheMineSharesWhatNodesPublish(t *testing.T) {
	t.Parallel()
	f := harness.New(t, `
-- pillar/top.sls --
base:
  master: [peers]
-- pillar/peers.sls --
peers: {{ salt.saltutil.runner('mine.get', tgt='pool', fun='test.echo') | json }}
`)
	f.Join("pool", "w1")
	f.Join("master", "m1")
	assert.Empty(t, f.JSON("exec", "m1", "pillar.get", "peers").Exits(0).Job().Nodes["m1"].Return)
	f.Ctl("exec", "w1", "mine.send", "test.echo", "hello").Exits(0)
	published := map[string]any{"w1": "hello"}
	assert.Equal(t, published, f.JSON("exec", "m1", "mine.get", "*", "test.echo").Exits(0).Job().Nodes["m1"].Return)
	assert.Equal(t, published, f.JSON("exec", "m1", "pillar.get", "peers").Exits(0).Job().Nodes["m1"].Return)
	assert.Contains(t, f.Ctl("exec", "w1", "mine.get", "I@peers:w1", "test.echo", "tgt_type=compound").Exits(1).Stdout, "cannot match on pillar")
}
