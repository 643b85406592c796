package backup

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/daemon/datadir"
)

func snapshotName(content string) string {
	return fmt.Sprintf("%s/%x", Snapshots, sha256.Sum256([]byte(content)))
}

func put(t *testing.T, dir, name, content string) {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
}

func contents(t *testing.T, from fs.FS) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(from, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(from, name)
		files[name] = string(data)
		return err
	}))
	return files
}

// whole is what a backup of newSource holds.
func whole() map[string]string {
	return map[string]string{"seal.key": "seal", "ca.pem": "bus", "signing-ca.pem": "signing", snapshotName("top"): "top", Log: "frames"}
}

func newSource(t *testing.T) Source {
	t.Helper()
	source := Source{Dir: t.TempDir(), Warn: func(text string) { t.Error(text) }}
	source.Export = func(to io.Writer) error {
		_, err := io.WriteString(to, "frames")
		return err
	}
	for name, content := range whole() {
		if name != Log {
			put(t, source.Dir, name, content)
		}
	}
	for _, name := range []string{"admin.yaml", "http/key.pem", "log/1.blk", Snapshots + "/partial"} {
		put(t, source.Dir, name, "not carried")
	}
	return source
}

func write(t *testing.T, source Source) []byte {
	t.Helper()
	var file bytes.Buffer
	require.NoError(t, Write(t.Context(), &file, source))
	return file.Bytes()
}

func open(t *testing.T, file []byte) *zip.Reader {
	t.Helper()
	archive, err := zip.NewReader(bytes.NewReader(file), int64(len(file)))
	require.NoError(t, err)
	return archive
}

func restore(t *testing.T, dir string, given ...string) error {
	t.Helper()
	unlock, err := datadir.Lock(dir, "master")
	require.NoError(t, err)
	defer unlock()
	revoked, err := GatherRevoked(dir, given)
	if err != nil {
		return err
	}
	return Extract(open(t, write(t, newSource(t))), dir, revoked)
}

func TestARestoreGivesBackKeysSnapshotsAndTheLog(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, restore(t, dir))
	require.NoError(t, CheckWhole(dir))
	assert.True(t, WasRestored(dir))
	restored := contents(t, os.DirFS(dir))
	for _, name := range []string{Sums, revokedFile, "lock"} {
		delete(restored, name)
	}
	assert.Equal(t, whole(), restored)
	assert.ErrorContains(t, restore(t, dir), "is not empty")
}

func TestSnapshotsThatComeAndGoDuringABackupAreInIt(t *testing.T) {
	source := newSource(t)
	export := source.Export
	source.Export = func(to io.Writer) error {
		put(t, source.Dir, snapshotName("new"), "new")
		require.NoError(t, os.Remove(filepath.Join(source.Dir, snapshotName("top"))))
		return export(to)
	}
	want := whole()
	want[snapshotName("new")] = "new"
	assert.Equal(t, want, contents(t, open(t, write(t, source))))
}

func TestADamagedSnapshotIsNamedOnceAndLeftOut(t *testing.T) {
	source := newSource(t)
	var warnings []string
	source.Warn = func(text string) { warnings = append(warnings, text) }
	put(t, source.Dir, snapshotName("right"), "wrong")
	assert.Equal(t, whole(), contents(t, open(t, write(t, source))))
	require.Len(t, warnings, 1)
	assert.Contains(t, warnings[0], snapshotName("right"))
}

func TestABackupThatFailedSaysWhy(t *testing.T) {
	source := newSource(t)
	source.Export = func(io.Writer) error { return errors.New("no leader") }
	var file bytes.Buffer
	require.Error(t, Write(t.Context(), &file, source))
	err := Verify(open(t, file.Bytes()))
	require.ErrorIs(t, err, ErrUnfinished)
	assert.ErrorContains(t, err, "no leader")
}

func TestNoFlippedBitChangesWhatAVerifiedBackupHolds(t *testing.T) {
	source := newSource(t)
	put(t, source.Dir, "admin.key", "admin")
	good := write(t, source)
	require.NoError(t, Verify(open(t, good)))
	want := contents(t, open(t, good))
	for at := range good {
		flipped := slices.Clone(good)
		flipped[at] ^= 1 << (at % 8)
		archive, err := zip.NewReader(bytes.NewReader(flipped), int64(len(flipped)))
		if err != nil || Verify(archive) != nil {
			continue
		}
		got := contents(t, archive)
		// admin.key may go under another name. The master then makes a new one.
		for name, content := range whole() {
			require.Equal(t, content, got[name], "byte %d", at)
		}
		require.Len(t, got, len(want), "byte %d", at)
	}
}

func TestARestoreThatWasCutShortIsRefused(t *testing.T) {
	file := write(t, newSource(t))
	start, err := open(t, file).File[0].DataOffset()
	require.NoError(t, err)
	file[start+1] ^= 1
	dir := t.TempDir()
	revoked, err := OpenRevoked(dir)
	require.NoError(t, err)
	require.Error(t, Extract(open(t, file), dir, revoked))
	assert.ErrorContains(t, CheckWhole(dir), "did not finish")
}

func TestRevocationsOutliveARestore(t *testing.T) {
	parent, elsewhere := t.TempDir(), t.TempDir()
	// The last write was cut short.
	put(t, parent, "master.old/"+revokedFile, "\nann\nbo")
	old, err := OpenRevoked(filepath.Join(parent, "master.old"))
	require.NoError(t, err)
	require.NoError(t, old.Add("eve"))
	put(t, parent, "minion/"+revokedFile, "unrelated")
	put(t, elsewhere, revokedFile, "given")

	dir := filepath.Join(parent, "master")
	require.ErrorContains(t, restore(t, dir, filepath.Join(elsewhere, "missing")), "--revoked")
	require.NoError(t, restore(t, dir, elsewhere))
	revoked, err := OpenRevoked(dir)
	require.NoError(t, err)
	for name, want := range map[string]bool{"ann": true, "eve": true, "given": true, "unrelated": false} {
		assert.Equal(t, want, revoked.Has(name), name)
	}
}

func TestADamagedKeyIsToldFromADamagedChecksum(t *testing.T) {
	dir := newSource(t).Dir
	require.NoError(t, WriteSums(dir))
	require.NoError(t, CheckSum(dir, "seal.key"))
	assert.False(t, WasRestored(dir))
	sums := contents(t, os.DirFS(dir))[Sums]
	for at := range 2 * sha256.Size {
		flipped := []byte(sums)
		flipped[at] ^= 1
		put(t, dir, Sums, string(flipped))
		require.ErrorIs(t, CheckSum(dir, "seal.key"), ErrSums, "byte %d", at)
	}
	put(t, dir, Sums, sums)
	put(t, dir, "seal.key", "seam")
	assert.ErrorContains(t, CheckSum(dir, "seal.key"), "seal.key is damaged")
}
