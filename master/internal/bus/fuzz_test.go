package bus

import (
	"crypto/rand"
	"encoding/base64"
	"net"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"
	"github.com/stretchr/testify/require"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/master/internal/bus/spool"
	"orch/proto"
)

// FuzzPackets gives the layer below the handlers two packets, so that the second can go on with the first one's transfer.
func FuzzPackets(f *testing.F) {
	part := func(offset uint64) []byte {
		data, err := protobuf.Marshal(&proto.Packet{Protocol: wire.Protocol, Transfer: "t", Body: []byte("ab"), Offset: offset, Size: 4})
		require.NoError(f, err)
		return data
	}
	f.Add("control.hello", part(0), part(2))
	f.Add("bulk.file", part(0), part(1<<63))
	f.Add("bulk.more", part(0), part(1))
	f.Fuzz(func(t *testing.T, subject string, first, second []byte) {
		link := newLink(&Bus{Spool: spool.New(""), ctx: t.Context(), service: &openDoor{}}, wire.Peer{Kind: wire.Node, Name: "w1"})
		defer link.bus.dropUploads(link.Peer)
		for _, message := range []*nats.Msg{{Subject: link.Peer.Up("bulk.file"), Data: first}, {Subject: link.Peer.Up(subject), Data: second}} {
			if answer, err := link.answer(message); err == nil {
				require.LessOrEqual(t, len(answer.Body), wire.PartSize)
			}
		}
	})
}

// knocking is a connection that has sent its CONNECT.
type knocking struct {
	server.ClientAuthentication
	options server.ClientOpts
}

func (k knocking) GetOpts() *server.ClientOpts { return &k.options }
func (knocking) RemoteAddress() net.Addr       { return nil }
func (knocking) GetNonce() []byte              { return []byte("this connection's") }

// FuzzDoor knocks with no signature of the connection's nonce, and sends any event of NATS.
func FuzzDoor(f *testing.F) {
	key, err := nkeys.CreateUser()
	require.NoError(f, err)
	public, err := key.PublicKey()
	require.NoError(f, err)
	replayed, err := key.Sign([]byte("another connection's"))
	require.NoError(f, err)
	f.Add("stranger "+public, public, base64.RawURLEncoding.EncodeToString(replayed), "", []byte(`{"client": {"id": 1}}`))
	b := &Bus{ctx: f.Context(), service: &openDoor{}, password: rand.Text(), serving: make(chan struct{})}
	close(b.serving)
	f.Fuzz(func(t *testing.T, name, public, signature, password string, event []byte) {
		require.False(t, doorman{b}.Check(knocking{options: server.ClientOpts{Name: name, Nkey: public, Sig: signature, Username: storeAccount, Password: password}}))
		b.disconnected(&nats.Msg{Data: event})
	})
}
