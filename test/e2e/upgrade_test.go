package e2e

import (
	"archive/zip"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

var fixtureFile = flag.String("write-fixture", "", "have the programs in TEST_ORCH_BIN write the data folders of a fleet to this zip `file`")

// portableTree is updateTree for a fleet that moves: the static grain dir says where it is.
func portableTree() string { return strings.ReplaceAll(updateTree, "@DIR@", "{{ grains.dir }}") }

func placeNodes(f *harness.Fleet, ids ...string) {
	for _, id := range ids {
		f.WriteFile("nodes/"+id+"/conf/grains", "release: v1\nboot_id: first\nreboot_required: false\ndir: "+f.Dir+"\n")
	}
}

// The fixture is an update that a crash cut short: m1 is done, the result of w1's highstate is only in
// its journal, and w2 has not begun. A checkpoint lies in the middle of it. Its keys guard nothing.
func TestWriteFixture(t *testing.T) {
	if *fixtureFile == "" {
		t.Skip("it is for a release that has a new format")
	}
	f := harness.New(t, portableTree())
	placeNodes(f, "m1", "w1", "w2")
	f.Join("master", "m1")
	f.Join("pool", "w1", "w2")
	f.Minion("stranger").Launch()
	f.Minions["stranger"].AwaitOutput("orchctl keys accept")
	f.Minions["stranger"].Stop()
	for _, name := range []string{"kept", "revoked"} {
		f.Ctl("operators", "add", name, "--file", f.Path(name+".yaml"), "--target", "w*", "--function", "test.ping").Exits(0)
	}
	f.Ctl("operators", "revoke", "revoked").Exits(0)
	f.WriteFile("pillar/release.sls", f.Read("pillar/release.sls")+"password: '"+encrypt(t, f, "hunter22")+"'\n")
	f.WriteFile("job", f.JSON("exec", "*", "cmd.run", "echo from before").Exits(0).Job().Job)
	f.WriteFile("hold-m1", "")
	f.WriteFile("hold-w1", "")
	f.WriteFile("run", detachRun(f, "update"))
	awaitRunLog(t, f, "m1 highstate v2")
	passCheckpoint(f, "w2")
	require.NoError(t, os.Remove(f.Path("hold-m1")))
	awaitRunLog(t, f, "w1 highstate v2")
	f.Master.Kill()
	require.NoError(t, os.Remove(f.Path("hold-w1")))
	for _, id := range []string{"m1", "w1", "w2"} {
		f.Minions[id].Stop().Exits(0)
	}
	require.NoError(t, os.RemoveAll(f.Path("nodes/stranger")))
	require.NoError(t, os.RemoveAll(f.Path("master/backup.sock")))

	file, err := os.Create(*fixtureFile)
	require.NoError(t, err)
	archive := zip.NewWriter(file)
	require.NoError(t, archive.AddFS(os.DirFS(f.Dir)))
	require.NoError(t, archive.Close())
	require.NoError(t, file.Close())
}

func unpackFixture(t *testing.T, path string) *harness.Fleet {
	t.Parallel()
	f := harness.Prepare(t, "")
	archive, err := zip.OpenReader(path)
	require.NoError(t, err)
	defer archive.Close()
	require.NoError(t, os.CopyFS(f.Dir, archive))
	return f
}

func TestTheDataFoldersOfEveryFormatOpenAndResume(t *testing.T) {
	fixtures, err := filepath.Glob("testdata/format*.zip")
	require.NoError(t, err)
	require.NotEmpty(t, fixtures)
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			f := unpackFixture(t, fixture)
			placeNodes(f, "m1", "w1", "w2")
			f.StartMaster()
			// Before any new job, which would find these past retention.
			assert.Equal(t, "from before", f.JSON("jobs", "show", f.Read("job")).Job().Nodes["w2"].Return)
			assert.Regexp(t, `stranger +waiting`, f.Ctl("keys", "list").Exits(0).Stdout)
			assert.Equal(t, []string{"master"}, f.Nodes()["m1"].Roles)

			for _, id := range []string{"m1", "w2", "w1"} {
				f.Minion(id).Start()
			}
			f.Ctl("runs", "watch", f.Read("run")).Exits(0)
			want := []string{"m1 migration v1", "m1 highstate v2", "w1 migration v1", "w1 highstate v2", "w2 migration v1", "w2 highstate v2"}
			assert.Equal(t, want, runLog(f))
			// The ledger keeps the migration from running again on a node that is put back.
			f.Ctl("exec", "m1", "grains.setval", "release", "v1").Exits(0)
			f.Ctl("run", "update", "--trust-ledger").Exits(0)
			assert.Equal(t, append(want, "m1 highstate v2"), runLog(f))
			checkOperatorsAndSecrets(t, f)
		})
	}
}

func checkOperatorsAndSecrets(t *testing.T, f *harness.Fleet) {
	moved := func(name string) operator {
		f.WriteFile(name, regexp.MustCompile(`127\.[0-9.]+:[0-9]+`).ReplaceAllString(f.Read(name), f.Address))
		return operator{t, f.Path(name)}
	}
	kept := moved("kept.yaml")
	kept.ctl("exec", "w1", "test.ping").Exits(0)
	kept.ctl("exec", "m1", "test.ping").Exits(2)
	moved("revoked.yaml").isRefused("revoked", "exec", "w1", "test.ping")
	f.WriteFile("states/reveal.sls", f.Path("password")+":\n  file.managed: [contents_pillar: password]\n")
	f.Ctl("apply", "w1", "reveal").Exits(0)
	assert.Equal(t, "hunter22\n", f.Read("password"))
}

func TestADataFolderOfANewerFormatIsRefusedUntouched(t *testing.T) {
	f := unpackFixture(t, "testdata/format1.zip")
	f.WriteFile("master/layout.json", `{"format":1000,"mode":"standalone"}`)
	require.NoError(t, os.RemoveAll(f.Path("master/log")))
	refusal := harness.Start(t, "orch-master", "--data-dir", f.Path("master"), "--listen", f.Address).Wait().Exits(1)
	assert.Contains(t, refusal.Stderr, "has format 1000: it was written by a newer orch")
	assert.NoDirExists(t, f.Path("master/log"))

	f.WriteFile("nodes/w1/data/format", "1000\n")
	f.WriteFile("nodes/w1/data/journal", "entries of another kind")
	w1 := f.Minion("w1")
	w1.Launch()
	assert.Contains(t, w1.Wait().Exits(1).Stderr, "has format 1000: it was written by a newer orch")
	assert.Equal(t, "entries of another kind", f.Read("nodes/w1/data/journal"))
}

// releasedPrograms builds the programs of the release, unless TEST_ORCH_RELEASED_BIN has them.
func releasedPrograms(t *testing.T) string {
	if dir := os.Getenv(harness.ReleasedBinVariable); dir != "" {
		return dir
	}
	dir, err := buildRelease()
	if errors.Is(err, harness.ErrNoRelease) {
		t.Skip(err)
	}
	require.NoError(t, err)
	return dir
}

// buildRelease puts them beside the programs under test, once for all the tests.
var buildRelease = sync.OnceValues(func() (string, error) {
	dir := harness.Program("released")
	return dir, harness.BuildRelease(dir, "./cmd/...")
})

func TestTheMasterServesTheMinionAndOrchctlOfTheRelease(t *testing.T) {
	released := releasedPrograms(t)
	t.Parallel()
	t.Run("hooks", func(t *testing.T) { checkHooksOfAnOlderMinion(t, filepath.Join(released, "orch-minion")) })
	f := harness.New(t, portableTree())
	placeNodes(f, "w1")
	w1 := f.Minion("w1", "--token", f.Token("--role", "pool"))
	w1.Program = filepath.Join(released, "orch-minion")
	w1.Start()
	assert.Contains(t, f.Ctl("run", "update", "--pillar", "update:on_failure=rollback").Exits(2).Stderr, "the minion of w1 is too old to roll back")
	setUpdate(f, "soak: 0.1, health: [function: test.ping]")
	harness.Start(t, filepath.Join(released, "orchctl"), "--context", f.Path("master/admin.yaml"), "run", "update", "--pillar", "update:restart=system").Wait().Exits(0)
	assert.Equal(t, []string{"w1 migration v1", "w1 highstate v2"}, runLog(f))
	assert.Equal(t, "w1\n", f.Read("reboots"))
	assert.Equal(t, "v2", releaseGrains(f)["w1"])
	checkHoldOnAJob(t, f, "w1")
}

func TestARunThatTheReleaseStartedFinishesUnderThisMaster(t *testing.T) {
	released := releasedPrograms(t)
	t.Parallel()
	f := harness.Prepare(t, portableTree(), "--http-listen", "127.0.0.1:0")
	f.MasterProgram = filepath.Join(released, "orch-master")
	f.StartMaster()
	checkTokens := issueTokensToUpgrade(t, f)
	placeNodes(f, "m1", "w1", "w2")
	for id, role := range map[string]string{"m1": "master", "w1": "pool", "w2": "pool"} {
		minion := f.Minion(id, "--token", f.Token("--role", role))
		minion.Program = filepath.Join(released, "orch-minion")
		minion.Start()
	}
	f.WriteFile("hold-w1", "")
	started := harness.Start(t, filepath.Join(released, "orchctl"), "--context", f.Path("master/admin.yaml"),
		"run", "update", "--detach", "--pillar", "update:restart=system")
	id := strings.TrimSpace(started.Wait().Exits(0).Stdout)
	awaitRunLog(t, f, "w1 highstate v2")
	f.MasterCommand("backup", "master", "backup.zip").Exits(0)
	f.Master.Stop().Exits(0)

	f.MasterProgram = ""
	f.StartMaster()
	require.NoError(t, os.Remove(f.Path("hold-w1")))
	f.Ctl("runs", "watch", id).Exits(0)
	assert.Equal(t, []string{"m1 migration v1", "m1 highstate v2", "w1 migration v1", "w1 highstate v2", "w2 migration v1", "w2 highstate v2"}, runLog(f))
	assert.Equal(t, "m1\nw1\nw2\n", f.Read("reboots"))
	assert.Equal(t, map[string]any{"m1": "v2", "w1": "v2", "w2": "v2"}, releaseGrains(f))
	assert.Empty(t, harness.Alarms(f.Master.Stderr()))
	checkTokens()

	// The release's backup opens too.
	replaceMaster(t, f)
	assert.Equal(t, "paused", f.JSON("runs", "show", id).Run().Status)
}
