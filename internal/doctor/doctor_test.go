package doctor

import (
	"context"
	"net"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/proto"
)

func assertFailed(t *testing.T, finding *proto.Finding, pattern string) {
	t.Helper()
	assert.Equal(t, proto.Finding_FAILED, finding.GetStatus())
	assert.Regexp(t, pattern, finding.GetDetail()+" "+finding.GetRemedy())
}

// listening returns the address of a port that hears the first bytes of one connection, and then does something.
func listening(t *testing.T, then func(net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_, _ = conn.Read(make([]byte, 1)) // the test sees what follows from an error
			then(conn)
		}
	}()
	return listener.Addr().String()
}

func TestAnAddressThatLeadsNowhereIsToldFromOneThatIsSilentOrHangsUp(t *testing.T) {
	e := &examination{}
	// The label is too long to be sent to a name server.
	assertFailed(t, e.visit(t.Context(), strings.Repeat("a", 64)+".invalid").fault, "does not resolve.*Fix DNS")
	assertFailed(t, e.visit(t.Context(), listening(t, func(net.Conn) {})).fault, "and closes it.*Start most of the masters")

	patience, runOut := context.WithCancel(t.Context())
	defer runOut()
	silent := listening(t, func(net.Conn) {
		runOut()
		<-t.Context().Done()
	})
	assertFailed(t, e.visit(patience, silent).fault, "does not answer.*frozen")
}

func TestAnUnfinishedRotationAndACloneAreFaults(t *testing.T) {
	e := &examination{call: func(_ context.Context, _ wire.Method, _, answer protobuf.Message) error {
		return protojson.Unmarshal([]byte(`{"nodes": [{"key": {"id": "w1", "clones": [{}]}, "connected": true, "version": "1"}]}`), answer)
	}}
	e.checkAuthority(&proto.AuthorityInfo{Fingerprint: "old", Next: "new"})
	assertFailed(t, e.take(certificateCheck), "not finished.*orchctl ca rotate")
	e.checkNodes(t.Context(), "1")
	assertFailed(t, e.take(nodesCheck), "another machine has the key of w1.*orch-minion join")
}
