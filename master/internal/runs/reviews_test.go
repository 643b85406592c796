package runs

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/master/internal/store"
	"orch/proto"
)

func TestARunIsKeptForAsLongAsItsReviewNeedsIt(t *testing.T) {
	s := newScene(t)
	s.states = t.TempDir()
	require.NoError(t, s.restart(nil))
	d := s.driver
	require.NoError(t, d.Store.Update(func(tx *store.Tx) error {
		d.Jobs.ReviewKeeps = func(_ *store.Tx, id string) bool { return id == "0" }
		for i := range keptRuns + 2 {
			tx.Record(wrap(&proto.RunRecord{Run: fmt.Sprint(i), Summary: &proto.RunSummary{EndedMs: time.Now().UnixMilli()}}))
		}
		d.forgetOld(tx)
		assert.NotNil(t, d.runs["0"])
		assert.Nil(t, d.runs["1"])
		return nil
	}))
}
