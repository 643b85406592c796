package bus

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/rpc/wire"
	"orch/master/internal/bus/spool"
	"orch/proto"
)

func newTransfers(t *testing.T) *transfers {
	open := &transfers{spool: spool.New(t.TempDir()), allowance: allowanceOf(wire.Node), coming: &atomic.Int64{}}
	t.Cleanup(open.dropAll)
	return open
}

func TestThePartsOfARequestMayPassAndRepeatEachOther(t *testing.T) {
	const body = "0123456789"
	uploads := newTransfers(t)
	send := func(from, to int) (*proto.Packet, *transfer) {
		receipt, whole, err := uploads.gather(&proto.Packet{Transfer: "t", Body: []byte(body[from:to]), Offset: uint64(from), Size: uint64(len(body))})
		require.NoError(t, err)
		return receipt, whole
	}
	for _, part := range []struct{ from, to, held int }{{8, 10, 0}, {0, 3, 3}, {0, 2, 3}, {5, 8, 3}} {
		receipt, _ := send(part.from, part.to)
		assert.EqualValues(t, part.held, receipt.Offset)
	}
	_, whole := send(2, 6)
	require.NotNil(t, whole)
	data, err := whole.body.Get(0, whole.body.Size)
	require.NoError(t, err)
	assert.Equal(t, body, string(data))

	// One that the master put off is asked again with its last byte.
	uploads.putBack(whole)
	receipt, _ := send(0, 4)
	assert.EqualValues(t, len(body), receipt.Offset)
	_, again := send(9, 10)
	assert.Same(t, whole, again)
}

func TestRequestsThatAreComingShareOneWindow(t *testing.T) {
	first, second := newTransfers(t), newTransfers(t)
	second.coming = first.coming
	window := func(uploads *transfers, offset uint64) uint32 {
		receipt, _, err := uploads.gather(&proto.Packet{Transfer: "t", Body: []byte("x"), Offset: offset, Size: 10})
		require.NoError(t, err)
		return receipt.Limit
	}
	assert.EqualValues(t, sharedWindow, window(first, 0))
	assert.EqualValues(t, sharedWindow/2, window(second, 0))
	second.dropAll()
	assert.EqualValues(t, sharedWindow, window(first, 1))
}

func TestAnAnswerIsKeptUntilItsPeerIsDoneWithIt(t *testing.T) {
	answers, body := newTransfers(t), make([]byte, wire.PartSize+10)
	for name, limit := range map[string]uint32{"one part at a time": 0, "paced": 100} {
		first, err := answers.offer(&proto.Packet{Limit: limit}, body)
		require.NoError(t, err)
		last, err := answers.part(&proto.Packet{Transfer: first.Transfer, Offset: wire.PartSize, Limit: limit})
		require.NoError(t, err)
		assert.Len(t, last.Body, 10, name)
		if limit > 0 {
			require.Len(t, answers.open, 1, "an earlier part may come later")
			_, _ = answers.part(&proto.Packet{Transfer: first.Transfer, Offset: first.Size})
		}
		assert.Empty(t, answers.open, name)
	}
}
