package master

import (
	"crypto/tls"
	"os"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"
	protobuf "google.golang.org/protobuf/proto"

	"orch/master/internal/bus"
	"orch/master/internal/content"
	"orch/master/internal/store/logfiles"
	"orch/proto"
)

// FuzzPeers has another master ask and answer with any bytes. None may write a file but the administrator's two.
func FuzzPeers(f *testing.F) {
	seed, err := protobuf.Marshal(&proto.MasterStatus{Info: &proto.MasterInfo{Name: "b", Active: true}, AdminFiles: map[string][]byte{adminKey: {1}, sealKey: {2}}})
	require.NoError(f, err)
	f.Add(seed)
	f.Add([]byte{})
	server, err := bus.Start(bus.Config{Listen: "127.0.0.1:0", StoreDir: f.TempDir(), TLS: &tls.Config{MinVersion: tls.VersionTLS13}, Log: zerolog.Nop()})
	require.NoError(f, err)
	f.Cleanup(server.Close)
	conn, err := server.StoreConn()
	require.NoError(f, err)
	config := Config{DataDir: f.TempDir(), Name: "a", Peers: map[string]string{"a": "127.0.0.1:1", "b": "127.0.0.1:2"}}
	config.folders = &content.Trees{Log: zerolog.Nop()}
	m := &member{config: config, files: logfiles.Open(config.DataDir, nil, zerolog.Nop())}
	m.active.Store(true)
	p, err := meetPeers(m, &bus.Replica{Conn: conn})
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, data []byte) {
		other, err := conn.Subscribe(statusSubject+"b", func(request *nats.Msg) { _ = request.Respond(data) })
		require.NoError(t, err)
		defer func() { require.NoError(t, other.Unsubscribe()) }()
		_, err = conn.RequestWithContext(t.Context(), statusSubject+"a", data)
		require.NoError(t, err)
		all := p.survey(t.Context())
		require.Equal(t, "b", all[1].GetInfo().GetName())
		require.NoError(t, p.copyAdminFiles(all[1]))
		written, err := os.ReadDir(config.DataDir)
		require.NoError(t, err)
		for _, file := range written {
			require.Contains(t, []string{adminKey, adminContext}, file.Name())
		}
	})
}
