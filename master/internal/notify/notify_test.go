package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/value"
	"orch/master/internal/bus"
	"orch/master/internal/drift"
	"orch/master/internal/events"
	"orch/master/internal/fleet"
	"orch/master/internal/jobs"
	"orch/master/internal/pki"
	"orch/master/internal/store"
	"orch/proto"
)

// master is a notifier on a real log, with one webhook and no runs.
type master struct {
	*Notifier
	t    *testing.T
	conn *nats.Conn
	url  string
	stop func()
}

// rebooting is a driver that waits for one node.
type rebooting string

func (rebooting) Brief(*store.Tx, string) *proto.RunView { return nil }

func (r rebooting) AwaitsReboot(_ *store.Tx, node string) bool { return node == string(r) }

func newMaster(t *testing.T, url string) *master {
	dir := t.TempDir()
	ca, err := pki.Open(filepath.Join(dir, "ca.pem"))
	require.NoError(t, err)
	server, err := bus.Start(bus.Config{Listen: "127.0.0.1:0", StoreDir: dir, TLS: ca.ServerTLS(), Log: zerolog.Nop()})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	m := &master{t: t, url: url, stop: func() {}}
	m.conn, err = server.StoreConn()
	require.NoError(t, err)
	t.Cleanup(func() { m.stop() })
	m.restart()
	return m
}

func (m *master) restart() {
	m.stop()
	st, err := store.Open(m.t.Context(), m.conn)
	require.NoError(m.t, err)
	c := Config{Store: st, Clock: &store.Clock{}, Feed: events.NewFeed(st), LostAfter: time.Minute, Runs: rebooting("awaited"), Log: zerolog.Nop()}
	c.Webhooks = []Webhook{{name: "ops", format: formatJSON, events: types(), url: m.url}}
	c.Fleet = fleet.New(fleet.Config{}, st, c.Clock, c.Feed)
	c.Jobs = jobs.New(st, nil, c.Clock, c.Fleet, c.Feed)
	c.Drift = drift.New(st, c.Jobs)
	m.Notifier = New(c)
	require.NoError(m.t, st.Load(m.t.Context(), c.Fleet, c.Jobs, c.Feed, c.Drift, m.Notifier))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(m.t, st.Run(ctx)) })
	m.stop = func() {
		cancel()
		running.Wait()
	}
}

func (m *master) do(transaction func(*store.Tx)) {
	require.NoError(m.t, m.Store.Update(func(tx *store.Tx) error {
		transaction(tx)
		return nil
	}))
}

func (m *master) pending() (notices []*proto.Notice) {
	m.do(func(tx *store.Tx) {
		for _, d := range m.queueOf(tx, "ops").pending {
			notices = append(notices, d.notice)
		}
	})
	return notices
}

func (m *master) lookAt(now time.Duration) []*proto.Notice {
	m.do(func(tx *store.Tx) { m.look(tx, now) })
	return m.pending()
}

func (m *master) enrol(ids ...string) {
	m.do(func(tx *store.Tx) {
		for _, id := range ids {
			tx.Record(&proto.Record{Kind: &proto.Record_Key{Key: &proto.Key{Id: id, PublicKey: id, State: proto.KeyState_KEY_STATE_ACCEPTED}}})
		}
	})
}

func TestAThousandNodesMakeOneNotificationAndNoneAfterARestart(t *testing.T) {
	m := newMaster(t, "")
	var ids []string
	for i := range 1000 {
		ids = append(ids, fmt.Sprintf("n%03d", i))
	}
	m.enrol(ids...)
	assert.Empty(t, m.lookAt(time.Minute), "they have had less than a minute to find this master")

	told := m.lookAt(2 * time.Minute)
	require.Len(t, told, 1)
	assert.Contains(t, told[0].Text, "n008, n009 and 990 more")
	var data struct{ Nodes []string }
	require.NoError(t, json.Unmarshal(told[0].Data, &data))
	assert.Equal(t, ids, data.Nodes)

	require.NoError(t, m.Store.Preserve())
	m.restart()
	again := m.lookAt(time.Hour)
	require.Len(t, again, 1)
	assert.Equal(t, told[0].Id, again[0].Id)

	m.do(func(tx *store.Tx) { tx.Record(&proto.Record{Kind: &proto.Record_Restored{Restored: true}}) })
	assert.Empty(t, m.lookAt(time.Hour), "what waited in a backup may have gone out since")
}

func TestANodeThatWasRebootedIsLostOnlyOnceItIsOverdue(t *testing.T) {
	m := newMaster(t, "")
	m.enrol("awaited", "overdue", "rebooted", "refused")
	reboot := func(node string, status proto.NodeStatus, ago time.Duration) {
		outcome := &proto.JobOutcome{Outcome: &proto.Outcome{Node: node, Status: status}}
		mark := &proto.EventMark{Function: "system.reboot", TimeMs: time.Now().Add(-ago).UnixMilli()}
		m.do(func(tx *store.Tx) {
			m.Apply(tx, &proto.Record{Kind: &proto.Record_JobOutcome{JobOutcome: outcome}, Mark: mark}, store.Ref{})
		})
	}
	reboot("overdue", proto.NodeStatus_NODE_STATUS_OK, 16*time.Minute)
	reboot("rebooted", proto.NodeStatus_NODE_STATUS_OK, 10*time.Minute)
	reboot("refused", proto.NodeStatus_NODE_STATUS_FAILED, 10*time.Minute)
	told := m.lookAt(time.Hour)
	require.Len(t, told, 1)
	assert.JSONEq(t, `{"nodes": ["overdue", "refused"]}`, string(told[0].Data))
}

func TestAQueueIsBoundedInLengthAndInAge(t *testing.T) {
	m := newMaster(t, "")
	m.do(func(tx *store.Tx) {
		for i := range maxPending + 2 {
			notice := newNotice("ops", runFailed, fmt.Sprint(i), value.NewDict())
			if i < 5 {
				notice.TimeMs -= (keptFor + time.Minute).Milliseconds()
			}
			m.enqueue(tx, notice)
		}
	})
	assert.Len(t, m.pending(), maxPending)
	assert.Equal(t, "2", m.pending()[0].Text)
	m.do(m.tendOrphans)
	assert.Equal(t, "5", m.pending()[0].Text)
}

func TestOneThatIsAlwaysRefusedHoldsUpNoOther(t *testing.T) {
	taken := make(chan string, 1)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "poison") {
			w.WriteHeader(http.StatusBadRequest)
		} else {
			taken <- string(body)
		}
	}))
	defer receiver.Close()
	m := newMaster(t, receiver.URL)
	m.do(func(tx *store.Tx) {
		m.tell(tx, runFailed, "poison", value.NewDict())
		m.tell(tx, runFailed, "wholesome", value.NewDict())
	})
	go m.Run(t.Context())
	assert.Contains(t, <-taken, "wholesome")
	assert.Equal(t, "poison", m.pending()[0].Text)
}
