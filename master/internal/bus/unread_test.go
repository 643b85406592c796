package bus

import (
	"bufio"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/require"

	"orch/internal/rpc/wire"
)

// dialRaw connects as a stranger with no NATS client, which would read what it is sent.
func (b *testBus) dialRaw(t *testing.T) (_ *tls.Conn, client uint64) {
	conn, err := tls.Dial("tcp", b.Address().String(), &tls.Config{RootCAs: b.roots, ServerName: wire.ServerName})
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.NetConn().Close() })
	lines := bufio.NewScanner(conn)
	var info server.Info
	require.True(t, lines.Scan())
	require.NoError(t, json.Unmarshal([]byte(strings.TrimPrefix(lines.Text(), "INFO ")), &info))
	key, err := nkeys.CreateUser()
	require.NoError(t, err)
	public, err := key.PublicKey()
	require.NoError(t, err)
	signature, err := key.Sign([]byte(info.Nonce))
	require.NoError(t, err)
	_, err = fmt.Fprintf(conn, `CONNECT {"name": "stranger %s", "nkey": %[1]q, "sig": %q}`+"\r\n", public, base64.RawURLEncoding.EncodeToString(signature))
	require.NoError(t, err)
	require.True(t, lines.Scan())
	require.Equal(t, "+OK", lines.Text())
	return conn, info.CID
}

func TestWhatNATSItselfAnswersDoesNotPileUp(t *testing.T) {
	b := startOpen(t)
	conn, client := b.dialRaw(t)
	// Each error quotes the subject, so these fill the queue sooner than pings alone.
	asks := []byte(strings.Repeat("PING\r\nPUB "+strings.Repeat("x", 4000)+" 0\r\n\r\n", 256))
	for sent, deadline := 0, time.Now().Add(time.Minute); time.Now().Before(deadline); sent += len(asks) {
		if _, err := conn.Write(asks); err != nil {
			return
		} else if sent > 2*peerPending {
			// NATS reads on, and queues nothing, until the write in which it is stuck has timed out.
			time.Sleep(100 * time.Millisecond)
		}
		found, err := b.server.Connz(&server.ConnzOptions{CID: client})
		require.NoError(t, err)
		for _, open := range found.Conns {
			require.LessOrEqual(t, open.Pending, peerPending)
		}
	}
	t.Fatal("it was never cut off")
}
