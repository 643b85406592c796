package jobs

import (
	"context"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/master/internal/bus"
	"orch/master/internal/events"
	"orch/master/internal/fleet"
	"orch/master/internal/pki"
	"orch/master/internal/store"
	"orch/proto"
)

// disk is what outlasts a master.
type disk struct {
	conn   *nats.Conn
	sealer *store.Sealer
}

func newDisk(t *testing.T) disk {
	t.Helper()
	dir := t.TempDir()
	ca, err := pki.Open(filepath.Join(dir, "ca.pem"))
	require.NoError(t, err)
	server, err := bus.Start(bus.Config{Listen: "127.0.0.1:0", StoreDir: dir, TLS: ca.ServerTLS(), Log: zerolog.Nop()})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	var d disk
	d.conn, err = server.StoreConn()
	require.NoError(t, err)
	d.sealer, err = store.OpenSealer(filepath.Join(dir, "seal.key"))
	require.NoError(t, err)
	return d
}

type master struct {
	*Board
	t    *testing.T
	stop func()
}

func (d disk) start(t *testing.T) master {
	t.Helper()
	st, err := store.Open(t.Context(), d.conn)
	require.NoError(t, err)
	clock, feed := &store.Clock{}, events.NewFeed(st)
	nodes := fleet.New(fleet.Config{}, st, clock, feed)
	board := New(st, d.sealer, clock, nodes, feed)
	require.NoError(t, st.Load(t.Context(), nodes, board, feed))
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, st.Run(ctx)) })
	m := master{board, t, func() { cancel(); running.Wait() }}
	t.Cleanup(m.stop)
	st.Submit(board.Recover)
	return m
}

func (m master) do(transaction func(*store.Tx) error) {
	m.t.Helper()
	require.NoError(m.t, m.store.Update(transaction))
}

func (m master) begin(spec Spec) (id string) {
	spec.Call = &proto.Call{Function: "cmd.run"}
	m.do(func(tx *store.Tx) (err error) {
		id, err = m.Start(tx, spec)
		return err
	})
	return id
}

func minion(id, session string) *fleet.Node {
	return &fleet.Node{Key: &proto.Key{Id: id}, Session: session}
}

func (m master) mayStart(job string, node *fleet.Node) (granted bool) {
	m.do(func(tx *store.Tx) error {
		granted = m.GoAhead(tx, node, &proto.StartRequest{Job: job, Session: node.Session})
		return nil
	})
	return granted
}

func (m master) finish(job, node, returned string) {
	m.do(func(tx *store.Tx) error {
		return m.Finish(tx, minion(node, "s"), &proto.Result{Job: job, Status: proto.NodeStatus_NODE_STATUS_OK, Return: []byte(returned)})
	})
}

func (m master) progress(job string) *proto.JobProgress {
	progress, err := m.Progress(m.t.Context(), &proto.JobWaitRequest{Job: job})
	require.NoError(m.t, err)
	return progress
}

func TestAnIdempotencyKeyStartsOneJobAlsoAcrossARestart(t *testing.T) {
	d := newDisk(t)
	m := d.start(t)
	spec := Spec{Nodes: []string{"a"}, IdempotencyKey: "k"}
	id := m.begin(spec)
	assert.Equal(t, id, m.begin(spec))
	m.stop()
	m = d.start(t)
	assert.Equal(t, id, m.begin(spec))
	assert.NotEqual(t, id, m.begin(Spec{Nodes: []string{"a"}}))
}

func TestAJobUnderWayComesBackFromACheckpoint(t *testing.T) {
	d := newDisk(t)
	m := d.start(t)
	id := m.begin(Spec{Nodes: []string{"a", "b", "c", "d"}, Batch: 2})
	require.True(t, m.mayStart(id, minion("a", "s")))
	require.True(t, m.mayStart(id, minion("b", "s")))
	m.finish(id, "a", "from a")
	// This much makes a checkpoint due.
	m.finish(m.begin(Spec{Nodes: []string{"a"}}), "a", strings.Repeat("x", 9<<20))
	m.stop()

	m = d.start(t)
	progress := m.progress(id)
	require.Len(t, progress.Outcomes, 1)
	assert.Equal(t, "from a", string(progress.Outcomes[0].Return))
	assert.False(t, m.mayStart(id, minion("a", "s")), "it has run")
	assert.False(t, m.mayStart(id, minion("b", "restarted")), "another minion has the go-ahead")
	assert.True(t, m.mayStart(id, minion("b", "s")), "the answer may have been lost")
	assert.False(t, m.mayStart(id, minion("d", "s")), "the window is full")
	assert.True(t, m.mayStart(id, minion("c", "s")))
}

func TestOnlyTheFirstResultOfANodeWhoseTurnItIsCounts(t *testing.T) {
	m := newDisk(t).start(t)
	id := m.begin(Spec{Nodes: []string{"a", "b"}, Batch: 1})
	m.finish(id, "b", "out of turn")
	m.finish(id, "stranger", "not asked")
	m.finish(id, "a", "first")
	m.finish(id, "a", "second")
	progress := m.progress(id)
	require.Len(t, progress.Outcomes, 1)
	assert.Equal(t, "first", string(progress.Outcomes[0].Return))
	assert.Nil(t, progress.Outcomes[0].Late)
	assert.False(t, progress.Done)
}

func TestOldFinishedJobsAreForgottenAndOpenOnesAreNot(t *testing.T) {
	d := newDisk(t)
	m := d.start(t)
	open, oldest := m.begin(Spec{Nodes: []string{"a"}}), m.begin(Spec{Nodes: []string{"a"}})
	m.finish(oldest, "a", "")
	m.do(func(tx *store.Tx) error {
		for range keptJobs {
			id, err := m.Start(tx, Spec{Call: &proto.Call{Function: "test.ping"}, Nodes: []string{"b"}})
			require.NoError(t, err)
			require.NoError(t, m.Finish(tx, minion("b", "s"), &proto.Result{Job: id, Status: proto.NodeStatus_NODE_STATUS_OK}))
		}
		return nil
	})
	m.stop()
	m = d.start(t)
	list, err := m.List(&proto.JobListRequest{Limit: 2 * keptJobs})
	require.NoError(t, err)
	assert.Len(t, list.Jobs, keptJobs)
	assert.Len(t, m.progress(open).Open, 1)
	_, err = m.Progress(t.Context(), &proto.JobWaitRequest{Job: oldest})
	assert.ErrorContains(t, err, "there is no job")
}

func TestOneNodesOutcomeIsReadAlone(t *testing.T) {
	m := newDisk(t).start(t)
	id := m.begin(Spec{Nodes: []string{"a", "b"}})
	m.finish(id, "a", "from a")
	outcome, err := m.Outcome(t.Context(), id, "a")
	require.NoError(t, err)
	assert.Equal(t, "from a", string(outcome.Return))
	for _, none := range [][2]string{{id, "b"}, {id, "stranger"}, {"FORGOTTEN", "a"}} {
		outcome, err = m.Outcome(t.Context(), none[0], none[1])
		require.NoError(t, err)
		assert.Nil(t, outcome, none)
	}
	progress, err := m.Progress(t.Context(), &proto.JobWaitRequest{Job: id, Node: "b"})
	require.NoError(t, err)
	assert.Equal(t, []string{"b"}, progress.Job.Nodes)
	assert.Len(t, progress.Open, 1)
	assert.Empty(t, progress.Outcomes)
}
