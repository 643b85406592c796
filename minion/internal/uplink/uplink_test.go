package uplink

import (
	"bytes"
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/daemon/certificate"
	"orch/internal/daemon/datadir"
	"orch/internal/rpc/wire"
	"orch/proto"
)

// node is a data folder, and the uplink that runs on it.
type node struct {
	*Uplink
	t     *testing.T
	dir   string
	news  chan string
	ended <-chan error
}

func newNode(t *testing.T) *node { return &node{t: t, dir: t.TempDir(), news: make(chan string, 256)} }

func (*node) Hello() *proto.Hello { return &proto.Hello{} }
func (*node) Order(*proto.Order)  {}

func (n *node) path(name string) string { return filepath.Join(n.dir, name) }

// key returns the public half of the key that is on disk.
func (n *node) key() string {
	key, _, err := datadir.Key(n.path("key"))
	require.NoError(n.t, err)
	public, err := key.PublicKey()
	require.NoError(n.t, err)
	return public
}

func (n *node) start(fingerprint string, masters ...*master) *node {
	key, _, err := datadir.Key(n.path("key"))
	require.NoError(n.t, err)
	trust, err := OpenTrust(n.path("ca.pem"), fingerprint, zerolog.Nop())
	require.NoError(n.t, err)
	config := Config{
		ID: "w1", Key: key, KeyFile: n.path("key"), Trust: trust, Enrolment: &proto.EnrolRequest{Id: "w1", Token: "token"},
		Log: zerolog.Nop(), Welcomed: func() error { return nil }, Status: func(news string) { n.news <- news },
	}
	for _, m := range masters {
		config.Masters = append(config.Masters, m.server.Addr().String())
	}
	n.Uplink = New(config)
	n.ended = background(func() error { return n.Run(n.t.Context(), n) })
	n.t.Cleanup(func() { <-n.ended })
	return n
}

func (n *node) says(text string) {
	n.t.Helper()
	for news := ""; !strings.Contains(news, text); {
		news = next(n.t, n.news)
	}
}

func background(work func() error) <-chan error {
	result := make(chan error, 1)
	go func() {
		defer close(result)
		result <- work()
	}()
	return result
}

func next[T any](t *testing.T, from <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(patience):
		require.FailNow(t, "nothing happened")
	}
	return v
}

// connected returns a node that its master has welcomed.
func connected(t *testing.T, welcome *proto.Welcome) (*master, *node) {
	m, n := startMaster(t), newNode(t)
	m.accept(n.key())
	n.start("", m)
	m.welcomes(welcome)
	return m, n
}

func TestAnUnknownKeyEnrolsWaitsAndThenSaysHello(t *testing.T) {
	t.Parallel()
	m := startMaster(t)
	n := newNode(t).start(wire.Fingerprint(m.ca), m)
	var request proto.EnrolRequest
	m.hears("stranger enrol", &request).answer(&proto.EnrolResponse{})
	assert.Equal(t, "token", request.Token)
	n.says("orchctl keys accept w1")

	waiting := m.hears("stranger enrol", &request)
	assert.True(t, request.Wait)
	m.accept(n.key())
	waiting.answer(&proto.EnrolResponse{State: proto.KeyState_KEY_STATE_ACCEPTED})
	m.welcomes(&proto.Welcome{})
	n.says("connected to")
	trusted, err := os.ReadFile(n.path("ca.pem"))
	require.NoError(t, err)
	assert.Equal(t, certificate.PEM(m.ca.Raw), string(trusted))
}

func TestARefusedEnrolmentEndsTheMinion(t *testing.T) {
	t.Parallel()
	m := startMaster(t)
	n := newNode(t).start("", m)
	m.hears("stranger enrol", &proto.EnrolRequest{}).fail(proto.Error_REFUSED, "the token has expired")
	assert.EqualError(t, next(t, n.ended), "the token has expired")
}

func TestTheTokenIsNotShownToAMasterWithAnotherFingerprint(t *testing.T) {
	t.Parallel()
	meant, other := startMaster(t), startMaster(t)
	n := newNode(t).start(wire.Fingerprint(meant.ca), other)
	require.ErrorIs(t, next(t, n.ended), errNotPinned)
	assert.Empty(t, other.calls)
	assert.NoFileExists(t, n.path("ca.pem"))
}

func TestOfSeveralMastersOnlyTheKnownOneIsBelieved(t *testing.T) {
	t.Parallel()
	known, other, n := startMaster(t), startMaster(t), newNode(t)
	require.NoError(t, os.WriteFile(n.path("ca.pem"), []byte(certificate.PEM(known.ca.Raw)), 0o600))
	known.accept(n.key())
	other.accept(n.key())
	n.start("", other, known)
	// Whichever it began with, it has then tried both.
	for range 2 {
		known.hears("node hello", &proto.Hello{})
		known.hangsUp()
	}
	n.says("the master is not the one that this node knows")
	assert.Empty(t, other.calls)
}

func TestACallIsRepeatedUntilItIsAnsweredOrRefused(t *testing.T) {
	t.Parallel()
	m, n := connected(t, &proto.Welcome{})
	var response proto.StartResponse
	ask := func(ctx context.Context) <-chan error {
		return background(func() error { return n.Call(ctx, wire.JobStart, &proto.StartRequest{}, &response) })
	}
	hears := func() call { return m.hears("node job.start", &proto.StartRequest{}) }

	asked := ask(t.Context())
	hears().fail(proto.Error_UNAVAILABLE, "later")
	hears()
	m.hangsUp()
	m.welcomes(&proto.Welcome{})
	hears().answer(&proto.StartResponse{GoAhead: true})
	require.NoError(t, next(t, asked))
	assert.True(t, response.GoAhead)

	asked = ask(t.Context())
	hears().fail(proto.Error_REFUSED, "no such job")
	require.EqualError(t, next(t, asked), "no such job")

	ctx, cancel := context.WithCancel(t.Context())
	asked = ask(ctx)
	hears()
	cancel()
	assert.ErrorIs(t, next(t, asked), context.Canceled)
}

func (n *node) download(size int64, to io.Writer) <-chan error {
	ask := func(offset, length int64) *proto.FileRequest { return &proto.FileRequest{Offset: offset, Size: length} }
	return background(func() error { return n.Download(n.t.Context(), size, ask, to) })
}

// pieces passes on each write.
type pieces chan []byte

func (p pieces) Write(data []byte) (int, error) {
	p <- bytes.Clone(data)
	return len(data), nil
}

func TestADownloadGoesOnOverTheNextConnection(t *testing.T) {
	t.Parallel()
	m, n := connected(t, &proto.Welcome{})
	content, written := []byte(strings.Repeat("0123456789", 600)), make(pieces, 2)
	var request proto.FileRequest
	serve := func(c call) { c.answer(&proto.FileResponse{Data: content[request.Offset:][:request.Size]}) }

	done := n.download(int64(len(content)), written)
	serve(m.hears("node file", &request))
	beginning := next(t, written)
	m.hears("node file", &request)
	m.hangsUp()
	m.welcomes(&proto.Welcome{})
	serve(m.hears("node file", &request))
	assert.EqualValues(t, len(beginning), request.Offset)
	require.NoError(t, next(t, done))
	assert.Equal(t, content, append(beginning, next(t, written)...))
}

func TestADownloadThatCannotBeWrittenIsNotRepeated(t *testing.T) {
	t.Parallel()
	m, n := connected(t, &proto.Welcome{})
	reader, closed := io.Pipe()
	require.NoError(t, reader.Close())
	done := n.download(1, closed)
	m.hears("node file", &proto.FileRequest{}).answer(&proto.FileResponse{Data: []byte("x")})
	assert.ErrorIs(t, next(t, done), io.ErrClosedPipe)
}

func TestARotationWhoseAnswerIsLostEndsWithTheKeyThatTheMasterHas(t *testing.T) {
	t.Parallel()
	for _, taken := range []bool{true, false} {
		m, n := connected(t, &proto.Welcome{RotateKey: true})
		var offered proto.NewKey
		m.hears("node key.new", &offered)
		want := n.key()
		require.NotEqual(t, want, offered.PublicKey)
		if taken {
			m.nodes.Delete(want)
			want = offered.PublicKey
			m.accept(want)
		}
		m.hangsUp()
		m.welcomes(&proto.Welcome{})
		assert.Equal(t, want, n.key())
	}
}

func TestANodeThatWasRevokedTellsARestoredMaster(t *testing.T) {
	t.Parallel()
	m, n := connected(t, &proto.Welcome{Enrolment: "first"})
	n.says("connected to")
	m.nodes.Clear()
	m.hangsUp()
	m.hears("stranger enrol", &proto.EnrolRequest{}).answer(&proto.EnrolResponse{Revoked: true})
	waiting := m.hears("stranger enrol", &proto.EnrolRequest{})
	m.accept(n.key())
	waiting.answer(&proto.EnrolResponse{State: proto.KeyState_KEY_STATE_ACCEPTED})
	assert.Equal(t, "first", m.welcomes(&proto.Welcome{}).EndedEnrolment)
}

func TestACopiedKeyIsReplaced(t *testing.T) {
	t.Parallel()
	m := startMaster(t)
	n := newNode(t).start("", m)
	copied := n.key()
	m.hears("stranger enrol", &proto.EnrolRequest{}).answer(&proto.EnrolResponse{Copied: true})
	peer, _, _ := wire.ParseUp(m.hears("stranger enrol", &proto.EnrolRequest{}).message.Subject)
	assert.NotEqual(t, copied, peer.Name)
	assert.Equal(t, n.key(), peer.Name)
}
