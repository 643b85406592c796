package bus

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/rpc/wire"
)

func TestANodeThatIsSilentForTooLongLosesItsConnection(t *testing.T) {
	b := startOpen(t)
	node, operator := wire.Peer{Kind: wire.Node, Name: "w1"}, wire.Peer{Kind: wire.Operator, Name: "admin"}
	conn := b.dial(t, node)
	b.dial(t, operator)
	b.mu.RLock()
	nodeLink, operatorLink := b.links[node], b.links[operator]
	b.mu.RUnlock()

	b.endSilent(func(time.Duration) time.Duration { return time.Hour })
	require.True(t, nodeLink.Alive())

	counted := nodeLink.Silence() != unknownSilence
	b.endSilent(func(time.Duration) time.Duration { return -1 })
	assert.Equal(t, counted, !nodeLink.Alive(), "a silence that the kernel does not count ends nothing")
	assert.True(t, operatorLink.Alive(), "an operator has many connections, and only one is measured")
	assert.Eventually(t, func() bool { return conn.IsClosed() == counted }, patience, time.Millisecond)
}
