package e2e

import (
	"encoding/binary"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

const acknowledgedTokens = 8

// acknowledgeWrites makes tokens, and last of all revokes the operator that it returns.
func acknowledgeWrites(t *testing.T, f *harness.Fleet) operator {
	eve := addOperator(t, f, "eve", "--admin")
	for range acknowledgedTokens {
		f.Token("--role", "acknowledged")
	}
	f.Ctl("operators", "revoke", "eve").Exits(0)
	return eve
}

func checkNothingIsForgotten(t *testing.T, f *harness.Fleet, eve operator) {
	t.Helper()
	assert.Equal(t, acknowledgedTokens, strings.Count(f.Ctl("token", "list").Exits(0).Stdout, "acknowledged"))
	eve.isRefused("revoked", "nodes")
}

// recordStarts returns where each record of a block begins.
func recordStarts(block string) (starts []int) {
	for at := 0; at < len(block); at += int(binary.LittleEndian.Uint32([]byte(block[at:])) &^ (1 << 31)) {
		starts = append(starts, at)
	}
	return starts
}

// refusalOf starts the single master, which must refuse and change nothing.
func refusalOf(t *testing.T, f *harness.Fleet) string {
	t.Helper()
	before := f.Contents("master")
	refusal := harness.Start(t, "orch-master", "--data-dir", f.Path("master"), "--listen", f.Address).Wait().Exits(1).Stderr
	assert.True(t, assert.ObjectsAreEqual(before, f.Contents("master")), "the data folder was changed")
	return refusal
}

// salvageAndRestore follows the way back, and returns what salvage said.
func salvageAndRestore(t *testing.T, f *harness.Fleet) string {
	t.Helper()
	said := f.MasterCommand("salvage", "master", "saved.zip").Exits(0).Stdout
	require.NoError(t, os.Rename(f.Path("master"), f.Path("master.damaged")))
	f.MasterCommand("restore", "master", "saved.zip").Exits(0)
	f.StartMaster()
	return said
}

func TestASingleMasterRefusesADamagedLogAndSalvageSavesIt(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	eve := acknowledgeWrites(t, f)
	f.Master.Kill()
	name := f.Files("master" + harness.LogBlocks)[0]
	good := f.Read(name)
	starts := recordStarts(good)
	flipped := func(offset int, bit byte) string {
		block := []byte(good)
		block[starts[len(starts)/2]+offset] ^= bit
		return string(block)
	}
	for what, block := range map[string]string{
		"body": flipped(60, 1), "length": flipped(0, 1), "sequence": flipped(11, 128),
		"last write": good[:starts[len(starts)-1]], "last byte": good[:len(good)-1], "all": "",
	} {
		f.WriteFile(name, block)
		assert.Regexp(t, "streams/LOG.* is damaged.*orch-master salvage", refusalOf(t, f), what)
	}
	require.NoError(t, os.Rename(f.Path("master/log"), f.Path("away")))
	assert.Contains(t, refusalOf(t, f), "its messages are missing")
	require.NoError(t, os.Rename(f.Path("master/log.mark"), f.Path("mark")))
	assert.Contains(t, refusalOf(t, f), "its messages are missing")
	require.NoError(t, os.Rename(f.Path("away"), f.Path("master/log")))
	require.NoError(t, os.Rename(f.Path("mark"), f.Path("master/log.mark")))

	// A write that a crash tore was never acknowledged.
	f.WriteFile(name, good+good[:starts[1]/2])
	f.StartMaster()
	checkNothingIsForgotten(t, f, eve)
	f.Master.Stop().Exits(0)

	require.NoError(t, f.Damage(name, harness.Flip, 0.5))
	refusalOf(t, f)
	assert.Contains(t, salvageAndRestore(t, f), "Nothing is lost")
	checkNothingIsForgotten(t, f, eve)
}

func TestDamageUnderARunningMasterIsNotBackedUpAndCostsOnlyWhatItHit(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.Join("pool", "w1")
	job := f.JSON("exec", "w1", "cmd.run", "echo unmistakable | tr a-z A-Z").Exits(0).Job().Job
	f.Ctl("token", "create", "--id", "later").Exits(0)
	name := f.Files("master" + harness.LogBlocks)[0]
	block, err := os.OpenFile(f.Path(name), os.O_WRONLY, 0)
	require.NoError(t, err)
	_, err = block.WriteAt([]byte("WRONG"), int64(strings.Index(f.Read(name), "UNMISTAKABLE")))
	require.NoError(t, err)
	require.NoError(t, block.Close())

	f.MasterCommand("backup", "master", "backup.zip").Exits(1)
	assert.NoFileExists(t, f.Path("backup.zip"))
	assert.Regexp(t, "1.blk is damaged.*orch-master salvage", f.Master.Wait().Exits(1).Stderr)
	refusalOf(t, f)
	// It wrote its whole state before it stopped, so what came after the damage is saved too.
	assert.Contains(t, salvageAndRestore(t, f), "1 earlier writes are lost")
	assert.Contains(t, f.Ctl("token", "list").Exits(0).Stdout, "later")
	lost := f.JSON("jobs", "show", job).Job().Nodes["w1"]
	assert.Equal(t, "interrupted", lost.Status)
	assert.Contains(t, lost.Comment, "lost when the master's log was damaged")
	f.AwaitConnected(true, "w1")
	f.Ctl("exec", "w1", "cmd.run", "true").Exits(0)
}

func TestTheOtherFilesOfADataFolderAreNamedAndNeverMadeAnew(t *testing.T) {
	t.Parallel()
	f := harness.New(t, "")
	f.MasterCommand("backup", "master", "backup.zip").Exits(0)
	f.Master.Stop().Exits(0)
	harmEach := func(name string, harms ...harness.Harm) {
		good := f.Read("master/" + name)
		for _, harm := range harms {
			require.NoError(t, f.Damage("master/"+name, harm, 0.5))
			refusal := harness.Start(t, "orch-master", "--data-dir", f.Path("master"), "--listen", f.Address).Wait().Exits(1).Stderr
			assert.Contains(t, refusal, f.Path("master/"+name), harm.Name)
			assert.Equal(t, harm.Name != harness.Lose.Name, f.Read("master/"+name) != "", "%s %s", harm.Name, name)
			f.WriteFile("master/"+name, good)
		}
	}
	for _, name := range []string{"layout.json", "seal.key", "ca.pem", "signing-ca.pem"} {
		harmEach(name, harness.Harms()...)
	}
	harmEach("admin.key", harness.Flip, harness.Truncate)
	harmEach("checksums", harness.Flip, harness.Truncate)

	require.NoError(t, os.Remove(f.Path("master/signing-ca.pem")))
	assert.Contains(t, salvageAndRestore(t, f), "signing-ca.pem is missing. The backup has a new one")
	f.Master.Stop().Exits(0)

	require.NoError(t, os.RemoveAll(f.Path("master")))
	f.MasterCommand("restore", "master", "backup.zip").Exits(0)
	harmEach("restored.log", harness.Harms()...)
	harmEach("seal.key", harness.Harms()...)
	f.StartMaster()

	f.WriteFile("renamed.zip", strings.ReplaceAll(f.Read("backup.zip"), "seal.key", "seam.key"))
	assert.Contains(t, f.MasterCommand("restore", "new", "renamed.zip").Exits(1).Stderr, "damaged: it lacks seal.key")
}

func TestAMinionNamesItsDamagedFiles(t *testing.T) {
	f := fleetAtV1(t, "", "w1")
	w1 := f.Minions["w1"]
	f.Ctl("exec", "w1", "grains.setval", "release", "v2").Exits(0)
	w1.Stop().Exits(0)
	for name, harms := range map[string][]harness.Harm{
		"grains.yaml": harness.Harms(), "node.key": {harness.Flip, harness.Truncate}, "ca.pem": {harness.Truncate},
	} {
		name = "nodes/w1/data/" + name
		good := f.Read(name)
		for _, harm := range harms {
			require.NoError(t, f.Damage(name, harm, 0.7))
			w1.Launch()
			assert.Contains(t, w1.Wait().Exits(1).Stderr, f.Path(name), harm.Name)
			f.WriteFile(name, good)
		}
	}
	w1.Start()
	assert.Equal(t, "v2", releaseGrains(f)["w1"])
}

func TestADamagedJournalNeverHasAJobRunTwice(t *testing.T) {
	t.Parallel()
	for _, harm := range harness.Harms() {
		t.Run(harm.Name, func(t *testing.T) {
			f := fleetAtV1(t, "", "w1")
			w1 := f.Minions["w1"]
			f.WriteFile("hold", "")
			job := f.StartCtl("-o", "json", "exec", "w1", "cmd.run", "cd '"+f.Dir+"'; echo ran >> runs; while [ -e hold ]; do sleep 0.1; done")
			harness.Await(t, "the job to start", func() bool { return f.Read("runs") != "" })
			f.Master.Kill()
			require.NoError(t, os.Remove(f.Path("hold")))
			w1.AwaitOutput("job done")
			w1.Stop().Exits(0)
			require.NoError(t, f.Damage("nodes/w1/data/journal", harm, 0.8))
			w1.Launch()
			f.StartMaster()
			assert.Equal(t, "interrupted", job.Wait().Exits(1).Job().Nodes["w1"].Status)
			f.Ctl("exec", "w1", "cmd.run", "true").Exits(0)
			assert.Equal(t, "ran\n", f.Read("runs"))
		})
	}
}
