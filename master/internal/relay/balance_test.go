package relay

import (
	"context"
	"fmt"
	"net/netip"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"

	"orch/internal/rpc/wire"
	"orch/master/internal/bus"
)

// working is a Service that knows only which node has a job.
type working struct {
	Service
	node string
}

func (w working) HasJob(node string) bool { return node == w.node }

// movedOf gives the masters a, b and c so many quiet nodes, and returns who is sent away from each at one beat.
func movedOf(t *testing.T, service Service, counts ...int) (moved []string) {
	h := NewHub(nil, 1, zerolog.Nop())
	h.service, h.spread.beats = service, settlingBeats
	var all []*far
	for at, count := range counts {
		l := &line{trunk: newTrunk(t.Context(), nil, "", ""), master: "abc"[at : at+1], isOpen: true, seats: map[uint64]*far{}, nodes: count}
		h.lines[l.master] = l
		for number := range uint64(count) {
			f := &far{line: l, number: number, isIn: true}
			f.ctx, f.end = context.WithCancelCause(l.ctx)
			f.link = bus.FarLink(f.ctx, wire.Peer{Kind: wire.Node, Name: fmt.Sprint(l.master, number)}, netip.Prefix{}, f)
			l.seats[number], all = f, append(all, f)
		}
	}
	h.balance()
	for _, f := range all {
		if f.Moving() {
			moved = append(moved, f.link.Peer.Name)
		}
	}
	return moved
}

func TestOnlyAMasterWithMoreThanItsShareSendsNodesAway(t *testing.T) {
	assert.Empty(t, movedOf(t, working{}, 30, 25, 20))
	moved := movedOf(t, working{}, 70, 20, 0)
	assert.Len(t, moved, 40)
	assert.Equal(t, []string{"a30", "a69"}, []string{moved[0], moved[len(moved)-1]})
}

func TestANodeStaysBetweenTheHeartbeatsOfItsJob(t *testing.T) {
	assert.Equal(t, []string{"a5", "a6", "a7", "a9"}, movedOf(t, working{node: "a8"}, 10, 0))
}
