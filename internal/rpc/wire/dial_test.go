package wire

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"testing"

	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestADialOfASilentMasterEndsWithItsContext(t *testing.T) {
	listener, err := (&net.ListenConfig{}).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	key, err := nkeys.CreateUser()
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	closed := make(chan error)
	go func() {
		socket, err := listener.Accept()
		if err == nil {
			_, _ = socket.Read(make([]byte, 1))
			cancel()
			_, err = io.Copy(io.Discard, socket)
		}
		closed <- err
	}()
	_, err = Dial(ctx, listener.Addr().String(), LongestDial, Peer{Kind: Node, Name: "a"}, key, &tls.Config{ServerName: ServerName})
	require.ErrorIs(t, err, ErrSilent)
	assert.NoError(t, <-closed)
}
