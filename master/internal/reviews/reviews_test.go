package reviews

import (
	"context"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/master/internal/bus"
	"orch/master/internal/events"
	"orch/master/internal/fleet"
	"orch/master/internal/jobs"
	"orch/master/internal/pki"
	"orch/master/internal/store"
	"orch/proto"
)

// inMaster runs a transaction of a master that has one node, w1.
func inMaster(t *testing.T, transaction func(*store.Tx, *Book)) {
	dir := t.TempDir()
	ca, err := pki.Open(filepath.Join(dir, "ca.pem"))
	require.NoError(t, err)
	server, err := bus.Start(bus.Config{Listen: "127.0.0.1:0", StoreDir: dir, TLS: ca.ServerTLS(), Log: zerolog.Nop()})
	require.NoError(t, err)
	defer server.Close()
	conn, err := server.StoreConn()
	require.NoError(t, err)
	st, err := store.Open(t.Context(), conn)
	require.NoError(t, err)
	clock, feed := &store.Clock{}, events.NewFeed(st)
	nodes := fleet.New(fleet.Config{}, st, clock, feed)
	board := jobs.New(st, nil, clock, nodes, feed)
	book := New(nodes, board, feed)
	require.NoError(t, st.Load(t.Context(), nodes, board, book, feed))
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { assert.NoError(t, st.Run(ctx)) })
	require.NoError(t, st.Update(func(tx *store.Tx) error {
		enrol(tx, 1)
		transaction(tx, book)
		return nil
	}))
}

func enrol(tx *store.Tx, whenMs int64) {
	key := &proto.Key{Id: "w1", PublicKey: "key", State: proto.KeyState_KEY_STATE_ACCEPTED, EnrolledMs: whenMs}
	tx.Record(&proto.Record{Kind: &proto.Record_Key{Key: key}})
}

func start(tx *store.Tx, job *proto.Job, age time.Duration) {
	job.Nodes, job.CreatedMs = []string{"w1"}, time.Now().Add(-age).UnixMilli()
	tx.Record(&proto.Record{Kind: &proto.Record_Job{Job: job}})
}

func finish(tx *store.Tx, id string) {
	outcome := &proto.Outcome{Node: "w1", Status: proto.NodeStatus_NODE_STATUS_OK, Prediction: &proto.Prediction{}}
	tx.Record(&proto.Record{Kind: &proto.Record_JobOutcome{JobOutcome: &proto.JobOutcome{Job: id, Outcome: outcome}}})
}

func test(tx *store.Tx, id string, age time.Duration) {
	start(tx, &proto.Job{Id: id, Review: id, Snapshot: "tree of " + id}, age)
	finish(tx, id)
}

func refusal(tx *store.Tx, book *Book, id string) error {
	_, err := book.ToApply(tx, id, &proto.Operator{Name: "admin"})
	return err
}

func TestAReviewKeepsItsJobAndItsTreeForADayAndWhileItIsApplied(t *testing.T) {
	inMaster(t, func(tx *store.Tx, book *Book) {
		test(tx, "OLD", 25*time.Hour)
		test(tx, "BUSY", 25*time.Hour)
		start(tx, &proto.Job{Id: "APPLYING", Reviewed: "BUSY"}, 2*time.Hour)
		test(tx, "FRESH", 23*time.Hour)
		// More than the master keeps.
		for range 5001 {
			id := jobs.NewID(10)
			start(tx, &proto.Job{Id: id}, 0)
			finish(tx, id)
		}
		book.jobs.ForgetOld(tx)
		assert.Nil(t, book.jobs.Spec(tx, "OLD"))
		assert.NotNil(t, book.jobs.Spec(tx, "BUSY"))
		assert.NotNil(t, book.jobs.Spec(tx, "FRESH"))
		assert.Equal(t, []string{"tree of BUSY", "tree of FRESH"}, book.Snapshots(tx))
		assert.NoError(t, refusal(tx, book, "FRESH"))
		assert.ErrorContains(t, refusal(tx, book, "OLD"), "has expired")

		finish(tx, "APPLYING")
		assert.Equal(t, []string{"tree of FRESH"}, book.Snapshots(tx))
	})
}

func TestAReviewIsRefusedWhileItIsTestedAndOnceItMayBeStale(t *testing.T) {
	inMaster(t, func(tx *store.Tx, book *Book) {
		start(tx, &proto.Job{Id: "A", Review: "A"}, time.Hour)
		assert.ErrorContains(t, refusal(tx, book, "A"), "has not finished")
		finish(tx, "A")
		assert.NoError(t, refusal(tx, book, "A"))

		enrol(tx, time.Now().Add(-time.Minute).UnixMilli())
		assert.ErrorContains(t, refusal(tx, book, "A"), "w1 has been deleted", "another machine has the ID")

		test(tx, "B", 0)
		assert.NoError(t, refusal(tx, book, "B"))
		tx.Record(&proto.Record{Kind: &proto.Record_Restored{Restored: true}})
		assert.ErrorContains(t, refusal(tx, book, "B"), "restored from a backup")
	})
}

func TestOnlySoManyTestsAreKept(t *testing.T) {
	inMaster(t, func(tx *store.Tx, book *Book) {
		test(tx, "APPROVED", time.Hour)
		record(tx, &proto.ReviewChange{Id: "APPROVED", Approval: &proto.Approval{Operator: "bob"}})
		test(tx, "SURPLUS", time.Hour)
		test(tx, "KEPT", time.Hour)
		for range keptNodes/leastNodes - 1 {
			test(tx, jobs.NewID(10), 0)
		}
		book.Checkpoint(tx, func(*proto.Record) {})
		assert.ErrorContains(t, refusal(tx, book, "SURPLUS"), "no longer keeps it")
		assert.False(t, book.Keeps(tx, "SURPLUS"))
		for _, id := range []string{"APPROVED", "KEPT"} {
			assert.NoError(t, refusal(tx, book, id))
			assert.True(t, book.Keeps(tx, id))
		}
	})
}

func TestTheTestOfAPlanIsNoReviewOnceItIsResumed(t *testing.T) {
	inMaster(t, func(tx *store.Tx, book *Book) {
		// A start and a resume each name their tree.
		pin := &proto.RunRecord{Snapshots: []string{"tree"}, Summary: &proto.RunSummary{}}
		end := &proto.RunRecord{Summary: &proto.RunSummary{EndedMs: 1, Status: proto.RunStatus_RUN_STATUS_SUCCEEDED}}
		for id, changes := range map[string][]*proto.RunRecord{"WHOLE": {pin, end}, "RESUMED": {pin, pin, end}} {
			book.add(&proto.Review{Id: id, Plan: "orch.update", Snapshot: "tree", CreatedMs: time.Now().UnixMilli()})
			for _, change := range changes {
				change.Run = id
				book.runChanged(change)
			}
		}
		assert.NoError(t, refusal(tx, book, "WHOLE"))
		assert.ErrorContains(t, refusal(tx, book, "RESUMED"), "was resumed")
	})
}
