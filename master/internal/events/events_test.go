package events

import (
	"context"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/master/internal/bus"
	"orch/master/internal/pki"
	"orch/master/internal/store"
	"orch/proto"
)

func newDisk(t *testing.T) *nats.Conn {
	t.Helper()
	dir := t.TempDir()
	ca, err := pki.Open(filepath.Join(dir, "ca.pem"))
	require.NoError(t, err)
	server, err := bus.Start(bus.Config{Listen: "127.0.0.1:0", StoreDir: dir, TLS: ca.ServerTLS(), Log: zerolog.Nop()})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	conn, err := server.StoreConn()
	require.NoError(t, err)
	return conn
}

type master struct {
	*Feed
	t    *testing.T
	stop func()
}

func start(t *testing.T, disk *nats.Conn) master {
	t.Helper()
	st, err := store.Open(t.Context(), disk)
	require.NoError(t, err)
	feed := NewFeed(st)
	require.NoError(t, st.Load(t.Context(), feed))
	st.View(feed.Start)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, st.Run(ctx)) })
	m := master{feed, t, func() { cancel(); running.Wait() }}
	t.Cleanup(m.stop)
	return m
}

// do also waits for the checkpoint that may follow its commit.
func (m master) do(transaction func(*store.Tx)) {
	m.t.Helper()
	require.NoError(m.t, m.store.Update(func(tx *store.Tx) error { transaction(tx); return nil }))
	require.NoError(m.t, m.store.Update(func(*store.Tx) error { return nil }))
}

func (m master) publish(count int, data any) {
	m.do(func(tx *store.Tx) {
		for range count {
			m.Publish(tx, "t", value.NewDict("data", data))
		}
	})
}

// read returns all that is stored from where a request starts.
func (m master) read(request *proto.EventsRequest) (events []*proto.Event, gap bool) {
	m.t.Helper()
	for request.NoWait = true; ; {
		page, err := m.Wait(m.t.Context(), request, func(string) bool { return true })
		require.NoError(m.t, err)
		if events, gap = append(events, page.Events...), gap || page.Gap; !page.More {
			return events, gap
		}
		request.Cursor = page.Cursor
	}
}

func requireRun(t *testing.T, events []*proto.Event, first, last uint64) {
	t.Helper()
	require.Len(t, events, int(last-first+1))
	for i, event := range events {
		require.Equal(t, first+uint64(i), event.Sequence)
	}
}

func TestEventsOutlastMemoryCheckpointsAndARestart(t *testing.T) {
	disk := newDisk(t)
	m := start(t, disk)
	for range 20 {
		m.publish(1000, strings.Repeat("x", 500))
	}
	require.Greater(t, m.recent.first, uint64(1))
	for _, restart := range []bool{false, true} {
		if restart {
			m.stop()
			m = start(t, disk)
		}
		for _, cursor := range []uint64{1, 1500, 20_000} {
			events, gap := m.read(&proto.EventsRequest{Cursor: cursor})
			assert.False(t, gap)
			requireRun(t, events, cursor, 20_000)
		}
	}
	m.publish(1, "later")
	events, _ := m.read(&proto.EventsRequest{Cursor: 19_999})
	requireRun(t, events, 19_999, 20_001)
}

func TestTheLogLevelsOffAndAListenerIsToldOfTheGap(t *testing.T) {
	disk := newDisk(t)
	m := start(t, disk)
	for i := range 64 {
		if m.publish(1, strings.Repeat("x", 1<<20)); i%10 == 9 {
			m.stop()
			m = start(t, disk)
		}
	}
	for _, request := range []*proto.EventsRequest{{Cursor: 1}, {SinceMs: 1}} {
		events, gap := m.read(request)
		assert.True(t, gap)
		requireRun(t, events, events[0].Sequence, 64)
		assert.InDelta(t, keptBytes>>20, len(events), 10)
	}
}

func TestSinceStartsAtTheFirstEventFromThen(t *testing.T) {
	m := start(t, newDisk(t))
	m.publish(1500, "before")
	time.Sleep(2 * time.Millisecond)
	since := time.Now().UnixMilli()
	events, _ := m.read(&proto.EventsRequest{SinceMs: since})
	assert.Empty(t, events)
	m.publish(3, "after")
	events, gap := m.read(&proto.EventsRequest{SinceMs: since})
	assert.False(t, gap)
	requireRun(t, events, 1501, 1503)
}

func TestAnOutcomeIsAnEventAtTheCostOfAFewBytes(t *testing.T) {
	disk := newDisk(t)
	m := start(t, disk)
	record := &proto.Record{Kind: &proto.Record_JobOutcome{JobOutcome: &proto.JobOutcome{Job: "J", Outcome: &proto.Outcome{Node: "w1", Status: proto.NodeStatus_NODE_STATUS_OK}}}}
	bare := protobuf.Size(record)
	m.do(func(tx *store.Tx) { m.Record(tx, record, "test.ping") })
	assert.Less(t, protobuf.Size(record)-bare, 30)
	live, _ := m.read(&proto.EventsRequest{Cursor: 1})
	m.stop()
	stored, _ := start(t, disk).read(&proto.EventsRequest{Cursor: 1})
	require.Len(t, stored, 1)
	assert.True(t, protobuf.Equal(live[0], stored[0]))
	assert.Equal(t, "salt/job/J/ret/w1", stored[0].Tag)
	assert.Equal(t, "test.ping", wire.DecodeDict(stored[0].Data).At("fun"))
}

func TestANodesRepeatIsIgnoredAlsoAfterACheckpointAndARestart(t *testing.T) {
	disk := newDisk(t)
	m := start(t, disk)
	m.do(func(tx *store.Tx) { m.PublishFrom(tx, "w1", 7, Event{Tag: "once"}) })
	m.publish(9, strings.Repeat("x", 1<<20))
	m.stop()
	m = start(t, disk)
	m.do(func(tx *store.Tx) {
		m.PublishFrom(tx, "w1", 7, Event{Tag: "once"})
		m.PublishFrom(tx, "w2", 7, Event{Tag: "once"})
	})
	events, _ := m.read(&proto.EventsRequest{Cursor: 1, Glob: "once"})
	assert.Len(t, events, 2)
}

func TestNoSequenceIsGivenAgainAfterARestore(t *testing.T) {
	m := start(t, newDisk(t))
	m.publish(2, "in the backup")
	m.do(func(tx *store.Tx) { tx.Record(&proto.Record{Kind: &proto.Record_Restored{Restored: true}}) })
	_, gap := m.read(&proto.EventsRequest{Cursor: 5})
	assert.True(t, gap)
	m.publish(10, "since")
	events, gap := m.read(&proto.EventsRequest{Cursor: 5})
	assert.True(t, gap)
	assert.Len(t, events, 10)
}

func TestAnEventThatNestsTooDeeplyStopsNoListener(t *testing.T) {
	var deep any
	for range value.MaxDepth {
		deep = value.NewList(deep)
	}
	m := start(t, newDisk(t))
	m.publish(1, deep)
	events, _ := m.read(&proto.EventsRequest{Cursor: 1})
	assert.Len(t, events, 1)
}
