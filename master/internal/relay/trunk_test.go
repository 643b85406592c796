package relay

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/rpc/wire"
	"orch/master/internal/bus"
	"orch/proto"
)

func connect(t *testing.T) *nats.Conn {
	t.Helper()
	server, err := bus.Start(bus.Config{Listen: "127.0.0.1:0", StoreDir: t.TempDir(), TLS: &tls.Config{MinVersion: tls.VersionTLS13}, Log: zerolog.Nop()})
	require.NoError(t, err)
	t.Cleanup(server.Close)
	conn, err := server.StoreConn()
	require.NoError(t, err)
	return conn
}

// echoing returns the two ends of a trunk, of which the second answers with what it is asked. It loses a message if lose is set.
func echoing(t *testing.T, lose *atomic.Bool) (near, echo *trunk) {
	t.Helper()
	conn := connect(t)
	near, echo = newTrunk(t.Context(), conn, "there", "back"), newTrunk(t.Context(), conn, "back", "there")
	echo.handle = func(frame *proto.TrunkFrame) {
		go func() {
			err := echo.fetch(echo.ctx, frame, anySize)
			if len(frame.Method) > 0 {
				err = errors.New(string(frame.Method))
			}
			echo.answer(echo.ctx, frame.Ask, &proto.TrunkFrame{Body: frame.Body}, err)
		}()
	}
	_, err := conn.Subscribe("back", near.receive)
	require.NoError(t, err)
	_, err = conn.Subscribe("there", func(message *nats.Msg) {
		if !lose.Swap(false) {
			echo.receive(message)
		}
	})
	require.NoError(t, err)
	go near.run()
	go echo.run()
	return near, echo
}

func call(body []byte) *proto.TrunkFrame {
	return &proto.TrunkFrame{Kind: proto.TrunkFrame_CALL, Body: body}
}

func TestBodiesOfAnySizeCrossSideBySide(t *testing.T) {
	near, echo := echoing(t, &atomic.Bool{})
	random := rand.NewChaCha8([32]byte{})
	var asking sync.WaitGroup
	for _, size := range []int{0, 1, largestInline, largestInline + 1, wire.PartSize, wire.PartSize + 1, 2 * window} {
		body := make([]byte, size)
		_, _ = random.Read(body)
		asking.Go(func() {
			answer, err := near.ask(t.Context(), call(body))
			assert.NoError(t, err, size)
			assert.True(t, bytes.Equal(body, answer.GetBody()), size)
		})
	}
	asking.Wait()
	assert.True(t, near.alive() && echo.alive())
}

func TestAPeersBytesDoNotEndTheTrunk(t *testing.T) {
	near, _ := echoing(t, &atomic.Bool{})
	_, err := near.ask(t.Context(), &proto.TrunkFrame{Kind: proto.TrunkFrame_CALL, Method: []byte("no\xff")})
	require.EqualError(t, err, "no?")
	assert.NotErrorIs(t, err, wire.ErrUnavailable)
	_, err = near.ask(t.Context(), call(nil))
	assert.NoError(t, err)
}

func TestALostMessageEndsBothSides(t *testing.T) {
	var lose atomic.Bool
	near, echo := echoing(t, &lose)
	lose.Store(true)
	near.send(call(nil))
	<-near.ctx.Done()
	assert.ErrorIs(t, context.Cause(echo.ctx), errMoving)
	_, err := near.ask(t.Context(), call(nil))
	assert.ErrorIs(t, err, wire.ErrUnavailable)
}

func TestATrunkToNobodyEndsAtItsFirstMessage(t *testing.T) {
	conn := connect(t)
	near := newTrunk(t.Context(), conn, "there", "back")
	_, err := conn.Subscribe("back", near.receive)
	require.NoError(t, err)
	near.send(call(nil))
	near.flush(false)
	<-near.ctx.Done()
	assert.ErrorIs(t, context.Cause(near.ctx), errMoving)
}
