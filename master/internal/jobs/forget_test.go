package jobs

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/master/internal/store"
	"orch/proto"
)

func TestEachJobOfALargeReviewIsLookedAtOnceAndGoesWithIt(t *testing.T) {
	const review, count = "RUN", keptJobs + 100
	m := newDisk(t).start(t)
	m.do(func(tx *store.Tx) error {
		needed, looks := true, 0
		m.ReviewKeeps = func(*store.Tx, string) bool {
			looks++
			return needed
		}
		var ids []string
		for i := range count {
			node := []string{"a", "b"}[min(i/2, 1)]
			id, err := m.Start(tx, Spec{Call: &proto.Call{Function: "test.ping"}, Nodes: []string{node}, ID: fmt.Sprint("J", i), Run: review, Review: true})
			require.NoError(t, err)
			require.NoError(t, m.Finish(tx, minion(node, "s"), &proto.Result{Job: id, Status: proto.NodeStatus_NODE_STATUS_OK}))
			ids = append(ids, id)
		}
		assert.Equal(t, count-keptJobs, looks)
		assert.Equal(t, ids[:2], m.TestsOn(tx, review, "a"))
		assert.Equal(t, ids[2:], m.TestsOn(tx, review, "b"))

		needed = false
		m.ForgetOld(tx)
		assert.Empty(t, m.TestsOn(tx, review, "a"))
		assert.Equal(t, ids[count-keptJobs:], m.TestsOn(tx, review, "b"))
		return nil
	})
}
