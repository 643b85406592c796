package logfiles

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/master/internal/bus"
	"orch/master/internal/store"
	"orch/proto"
)

// notes is a store.Part that keeps the latest text under each name, and needs the record of the first one.
type notes struct {
	texts map[string]string
	first store.Ref
}

func note(name, text string) *proto.Record {
	return &proto.Record{Kind: &proto.Record_Mine{Mine: &proto.MineEntry{Name: name, Data: []byte(text)}}}
}

func (n *notes) Apply(_ *store.Tx, record *proto.Record, at store.Ref) {
	if entry := record.GetMine(); entry != nil {
		n.texts[entry.Name] = string(entry.Data)
		if entry.Name == "pinned" && n.first == (store.Ref{}) {
			n.first = at
		}
	}
}

func (n *notes) Checkpoint(_ *store.Tx, emit func(*proto.Record)) uint64 {
	for name, text := range n.texts {
		emit(note(name, text))
	}
	return n.first.Sequence
}

// write runs a real log in dir, commits each pair of a name and a text, and returns all that the log then holds.
func write(t *testing.T, dir string, pairs ...string) map[string]string {
	t.Helper()
	files := Open(dir, nil, zerolog.Nop())
	defer files.Close()
	require.NoError(t, files.Check())
	require.NoError(t, files.Begin())
	server, err := bus.Start(bus.Config{Listen: "127.0.0.1:0", StoreDir: files.Path(), TLS: &tls.Config{MinVersion: tls.VersionTLS13}, Log: zerolog.Nop()})
	require.NoError(t, err)
	defer server.Close()
	conn, err := server.StoreConn()
	require.NoError(t, err)
	require.NoError(t, store.Import(t.Context(), conn, filepath.Join(dir, store.ExportFile), 1))
	log, err := store.Open(t.Context(), conn)
	require.NoError(t, err)
	log.SetWitness(files)
	part := &notes{texts: map[string]string{}}
	require.NoError(t, log.Load(t.Context(), part))
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- log.Run(ctx) }()
	for pair := range slices.Chunk(pairs, 2) {
		require.NoError(t, log.Update(func(tx *store.Tx) error {
			tx.Record(note(pair[0], pair[1]))
			return nil
		}))
	}
	// A checkpoint may be under way.
	require.NoError(t, log.Update(func(*store.Tx) error { return nil }))
	require.NoError(t, files.Scrub(ctx))
	stop()
	require.NoError(t, <-ended)
	return part.texts
}

func check(dir string) error { return Open(dir, nil, zerolog.Nop()).Check() }

func logFile(dir, name string) string {
	return filepath.Join(streamsPath(filepath.Join(dir, Folder)), store.LogStream, name)
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

// put writes in place, since some file systems sync a file that is replaced by truncation.
func put(t *testing.T, path string, data []byte) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	require.NoError(t, err)
	_, err = file.Write(data)
	require.NoError(t, err)
	require.NoError(t, file.Truncate(int64(len(data))))
	require.NoError(t, file.Close())
}

func salvage(t *testing.T, dir string) (store.Salvaged, []byte) {
	t.Helper()
	remains, err := Open(dir, nil, zerolog.Nop()).Rescue()
	require.NoError(t, err)
	var export bytes.Buffer
	saved, err := store.Salvage(remains, &export)
	require.NoError(t, err)
	return saved, export.Bytes()
}

func restore(t *testing.T, export []byte) map[string]string {
	t.Helper()
	dir := t.TempDir()
	put(t, filepath.Join(dir, store.ExportFile), export)
	texts := write(t, dir)
	require.NoError(t, check(dir))
	return texts
}

// crashed returns a folder with three commits, as a crash leaves it: without JetStream's index.
func crashed(t *testing.T) (dir, block string) {
	dir = t.TempDir()
	write(t, dir, "a", "one", "b", "two", "c", "three")
	require.NoError(t, os.Remove(logFile(dir, "msgs/index.db")))
	require.NoError(t, check(dir))
	return dir, logFile(dir, "msgs/1.blk")
}

func TestEveryFlippedBitOfABlockIsFoundAndSalvaged(t *testing.T) {
	dir, block := crashed(t)
	// Even with no mark, as in a folder that has just been upgraded.
	require.NoError(t, os.Remove(filepath.Join(dir, MarkFile)))
	good := read(t, block)
	for bit := range 8 * len(good) {
		flipped := slices.Clone(good)
		flipped[bit/8] ^= 1 << (bit % 8)
		put(t, block, flipped)
		require.True(t, IsDamage(check(dir)), "bit %d", bit)
		saved, _ := salvage(t, dir)
		require.Equal(t, store.Salvaged{Last: 3, Reached: 3}, saved, "bit %d", bit)
	}
	_, export := salvage(t, dir)
	assert.Equal(t, map[string]string{"a": "one", "b": "two", "c": "three"}, restore(t, export))
}

func TestEveryTruncationOfWhatWasAcknowledgedIsFound(t *testing.T) {
	dir, block := crashed(t)
	good := read(t, block)
	for size := range good {
		put(t, block, good[:size])
		require.True(t, IsDamage(check(dir)), "%d bytes", size)
	}
	_, export := salvage(t, dir)
	assert.Equal(t, map[string]string{"a": "one", "b": "two"}, restore(t, export))
	require.NoError(t, os.RemoveAll(filepath.Join(dir, Folder)))
	assert.True(t, IsDamage(check(dir)))
	saved, export := salvage(t, dir)
	assert.Zero(t, saved)
	assert.Empty(t, restore(t, export))
}

func TestAWriteThatWasTornIsNoDamage(t *testing.T) {
	dir, block := crashed(t)
	before, mark := read(t, block), read(t, filepath.Join(dir, MarkFile))
	write(t, dir, "d", "never acknowledged")
	require.NoError(t, os.Remove(logFile(dir, "msgs/index.db")))
	put(t, filepath.Join(dir, MarkFile), mark)
	after := read(t, block)
	for size := len(before); size < len(after)-sumSize; size++ {
		put(t, block, after[:size])
		require.NoError(t, check(dir), "%d bytes", size)
		// A power cut may leave the file's length, and not its content.
		put(t, block, append(slices.Clone(after[:size]), make([]byte, len(after)-size)...))
		require.NoError(t, check(dir), "%d bytes and zeros", size)
	}
	assert.Equal(t, map[string]string{"a": "one", "b": "two", "c": "three", "e": "later"}, write(t, dir, "e", "later"))
	assert.NoError(t, check(dir))
}

func TestASalvageStopsAtTheFirstCommitThatIsGone(t *testing.T) {
	dir, block := crashed(t)
	put(t, block, bytes.Replace(read(t, block), []byte("two"), []byte("XXX"), 1))
	assert.True(t, IsDamage(check(dir)))
	saved, export := salvage(t, dir)
	assert.Equal(t, store.Salvaged{Last: 1, Reached: 3}, saved)
	assert.Equal(t, map[string]string{"a": "one"}, restore(t, export))
}

func TestTheStreamsSettingsAreChecked(t *testing.T) {
	dir, _ := crashed(t)
	for _, name := range []string{"meta.inf", "meta.sum"} {
		path := logFile(dir, name)
		good := read(t, path)
		for _, bad := range [][]byte{good[:len(good)-1], append([]byte{good[0] ^ 1}, good[1:]...)} {
			put(t, path, bad)
			assert.ErrorContains(t, check(dir), path)
		}
		require.NoError(t, os.Remove(path))
		assert.ErrorContains(t, check(dir), path)
		put(t, path, good)
	}
	assert.NoError(t, check(dir))
}

func TestALostBlockIsToldFromOneThatACheckpointDropped(t *testing.T) {
	var filler []string
	for i := range 20 {
		filler = append(filler, "filler", fmt.Sprint(i, strings.Repeat("x", 1<<20)))
	}
	dropped := t.TempDir()
	write(t, dropped, filler...)
	require.NoFileExists(t, logFile(dropped, "msgs/1.blk"))
	assert.NoError(t, check(dropped))

	for _, name := range []string{"msgs/1.blk", "msgs/2.blk"} {
		dir := t.TempDir()
		want := write(t, dir, append([]string{"pinned", "result"}, filler...)...)
		require.NoError(t, os.Remove(logFile(dir, name)))
		assert.ErrorContains(t, check(dir), "are missing")
		saved, export := salvage(t, dir)
		assert.Positive(t, saved.Lost)
		assert.Equal(t, saved.Reached, saved.Last)
		assert.True(t, assert.ObjectsAreEqual(want, restore(t, export)))
	}
}

func TestAReplicaThatWaitsForItsLeadersMessagesIsNotHeldToAnOldIndex(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "a", "one", "b", "two")
	block := logFile(dir, "msgs/1.blk")
	twoCommits := read(t, block)
	write(t, dir, "c", "three")
	put(t, block, twoCommits)
	files := Open(dir, []string{"m1", "m2", "m3"}, zerolog.Nop())
	// Its magic and version; then the messages, their bytes, the first and last sequence, and the failures.
	upToFive := []byte{42, 1, 5, 0, 1, 5, 0}
	waiting := group{snapshot: upToFive, snapshotAt: 6, last: 6, applied: 4}
	assert.NoError(t, files.checkReplica(store.LogStream, waiting, true))
	assert.ErrorContains(t, files.checkReplica(store.LogStream, waiting, false), "end at 2, and had reached 3")
	waiting.applied = 6
	assert.ErrorContains(t, files.checkReplica(store.LogStream, waiting, true), "end at 2, and had reached 5")
}

func TestEntriesThatANewLeaderMayTakeBackAreNotPromised(t *testing.T) {
	files := Open(t.TempDir(), []string{"a", "b", "c"}, zerolog.Nop())
	defer files.Close()
	require.NoError(t, files.Begin())
	dir := files.groupFolder("group").path
	require.NoError(t, os.MkdirAll(dir, 0o700))
	noteIn := func(term uint64, progress bus.Progress) promise {
		put(t, filepath.Join(dir, "tav.idx"), littleEndian.AppendUint64(nil, term))
		require.NoError(t, files.Note(0, func() map[string]bus.Progress { return map[string]bus.Progress{"group": progress} }))
		return files.noted().Groups["group"]
	}
	taken := bus.Progress{Term: 1, Index: 9, Applied: 7}
	assert.EqualValues(t, 9, noteIn(1, taken).kept(ballot{Term: 1}))
	assert.EqualValues(t, 7, noteIn(1, taken).kept(ballot{Term: 2}), "it was killed before it noted the election")
	assert.EqualValues(t, 7, noteIn(2, taken).kept(ballot{Term: 2}), "it was killed before it noted what was taken back")
	assert.EqualValues(t, 8, noteIn(2, bus.Progress{Term: 2, Index: 8, Applied: 7}).kept(ballot{Term: 2}))
}
