package jobs

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/master/internal/bus"
	"orch/master/internal/store"
	"orch/proto"
)

func TestANodeIsWaitedForWhileItsFleetIsStillComingBack(t *testing.T) {
	m := newDisk(t).start(t)
	m.do(func(tx *store.Tx) error {
		for _, id := range []string{"early", "late"} {
			tx.Record(&proto.Record{Kind: &proto.Record_Key{Key: &proto.Key{Id: id, PublicKey: id, State: proto.KeyState_KEY_STATE_ACCEPTED}}})
		}
		return nil
	})
	job := m.begin(Spec{Nodes: []string{"late"}})
	verdictAfter := func(wait time.Duration) (verdict string) {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), wait)
			defer cancel()
			m.clock.Run(ctx)
		})
		m.store.View(func(tx *store.Tx) { verdict = m.overdue(tx, m.task(job, "late"), m.clock.Now()) })
		return verdict
	}
	arrive := func() {
		m.do(func(tx *store.Tx) error {
			grains, _ := wire.Marshal(value.NewDict())
			_, err := m.fleet.Hello(tx, &bus.Link{Peer: wire.Peer{Kind: wire.Node, Name: "early"}}, &proto.Hello{Session: "s", Grains: grains})
			return err
		})
	}
	assert.Empty(t, verdictAfter(4*time.Second))
	arrive()
	assert.Empty(t, verdictAfter(2*time.Second))
	// A node that comes and goes is no sign of that.
	arrive()
	assert.Equal(t, "its minion is not connected", verdictAfter(2*time.Second))
}

func TestAProvisionalResultStandsOnlyIfItsMinionGoesAway(t *testing.T) {
	m := newDisk(t).start(t)
	nodes := []string{"fails", "forgets", "vanishes"}
	m.do(func(tx *store.Tx) error {
		for _, id := range nodes {
			tx.Record(&proto.Record{Kind: &proto.Record_Key{Key: &proto.Key{Id: id, PublicKey: id, State: proto.KeyState_KEY_STATE_ACCEPTED}}})
		}
		return nil
	})
	job := m.begin(Spec{Nodes: nodes})
	for _, id := range nodes {
		require.True(t, m.mayStart(job, minion(id, "s")))
		m.do(func(tx *store.Tx) error {
			return m.Finish(tx, minion(id, "s"), &proto.Result{Job: job, Status: proto.NodeStatus_NODE_STATUS_OK, Provisional: true})
		})
	}
	require.Empty(t, m.progress(job).Outcomes)

	m.do(func(tx *store.Tx) error {
		m.Hello(tx, minion("forgets", "rebooted"), nil)
		return m.Finish(tx, minion("fails", "s"), &proto.Result{Job: job, Status: proto.NodeStatus_NODE_STATUS_FAILED})
	})
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), silence+time.Second)
		defer cancel()
		m.clock.Run(ctx)
	})
	m.Tick()
	for id, want := range map[string]string{"fails": "failed", "forgets": "ok", "vanishes": "ok"} {
		outcome, err := m.Outcome(t.Context(), job, id)
		require.NoError(t, err)
		assert.Equal(t, want, outcome.GetStatus().Word(), id)
	}
}
