package store

import (
	"context"
	"crypto/tls"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	protobuf "google.golang.org/protobuf/proto"

	"orch/master/internal/bus"
	"orch/proto"
)

// notes is a Part that keeps the latest text under each name.
type notes struct {
	texts map[string]string
	refs  map[string]Ref
	pin   string // the name whose record must stay readable
}

func note(name, text string) *proto.Record {
	return &proto.Record{Kind: &proto.Record_Mine{Mine: &proto.MineEntry{Name: name, Data: []byte(text)}}}
}

func (n *notes) Apply(_ *Tx, record *proto.Record, at Ref) {
	if entry := record.GetMine(); entry != nil {
		n.texts[entry.Name], n.refs[entry.Name] = string(entry.Data), at
	}
}

func (n *notes) Checkpoint(_ *Tx, emit func(*proto.Record)) uint64 {
	for name, text := range n.texts {
		emit(note(name, text))
	}
	return n.refs[n.pin].Sequence
}

func jetStream(t *testing.T) *nats.Conn {
	t.Helper()
	return jetStreamIn(t, t.TempDir())
}

func jetStreamIn(t *testing.T, dir string) *nats.Conn {
	t.Helper()
	// The log is reached in process, so the port needs no certificate.
	server, err := bus.Start(bus.Config{Listen: "127.0.0.1:0", StoreDir: dir, TLS: &tls.Config{MinVersion: tls.VersionTLS13}, Log: zerolog.Nop()})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	conn, err := server.StoreConn()
	require.NoError(t, err)
	return conn
}

type opened struct {
	*Store
	*notes
	stop func() error
}

func open(t *testing.T, conn *nats.Conn) opened {
	t.Helper()
	return openWith(t, conn, Open)
}

func openWith(t *testing.T, conn *nats.Conn, opener func(context.Context, *nats.Conn) (*Store, error)) opened {
	t.Helper()
	st, err := opener(t.Context(), conn)
	require.NoError(t, err)
	part := &notes{texts: map[string]string{}, refs: map[string]Ref{}}
	require.NoError(t, st.Load(t.Context(), part))
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- st.Run(ctx) }()
	stop := sync.OnceValue(func() error { cancel(); return <-ended })
	t.Cleanup(func() { _ = stop() })
	return opened{st, part, stop}
}

func (o opened) put(name, text string) error {
	return o.Update(func(tx *Tx) error {
		tx.Record(note(name, text))
		return nil
	})
}

func (o opened) frames(t *testing.T) (first, last uint64) {
	t.Helper()
	info, err := o.log.stream.Info(t.Context())
	require.NoError(t, err)
	return info.State.FirstSeq, info.State.LastSeq
}

func TestRecordsOfAnySizeAreReplayedAndReadBack(t *testing.T) {
	conn := jetStream(t)
	first := open(t, conn)
	want := map[string]string{"small": "a", "large": strings.Repeat("0123456789", 250_000), "after": "b"}
	require.NoError(t, first.Update(func(tx *Tx) error {
		for _, name := range []string{"small", "large", "after"} {
			tx.Record(note(name, want[name]))
		}
		return nil
	}))
	require.NoError(t, first.stop())

	second := open(t, conn)
	assert.Equal(t, first.refs, second.refs)
	for name, text := range want {
		record, err := second.Read(t.Context(), second.refs[name])
		require.NoError(t, err)
		assert.True(t, text == string(record.GetMine().Data) && text == second.texts[name], name)
	}
}

func TestTransactionsDuringAWriteShareTheNextCommit(t *testing.T) {
	st := open(t, jetStream(t))
	writing, release := make(chan struct{}), make(chan struct{})
	st.Submit(func(tx *Tx) { tx.After(func() { close(writing); <-release }) })
	<-writing
	for i := range 1000 {
		st.Submit(func(tx *Tx) { tx.Record(note(fmt.Sprint(i), "x")) })
	}
	close(release)
	require.NoError(t, st.Update(func(*Tx) error { return nil }))
	_, last := st.frames(t)
	assert.EqualValues(t, 1, last)
}

func TestASecondWriterFencesTheFirst(t *testing.T) {
	conn := jetStream(t)
	old := open(t, conn)
	require.NoError(t, old.put("owner", "old"))
	require.NoError(t, open(t, conn).put("owner", "new"))

	acted := false
	old.Submit(func(tx *Tx) {
		tx.Record(note("owner", "old again"))
		tx.After(func() { acted = true })
	})
	require.Error(t, old.put("other", "x"))
	require.ErrorIs(t, old.stop(), ErrFenced)
	assert.False(t, acted)
	assert.Equal(t, map[string]string{"owner": "new"}, open(t, conn).texts)
}

func publish(t *testing.T, o opened, frame *proto.Frame) {
	t.Helper()
	payload, err := protobuf.Marshal(frame)
	require.NoError(t, err)
	_, err = o.log.js.Publish(t.Context(), frameSubject, payload)
	require.NoError(t, err)
}

func TestACommitThatACrashCutShortNeverHappened(t *testing.T) {
	conn := jetStream(t)
	first := open(t, conn)
	require.NoError(t, first.put("kept", "a"))
	var torn commit
	torn.add(note("lost", "b"))
	publish(t, first, &proto.Frame{Format: Format, Count: 2, Data: torn.data})

	require.NoError(t, open(t, conn).put("later", "c"))
	assert.Equal(t, map[string]string{"kept": "a", "later": "c"}, open(t, conn).texts)
}

func TestAScanGivesWholeCommitsAndNoCheckpoint(t *testing.T) {
	conn := jetStream(t)
	first := open(t, conn)
	first.pin = "pinned"
	require.NoError(t, first.put("pinned", "a"))
	require.NoError(t, first.Preserve())
	require.NoError(t, first.stop())
	var torn commit
	torn.add(note("torn", "b"))
	publish(t, first, &proto.Frame{Format: Format, Count: 2, Data: torn.data})
	second := open(t, conn)
	require.NoError(t, second.put("large", strings.Repeat("x", 2*frameSize)))
	require.NoError(t, second.put("beyond", "c"))

	scan := func(most int) (names []string) {
		require.NoError(t, second.Scan(t.Context(), 1, second.refs["large"].Sequence, func(record *proto.Record) bool {
			names = append(names, record.GetMine().Name)
			return len(names) < most
		}))
		return names
	}
	assert.Equal(t, []string{"pinned", "large"}, scan(10))
	assert.Equal(t, []string{"pinned"}, scan(1))
}

func TestANewerFormatIsRefused(t *testing.T) {
	conn := jetStream(t)
	publish(t, open(t, conn), &proto.Frame{Format: Format + 1, Count: 1})
	st, err := Open(t.Context(), conn)
	require.NoError(t, err)
	assert.ErrorIs(t, st.Load(t.Context()), ErrNewer)
}

func TestACheckpointDropsOnlyWhatNobodyReads(t *testing.T) {
	conn := jetStream(t)
	first := open(t, conn)
	first.pin = "result"
	require.NoError(t, first.put("early", "e"))
	require.NoError(t, first.put("result", "r"))
	for i := range 9 {
		require.NoError(t, first.put("filler", fmt.Sprint(i, strings.Repeat("x", 1<<20))))
	}
	require.NoError(t, first.stop())
	oldest, _ := first.frames(t)
	assert.Equal(t, first.refs["result"].Sequence, oldest)
	assert.EqualValues(t, 2, oldest)

	second := open(t, conn)
	assert.True(t, assert.ObjectsAreEqual(first.texts, second.texts))
	record, err := second.Read(t.Context(), first.refs["result"])
	require.NoError(t, err)
	assert.Equal(t, "r", string(record.GetMine().Data))
}

func TestSealedDataNeedsItsKey(t *testing.T) {
	dir := t.TempDir()
	sealer := func(name string) *Sealer {
		s, err := OpenSealer(filepath.Join(dir, name))
		require.NoError(t, err)
		return s
	}
	sealed := sealer("one").Seal([]byte("password"))
	assert.NotContains(t, string(sealed), "password")
	plain, err := sealer("one").Unseal(sealed)
	require.NoError(t, err)
	assert.Equal(t, "password", string(plain))
	_, err = sealer("another").Unseal(sealed)
	assert.ErrorContains(t, err, "seal.key")
}
