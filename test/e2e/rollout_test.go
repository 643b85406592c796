package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

func setUpdate(f *harness.Fleet, keys string) {
	f.WriteFile("pillar/release.sls", "release: v2\nreleases: {v1: {}, v2: {}}\nupdate: {"+keys+"}\n")
}

// startPrometheus returns a real one that scrapes nothing, and its URL.
func startPrometheus(t *testing.T, f *harness.Fleet) (*harness.Process, string) {
	program := harness.Need(t, "prometheus")
	f.WriteFile("prometheus.yml", "")
	address := harness.LoopbackHost() + ":9090"
	server := harness.Start(t, program, "--config.file", f.Path("prometheus.yml"), "--storage.tsdb.path", f.Path("prometheus"),
		"--web.listen-address", address, "--web.external-url", "http://"+address+"/under")
	server.AwaitOutput("Server is ready to receive web requests")
	return server, "http://" + address + "/under"
}

func TestAnUpdateGoesNoFurtherThanItsChecksPass(t *testing.T) {
	f := fleetAtV1(t, "", "w1", "w2")
	prometheus, url := startPrometheus(t, f)
	app := httptest.NewServer(http.FileServer(http.Dir(f.Dir)))
	t.Cleanup(app.Close)
	query := func(text string) string { return fmt.Sprintf("{prometheus: '%s', query: '%s'}", url, text) }
	fails := func(t *testing.T, check, want string) {
		setUpdate(f, "health_timeout: 0, health: ["+check+"]")
		nodes := f.JSON("run", "update").Exits(1).Run().Step("workers").Nodes
		assert.Equal(t, map[string]string{"w1": "failed", "w2": "pending"}, nodes.Statuses())
		assert.Equal(t, "health", nodes["w1"].Step)
		assert.Contains(t, nodes["w1"].Comment, want)
	}

	fails(t, "{function: cmd.run, arg: [echo starting], expect: ready}", "cmd.run returned 'starting', not 'ready'")
	fails(t, "{function: cmd.run, arg: [exit 1]}", "cmd.run failed, and printed nothing")
	fails(t, "{http: '"+app.URL+"/healthy'}", "/healthy: HTTP 404: Not Found")
	fails(t, query("vector(0.5) < 0.01"), "the query gives no sample")
	fails(t, query("1 < bool 0"), "the query gives 0")
	fails(t, query("rate("), "it refuses the query")
	fails(t, "{prometheus: '"+app.URL+"', query: up}", "it answers 404")
	setUpdate(f, "health: [{htp: '"+app.URL+"'}]")
	assert.Contains(t, f.Ctl("run", "update").Exits(2).Stderr, `did you mean "http"?`)

	// Prometheus goes away during the soak.
	f.WriteFile("healthy", "")
	checks := "health: [{function: test.ping}, {http: '" + app.URL + "/healthy'}, " + query("vector(0.001) < 0.01") + "]"
	setUpdate(f, "soak: 20s, "+checks)
	watcher := f.StartCtl("run", "update")
	watcher.AwaitOutput("w1: soak: soaking for 20s")
	prometheus.Kill()
	assert.Contains(t, watcher.Wait().Exits(1).Stdout, "it does not answer")
	assert.Equal(t, map[string]any{"w1": "v1", "w2": "v1"}, releaseGrains(f))
	assert.NotContains(t, f.Read("log"), "w2")

	_, url = startPrometheus(t, f)
	setUpdate(f, "soak: 0.2, health: [{http: '"+app.URL+"/healthy'}, "+query("vector(0.001) < 0.01")+"]")
	f.Ctl("run", "update").Exits(0)
	assert.Equal(t, map[string]any{"w1": "v2", "w2": "v2"}, releaseGrains(f))

	t.Run("a Prometheus that hangs", func(t *testing.T) {
		silent, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer silent.Close()
		f.Ctl("exec", "*", "grains.setval", "release", "v1").Exits(0)
		f.WriteFile("states/migrations/v1-v2/migration.yaml", "if_pillar: never")
		fails(t, "{prometheus: 'http://"+silent.Addr().String()+"', query: up}", "it does not answer")
	})
}

func TestARunWaitsForItsWindowOverARestart(t *testing.T) {
	f := fleetAtV1(t, "", "w1")
	window := func(opens time.Time) string {
		return fmt.Sprintf("window: {from: '%s', to: '%s', zone: Asia/Kathmandu}", opens.Format("15:04"), opens.Add(time.Hour).Format("15:04"))
	}
	now := time.Now().In(time.FixedZone("+0545", (5*60+45)*60))
	opens := now.Add(3 * time.Hour)
	setUpdate(f, window(opens))

	for _, plan := range []string{"patch", "reboot", "update"} {
		run := detachRun(f, plan)
		harness.Await(t, "the wait", func() bool { return f.JSON("runs", "show", run).Run().Reason != "" })
		waiting := f.JSON("runs", "show", run).Run()
		assert.Equal(t, "running", waiting.Status)
		assert.Contains(t, waiting.Reason, "the run goes on at "+opens.Format("2006-01-02 15:04 MST"))
		if plan != "update" {
			f.Ctl("runs", "abort", run).Exits(0)
			continue
		}
		f.Master.Kill()
		f.StartMaster()
		assert.Equal(t, waiting, f.JSON("runs", "show", run).Run())
		assert.Empty(t, f.Read("log")+f.Read("reboots"))

		setUpdate(f, window(now.Add(-10*time.Minute)))
		f.Ctl("runs", "pause", run).Exits(0)
		f.AwaitConnected(true, "w1")
		f.Ctl("runs", "resume", "--watch", run).Exits(0)
	}
	assert.Equal(t, []string{"w1 migration v1", "w1 highstate v2"}, runLog(f))
}
