package jobs

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/master/internal/store"
	"orch/proto"
)

// pass moves the clock on, and gives a job's nodes the turns that are then due.
func (m master) pass(wait time.Duration, job string) {
	synctest.Test(m.t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), wait+store.Tick/2)
		defer cancel()
		m.clock.Run(ctx)
	})
	m.do(func(tx *store.Tx) error {
		m.advance(tx, m.jobs[job])
		return nil
	})
}

func TestABatchWaitsAfterEachNodeAlsoAcrossARestart(t *testing.T) {
	d := newDisk(t)
	m := d.start(t)
	id := m.begin(Spec{Nodes: []string{"a", "b", "c", "d"}, Batch: 2, BatchWait: 10 * time.Second})
	require.True(t, m.mayStart(id, minion("a", "s")))
	require.True(t, m.mayStart(id, minion("b", "s")))
	m.finish(id, "a", "")
	m.pass(9*time.Second, id)
	assert.False(t, m.mayStart(id, minion("c", "s")))
	m.pass(2*time.Second, id)
	assert.True(t, m.mayStart(id, minion("c", "s")))
	m.finish(id, "b", "")
	m.stop()

	m = d.start(t)
	m.finish(id, "c", "")
	assert.Len(t, m.progress(id).Outcomes, 3, "a node that was running does not wait to be heard")
	m.pass(9*time.Second, id)
	assert.False(t, m.mayStart(id, minion("d", "s")))
	m.pass(2*time.Second, id)
	require.True(t, m.mayStart(id, minion("d", "s")))
	m.finish(id, "d", "")
	assert.True(t, m.progress(id).Done, "nothing waits after the last node")
}

func TestABatchThatHasStoppedOrIsKilledDoesNotWait(t *testing.T) {
	m := newDisk(t).start(t)
	spec := Spec{Nodes: []string{"a", "b"}, Batch: 1, BatchWait: time.Hour}
	failed, killed := m.begin(spec), m.begin(spec)
	m.do(func(tx *store.Tx) error {
		return m.Finish(tx, minion("a", "s"), &proto.Result{Job: failed, Status: proto.NodeStatus_NODE_STATUS_FAILED})
	})
	m.finish(killed, "a", "")
	m.do(func(tx *store.Tx) error { return m.Kill(tx, killed) })
	for _, id := range []string{failed, killed} {
		require.True(t, m.progress(id).Done)
		assert.Equal(t, proto.NodeStatus_NODE_STATUS_SKIPPED, m.progress(id).Outcomes[1].Status)
	}
}
