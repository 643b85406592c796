//go:build chaos

package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

// writeVersion writes states and a pillar in which every file says the version.
func writeVersion(f *harness.Fleet, dir, version string) {
	for n := range 300 {
		f.WriteFile(fmt.Sprint(dir, "/states/lib/", n), strings.Repeat(version, 1000+n))
	}
	f.WriteFile(dir+"/pillar/top.sls", "base: {'*': [version]}")
	f.WriteFile(dir+"/pillar/version.sls", "version: "+version)
	f.WriteFile(dir+"/states/a.sls", fmt.Sprintf("%s: {file.managed: [contents: '%s{{ pillar.version }}']}", f.Path("out/a"), version))
	f.WriteFile(dir+"/states/z.sls", fmt.Sprintf("%s: {file.managed: [source: 'salt://lib/299']}\n%s: {file.managed: [contents: %s]}", f.Path("out/lib"), f.Path("out/z"), version))
}

// raceJobs changes the tree from one version to the other during each job, which must see just one.
func raceJobs(t *testing.T, f *harness.Fleet, switchTo func(version string) error) {
	t.Helper()
	require.NoError(t, os.Mkdir(f.Path("out"), 0o755))
	for _, folder := range []string{"states", "pillar"} {
		require.NoError(t, os.Remove(f.Path(folder)))
		require.NoError(t, os.Symlink("live/"+folder, f.Path(folder)))
	}
	f.StartMaster()
	f.Join("pool", "w1")
	for round := range 30 {
		var writer sync.WaitGroup
		writer.Go(func() {
			time.Sleep(rand.N(60 * time.Millisecond))
			assert.NoError(t, switchTo([]string{"B", "A"}[round%2]))
		})
		result := f.Ctl("apply", "w1", "a,z")
		writer.Wait()
		result.Exits(0)
		version := strings.TrimSpace(f.Read("out/z"))
		require.Equal(t, version+version+"\n", f.Read("out/a"), "round %d", round)
		require.Equal(t, strings.Repeat(version, 1299), f.Read("out/lib"), "round %d", round)
	}
}

func runIn(dir string, words ...string) error {
	command := exec.Command(words[0], words[1:]...)
	command.Dir, command.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "GIT_CONFIG_NOSYSTEM=1"}
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%v: %w: %s", words, err, output)
	}
	return nil
}

func TestStressJobsRaceASwappedLink(t *testing.T) {
	t.Parallel()
	f := harness.Prepare(t, "")
	writeVersion(f, "A", "A")
	writeVersion(f, "B", "B")
	require.NoError(t, os.Symlink("A", f.Path("live")))
	raceJobs(t, f, func(version string) error {
		if err := os.Symlink(version, f.Path("next")); err != nil {
			return err
		}
		return os.Rename(f.Path("next"), f.Path("live"))
	})
}

func TestStressJobsRaceGitCheckout(t *testing.T) {
	t.Parallel()
	f := harness.Prepare(t, "")
	git := func(words ...string) error {
		return runIn(f.Path("live"), append([]string{"git", "-c", "user.name=test", "-c", "user.email=test@example.com"}, words...)...)
	}
	for _, version := range []string{"B", "A"} {
		writeVersion(f, "live", version)
		for _, words := range [][]string{{"init"}, {"add", "."}, {"commit", "-m", version}, {"tag", version}} {
			require.NoError(t, git(words...))
		}
	}
	raceJobs(t, f, func(version string) error { return git("checkout", version) })
}

// It copies as rsync does: file by file, each under a hidden name until it is whole.
func TestStressJobsRaceACopyOverTheTree(t *testing.T) {
	t.Parallel()
	f := harness.Prepare(t, "")
	writeVersion(f, "A", "A")
	writeVersion(f, "B", "B")
	writeVersion(f, "live", "A")
	raceJobs(t, f, func(version string) error {
		from := os.DirFS(f.Path(version))
		return fs.WalkDir(from, ".", func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			data, err := fs.ReadFile(from, name)
			if err != nil {
				return err
			}
			place := f.Path("live/" + name)
			hidden := filepath.Join(filepath.Dir(place), "."+entry.Name()+".x7Kq2Z")
			if err := os.WriteFile(hidden, data, 0o600); err != nil {
				return err
			}
			time.Sleep(time.Millisecond)
			return os.Rename(hidden, place)
		})
	})
}

func TestStressAFileThatIsBeingWrittenIsNotInstalled(t *testing.T) {
	t.Parallel()
	const pieces, piece = 200, 16 << 10
	f := harness.New(t, "-- states/app.sls --\n'@DIR@/conf': {file.managed: [source: 'salt://conf', show_changes: false]}\n")
	f.Join("pool", "w1")
	for _, letter := range []byte("abcde") {
		file, err := os.Create(f.Path("states/conf"))
		require.NoError(t, err)
		job := f.StartCtl("apply", "w1", "app")
		for range pieces {
			_, err := file.Write(bytes.Repeat([]byte{letter}, piece))
			require.NoError(t, err)
			time.Sleep(3 * time.Millisecond)
		}
		require.NoError(t, file.Close())
		job.Wait().Exits(0)
		require.Equal(t, pieces*piece, strings.Count(f.Read("conf"), string(letter)))
	}
}

func TestStressATreeThatNeverSettlesIsRefused(t *testing.T) {
	t.Parallel()
	f := harness.New(t, portTree)
	f.Join("pool", "w1")
	f.WriteFile("states/busy.log", "")
	job := f.StartCtl("apply", "w1")
	for job.Running() {
		f.WriteFile("states/busy.log", "")
		time.Sleep(20 * time.Millisecond)
	}
	refused := job.Wait().Exits(2)
	assert.Contains(t, refused.Stderr, "waiting for it to settle")
	assert.Contains(t, refused.Stderr, "is being written")
}

func TestStressALargeNewFileHoldsUpOnlyItsOwnJobs(t *testing.T) {
	t.Parallel()
	const size = 2 << 30
	f := harness.New(t, portTree)
	f.Join("pool", "w1")
	f.WriteFile("states/image", "")
	require.NoError(t, os.Truncate(f.Path("states/image"), size))
	isStored := func() bool {
		info, err := os.Stat(f.Path("master/snapshots/" + zerosSum))
		return err == nil && info.Size() == size
	}
	f.Ctl("apply", "w1").Exits(0)
	assert.False(t, isStored(), "the job waited for a file that it does not use")
	hashed := f.StartCtl("exec", "w1", "cp.hash_file", "salt://image").WaitFor(10 * time.Minute).Exits(0)
	assert.Contains(t, hashed.Stdout, zerosSum)
	assert.True(t, isStored())
}

// zerosSum is the SHA-256 of 2 GiB of zeros.
const zerosSum = "a7c744c13cc101ed66c29f672f92455547889cc586ce6d44fe76ae824958ea51"

func TestStressTheFirstJobOnManyFilesShowsProgress(t *testing.T) {
	t.Parallel()
	f := harness.New(t, portTree)
	f.Join("pool", "w1")
	for n := range 50_000 {
		name := f.Path(fmt.Sprint("states/many/", n/500, "/", n))
		require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
		require.NoError(t, os.WriteFile(name, fmt.Append(nil, n), 0o644))
	}
	began := time.Now()
	first := f.StartCtl("apply", "w1").WaitFor(10 * time.Minute).Exits(0)
	took := time.Since(began)
	if took > 10*time.Second {
		assert.Contains(t, first.Stderr, "The master is")
	}
	assert.Equal(t, "port 8443\n", f.Read("port"))
	began = time.Now()
	f.Ctl("apply", "w1").Exits(0)
	t.Logf("the first job took %v and the second %v; the first said:\n%s", took, time.Since(began), first.Stderr)
}
