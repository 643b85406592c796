package api

import (
	"context"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/master/internal/bus"
)

func callOf(node string, method wire.Method, size int) bus.Call {
	return bus.Call{Link: &bus.Link{Peer: wire.Peer{Kind: wire.Node, Name: node}}, Method: method, Body: make([]byte, size)}
}

func TestANodeThatSendsTooMuchWaitsAloneAlsoOnANewConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		paced := New(Parts{}).metered(route{handle: func(context.Context, bus.Call) (protobuf.Message, error) { return empty(nil) }})
		wait := func(node string, size int) time.Duration {
			began := time.Now()
			_, err := paced.handle(t.Context(), callOf(node, wire.Grains, size))
			require.NoError(t, err)
			return time.Since(began)
		}
		assert.Zero(t, wait("loud", meterBurst))
		assert.Zero(t, wait("quiet", 1<<20))
		assert.Equal(t, 32*time.Second, wait("loud", 1<<20))
	})
}

func TestAnOversizedCallOfANodeIsRefusedBeforeItIsDecoded(t *testing.T) {
	for _, method := range []wire.Method{wire.Hello, wire.Grains, wire.Heartbeat, wire.MineGet, wire.MineSend, wire.EventSend} {
		_, err := New(Parts{}).Handle(t.Context(), callOf("w1", method, meterBurst+1))
		assert.ErrorContains(t, err, "4 MiB at most", method)
	}
}

func TestANodeWhoseCallsAreSlowGetsOnlyItsShareOfTheTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := New(Parts{})
		slow := a.metered(a.timed(route{handle: func(context.Context, bus.Call) (protobuf.Message, error) {
			time.Sleep(time.Second)
			return empty(nil)
		}}))
		began := time.Now()
		for range 100 {
			_, err := slow.handle(t.Context(), callOf("w1", wire.MineGet, 1))
			require.NoError(t, err)
		}
		assert.Greater(t, time.Since(began), 90*workShare*time.Second)
	})
}

func TestEnrolmentsAreLimitedForEachAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, loud := New(Parts{}), netip.MustParsePrefix("192.0.2.1/32")
		for range enrolBurst {
			require.NoError(t, a.checkEnrolRate(loud))
		}
		assert.ErrorIs(t, a.checkEnrolRate(loud), wire.ErrUnavailable)
		assert.NoError(t, a.checkEnrolRate(netip.MustParsePrefix("192.0.2.2/32")))
		time.Sleep(time.Second)
		assert.NoError(t, a.checkEnrolRate(loud))
	})
}
