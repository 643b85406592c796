package jobs

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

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
		m.store.View(func() { verdict = m.overdue(m.task(job, "late"), m.clock.Now()) })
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
