package web_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/client"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/master"
	"orch/master/internal/bus"
	"orch/master/internal/pki"
	"orch/master/internal/store"
	"orch/proto"
	"orch/test/harness"
)

// enrol writes nodes into a new data folder's log, which is far quicker than to have each of them join.
func enrol(t *testing.T, dir string, count int) {
	require.NoError(t, store.CheckLayout(dir, store.Standalone))
	ca, err := pki.Open(filepath.Join(dir, "ca.pem"))
	require.NoError(t, err)
	server, err := bus.Start(bus.Config{Listen: "127.0.0.1:0", TLS: ca.ServerTLS(), StoreDir: filepath.Join(dir, "log"), Log: zerolog.Nop()})
	require.NoError(t, err)
	defer server.Close()
	conn, err := server.StoreConn()
	require.NoError(t, err)
	log, err := store.Open(t.Context(), conn)
	require.NoError(t, err)
	require.NoError(t, log.Load(t.Context()))
	defer background(t, log.Run)()
	grains, err := wire.Marshal(value.NewDict("os", "Debian", "osrelease", "12", "release", "v1"))
	require.NoError(t, err)
	require.NoError(t, log.Update(func(tx *store.Tx) error {
		for i := range count {
			id := fmt.Sprintf("node-%05d", i)
			tx.Record(&proto.Record{Kind: &proto.Record_Key{Key: &proto.Key{
				Id: id, PublicKey: id, State: proto.KeyState_KEY_STATE_ACCEPTED, Roles: []string{"pool"}, Cluster: "default", Enrolment: id, EnrolledMs: 1,
			}}})
			tx.Record(&proto.Record{Kind: &proto.Record_NodeFacts{NodeFacts: &proto.NodeFacts{Id: id, Grains: grains}}})
		}
		return nil
	}))
}

func background(t *testing.T, run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- run(ctx) }()
	return func() {
		cancel()
		assert.NoError(t, <-ended)
	}
}

func TestPageHoldsOnlyWhatIsInViewOfTenThousandNodes(t *testing.T) {
	browser := harness.NewBrowser(t)
	dir, states := t.TempDir(), t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(states, "orch"), 0o700))
	plan := "ask: {orch.approve: []}\nping: {salt.function: [{name: test.ping}, {tgt: pool}]}"
	require.NoError(t, os.WriteFile(filepath.Join(states, "orch", "ping.sls"), []byte(plan), 0o600))
	enrol(t, dir, 10_000)
	var ready atomic.Bool
	defer background(t, func(ctx context.Context) error {
		return master.Run(ctx, master.Config{
			DataDir: dir, Listen: "127.0.0.1:0", HTTPListen: "127.0.0.1:0", States: []string{states}, Log: zerolog.Nop(), Ready: func() { ready.Store(true) },
		})
	})()
	harness.Await(t, "the master", ready.Load)
	admin, err := client.Open(filepath.Join(dir, "admin.yaml"))
	require.NoError(t, err)
	defer admin.Close()
	token, err := calls.HTTPToken.Ask(t.Context(), admin.Call, &proto.HTTPTokenRequest{TtlMs: time.Hour.Milliseconds()})
	require.NoError(t, err)

	reachesTheEnd := func(picture string) {
		browser.Type(".row a", "")
		browser.Press("End")
		browser.AwaitText(".row .name", "node-09999")
		assert.Less(t, browser.Eval("document.querySelectorAll('*').length"), 1000.0)
		browser.Screenshot(picture)
	}
	browser.Open(token.Url + "/ui/#token=" + token.Token)
	browser.AwaitText(".summary", "10,000 nodes")
	reachesTheEnd("large-fleet")
	typed := time.Now()
	browser.Type(".target", "node-00*")
	browser.AwaitText(".summary", "1,000 matching nodes")
	t.Logf("the matches took %s to show", time.Since(typed))
	browser.AwaitText(".row .name", "node-00999")

	run := harness.NewWeb(t, token.Url, filepath.Join(dir, "http", "cert.pem")).As(token.Token).Post("/api/v1/runs", `{"plan": "ping"}`).Is(202).Text("run")
	browser.Click("nav a", "Runs")
	browser.Click(".row", run)
	browser.AwaitText(".summary", "10,000 pending")
	browser.Click(".actions button", "Approve")
	browser.AwaitText(".summary", "10,000 unreachable")
	reachesTheEnd("large-run")
	browser.Type(".filter input", "04321")
	browser.Click(".row", "node-04321")
	browser.AwaitText("aside summary", "test.ping")

	browser.Click("nav a", "Drift")
	browser.AwaitText(".summary", "10,000 unchecked")
	reachesTheEnd("large-drift")
	browser.Click("a", "Check now")
	browser.Click("button", "Start the test")
	browser.AwaitText(".card h2", "On all 10,000 nodes")
	assert.Less(t, browser.Eval("document.querySelectorAll('*').length"), 1000.0)
	browser.Screenshot("large-review")
}
