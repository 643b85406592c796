package archive_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"os"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/minion/internal/disk"
	"orch/minion/internal/modules/archive"
	"orch/minion/internal/state/statetest"
)

// pack makes a tar of "dir/", "link -> target", "link => target" and "file: content".
func pack(t *testing.T, members ...string) string {
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	for _, member := range members {
		name, content, _ := strings.Cut(member, ": ")
		header := tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}
		for arrow, kind := range map[string]byte{" -> ": tar.TypeSymlink, " => ": tar.TypeLink} {
			if name, target, isLink := strings.Cut(member, arrow); isLink {
				header.Name, header.Linkname, header.Typeflag = name, target, kind
			}
		}
		require.NoError(t, writer.WriteHeader(&header))
		_, err := writer.Write([]byte(content))
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	return packed.String()
}

func TestNothingIsWrittenOutsideTheDirectory(t *testing.T) {
	for name, members := range map[string][]string{
		"dots":           {"../outside/f: bad"},
		"absolute":       {"OUTSIDE/f: bad"},
		"own link":       {"l -> ../outside", "l/f: bad"},
		"absolute link":  {"l -> OUTSIDE", "l/f: bad"},
		"existing link":  {"existing/f: bad", "new: "},
		"hard link":      {"l => ../outside/f", "l: bad"},
		"hard link thru": {"l => existing/f", "l: bad"},
	} {
		t.Run(name, func(t *testing.T) {
			b := statetest.New(t, archive.States())
			b.Write("outside/f", "precious")
			require.NoError(t, os.Mkdir(b.Path("into"), 0o755))
			require.NoError(t, os.Symlink("../outside", b.Path("into/existing")))
			for i := range members {
				members[i] = strings.Replace(members[i], "OUTSIDE", b.Path("outside"), 1)
			}
			_, err := b.Try("archive.extracted", "name", b.Path("into"), "source", b.Write("a.tar", pack(t, members...)), "enforce_toplevel", false)
			require.Error(t, err)
			assert.Equal(t, "precious", b.Read("outside/f"))
		})
	}
}

func TestADamagedArchiveIsRefusedBeforeAnythingIsRemoved(t *testing.T) {
	b := statetest.New(t, archive.States())
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write([]byte(pack(t, "app/", "app/f: new")))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	packed.Bytes()[packed.Len()-6]++ // In the checksum.
	b.Write("into/app/old", "old")
	_, err = b.Try("archive.extracted", "name", b.Path("into"), "source", b.Write("a.tgz", packed.String()), "clean", true)
	require.ErrorContains(t, err, "checksum")
	assert.Equal(t, "old", b.Read("into/app/old"))
}

func TestZstdWithOptionsAndAnOwner(t *testing.T) {
	b := statetest.New(t, archive.States())
	encoder, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	source := b.Write("a.tar.zst", string(encoder.EncodeAll([]byte(pack(t, "v1/", "v1/bin/", "v1/bin/f: f", "v1/doc/", "v1/doc/g: g")), nil)))
	owner := os.Geteuid()
	if owner == 0 {
		owner = 1234
	}
	require.NoError(t, os.MkdirAll(b.Path("into/bin"), 0o755))
	others := b.Write("into/bin/other", "not of the archive")
	b.Converge("archive.extracted", "name", b.Path("into"), "source", source, "options", "--strip-components=1 --exclude doc", "user", owner)
	info, err := os.Stat(b.Path("into/bin/f"))
	require.NoError(t, err)
	assert.Equal(t, owner, *disk.PermsOf(info).UID)
	assert.NoDirExists(t, b.Path("into/doc"))
	info, err = os.Stat(others)
	require.NoError(t, err)
	assert.Equal(t, os.Geteuid(), *disk.PermsOf(info).UID)

	_, err = b.Look("archive.extracted", "name", b.Path("into"), "source", source, "options", "--to-command=sh")
	assert.ErrorContains(t, err, `"--to-command" is not supported`)
}

func TestANewHashExtractsAgainWhenAsked(t *testing.T) {
	b := statetest.New(t, archive.States())
	for _, version := range []string{"one", "two"} {
		source := b.Write("a.tar", pack(t, "app/", "app/f: "+version))
		b.Converge("archive.extracted", "name", b.Path("into"), "source", source, "source_hash_update", true)
		assert.Equal(t, version, b.Read("into/app/f"))
	}
}

func TestGoingBackToAnEarlierArchiveExtractsItAgain(t *testing.T) {
	b := statetest.New(t, archive.States())
	b.Write("into/app/f", "from elsewhere")
	for _, version := range []string{"one", "two", "one"} {
		b.Env.Memo.Clear()
		source := b.Write(version+".tar", pack(t, "app/", "app/f: "+version))
		b.Converge("archive.extracted", "name", b.Path("into"), "source", source, "source_hash_update", true)
		assert.Equal(t, version, b.Read("into/app/f"))
	}
}

func TestArchivesThatShareAFileDoNotTakeTurns(t *testing.T) {
	b := statetest.New(t, archive.States())
	for job := range 2 {
		b.Env.Memo.Clear()
		for _, tool := range []string{"one", "two"} {
			source := b.Write(tool+".tar", pack(t, "app/", "app/LICENSE: "+tool, "app/"+tool+": x"))
			changes, err := b.Try("archive.extracted", "name", b.Path("into"), "source", source, "source_hash_update", true)
			require.NoError(t, err)
			assert.Equal(t, job == 0, changes.Len() > 0)
		}
	}
}

func TestCleaningSparesTheArchiveItself(t *testing.T) {
	b := statetest.New(t, archive.States())
	source := b.Write("into/a.tar", pack(t, "app/", "app/f: x"))
	_, err := b.Try("archive.extracted", "name", b.Path("into"), "source", source, "clean_parent", true)
	require.ErrorContains(t, err, "the archive")
	assert.FileExists(t, source)
}
