package e2e

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"filippo.io/age/armor"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

func encrypt(t *testing.T, f *harness.Fleet, text string, flags ...string) string {
	t.Helper()
	command := exec.Command(harness.Program("orchctl"), append([]string{"--config", os.DevNull, "--context", f.Path("master/admin.yaml"), "-o", "text", "secret", "encrypt"}, flags...)...)
	command.Stdin = strings.NewReader(text)
	written, err := command.Output()
	require.NoError(t, err)
	return strings.TrimSpace(string(written))
}

const treeWithAPassword = `
-- pillar/top.sls --
base:
  '*': [db]
-- states/db.sls --
@DIR@/{{ grains.id }}.conf:
  file.managed:
    - contents_pillar: password
`

func TestAnEncryptedValueReachesItsNodeAndIsShownAndStoredNowhere(t *testing.T) {
	t.Parallel()
	const old, password = "the-old-one", `tr0ub4dor: "#ä {{ x }}`
	f := harness.New(t, treeWithAPassword+`
-- states/leak.sls --
printenv WORD; exit 1:
  cmd.run:
    - env: {WORD: {{ pillar.url | json }}}
    - fire_event: true
tell:
  module.run:
    - event.send: [{{ ('told/' ~ pillar.password) | json }}]
-- states/orch/leak.sls --
echo:
  salt.function:
    - name: test.exception
    - tgt: w1
    - arg: [{{ pillar.password | json }}]
`, "--log-level", "debug")
	f.Join("pool", "w1")
	f.WriteFile("w1.conf", old+"\n")
	f.WriteFile("pillar/db.sls", "\ufeff{% set pw = '"+encrypt(t, f, password+"\n")+"' %}\r\npassword: {{ pw }}\r\nurl: \"db://app:{{ pw }}@host\"\r\n")
	events := f.StartCtl("events")
	events.AwaitOutput("Listening")

	shown := f.Ctl("apply", "w1", "db").Exits(0).Stdout
	assert.Equal(t, password+"\n", f.Read("w1.conf"))
	assert.Contains(t, shown, "withheld")
	assert.Equal(t, map[string]any{"password": "**********", "url": "db://app:**********@host"}, f.JSON("exec", "w1", "pillar.items").Exits(0).Job().Nodes["w1"].Return)
	shown += f.Ctl("apply", "w1", "leak").Exits(1).Stdout + f.Ctl("run", "leak").Exits(1).Stdout + f.JSON("jobs", "list").Stdout + f.JSON("audit").Stdout
	events.AwaitOutput("/failed")
	assert.NotContains(t, events.Stdout(), "told/")
	assert.Contains(t, shown, "the event was not sent")
	assert.Contains(t, events.Stdout(), "db://app:**********@host")
	assert.Contains(t, f.Ctl("lint", f.Path("states"), "--pillar", f.Path("pillar")).Exits(0).Stdout, "errors: 0")

	f.Master.Stop()
	shown += events.Stdout() + f.Master.Stderr() + f.Minions["w1"].Stderr()
	for _, dir := range []string{"master", "nodes"} {
		require.NoError(t, filepath.WalkDir(f.Path(dir), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				data, _ := os.ReadFile(path) // the minion may be replacing it
				assert.False(t, bytes.Contains(data, []byte("tr0ub4dor")) || bytes.Contains(data, []byte("AGE-SECRET-KEY")), path)
			}
			return nil
		}))
	}
	assert.NotContains(t, shown, "tr0ub4dor")
	assert.NotContains(t, shown, old)

	f.StartMaster()
	f.AwaitConnected(true, "w1")
	f.WriteFile("w1.conf", "")
	f.Ctl("apply", "w1", "db").Exits(0)
	assert.Equal(t, password+"\n", f.Read("w1.conf"))
}

func TestAValueThatCannotBeDecryptedStopsOnlyItsNodesAndSaysWhy(t *testing.T) {
	t.Parallel()
	f := harness.New(t, treeWithAPassword)
	f.Join("pool", "w1", "w2")
	own, err := age.GenerateX25519Identity()
	require.NoError(t, err)
	var armored bytes.Buffer
	outer := armor.NewWriter(&armored)
	inner, err := age.Encrypt(outer, own.Recipient())
	require.NoError(t, err)
	_, err = io.WriteString(inner, "first line\nsecond line\n")
	require.NoError(t, err)
	require.NoError(t, inner.Close())
	require.NoError(t, outer.Close())
	masters := encrypt(t, f, "for-w2")
	pillar := func(ofW1 string) {
		f.WriteFile("pillar/db.sls", "{% if grains.id == 'w1' %}\npassword: "+ofW1+"\n{% else %}\npassword: "+masters+"\n{% endif %}\n")
	}

	for why, written := range map[string]string{
		"db.sls:2: the encrypted value is damaged":             masters[:len(masters)-8],
		"only a master decrypts !age":                          `!age "quoted"`,
		"db.sls:2: the value was encrypted to a key that this": encrypt(t, f, "x", "--recipient", own.Recipient().String()),
	} {
		pillar(written)
		nodes := f.JSON("apply", "*", "db").Exits(1).Job().Nodes
		assert.Equal(t, "ok", nodes["w2"].Status)
		assert.Contains(t, fmt.Sprint(nodes["w1"].Return), why)
		assert.NoFileExists(t, f.Path("w1.conf"))
	}

	f.WriteFile("key.txt", "# created by age-keygen\r\n"+own.String()+"\r\n")
	assert.Equal(t, own.Recipient().String()+"\n", f.Ctl("secret", "import-key", f.Path("key.txt")).Exits(0).Stdout)
	pillar("!age |\n  " + strings.ReplaceAll(armored.String(), "\n", "\n  "))
	f.Ctl("apply", "*", "db").Exits(0)
	assert.Equal(t, "first line\nsecond line\n", f.Read("w1.conf"))
	assert.Equal(t, "for-w2\n", f.Read("w2.conf"))
	assert.NotContains(t, f.JSON("audit").Stdout, own.String())
}

func TestANodeCannotHaveACiphertextDecryptedThroughAGrain(t *testing.T) {
	t.Parallel()
	f := harness.New(t, treeWithAPassword)
	ciphertext := encrypt(t, f, "for-another-node")
	f.WriteFile("pillar/db.sls", "{% if grains.id == 'other' %}\nkey: "+ciphertext+"\n{% endif %}\npassword: {{ grains.wish }}\n")
	f.WriteFile("nodes/w1/conf/grains", "wish: '"+ciphertext+"'\n")
	f.Join("pool", "w1")
	assert.Contains(t, f.Ctl("apply", "w1", "db").Exits(1).Stdout, "db.sls:4: what a node reported would change the shape")
	assert.NoFileExists(t, f.Path("w1.conf"))
}
