//go:build chaos

package logfiles

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"orch/internal/daemon/idle"
	"orch/master/internal/bus"
	"orch/master/internal/pki"
	"orch/master/internal/store"
	"orch/test/harness"
)

// A real master keeps its jobs for days, so an end-to-end test never sees its log cut. These writers keep nothing.
// Each is a copy of the test, which this variable gives its data folder and the masters' hosts.
const writerVariable = "TEST_LOG_WRITER"

func TestStressALogThatIsKilledWhileItIsCutIsNotDamaged(t *testing.T) {
	if setting := strings.Fields(os.Getenv(writerVariable)); len(setting) > 0 {
		runWriter(t, setting[0], setting[1:])
		return
	}
	test := t.Name()
	for size, kills := range map[int]int{1: 30, 3: 12} {
		t.Run(fmt.Sprint(size, " masters"), func(t *testing.T) {
			t.Parallel()
			killWriters(t, test, size, kills)
		})
	}
}

func killWriters(t *testing.T, test string, size, kills int) {
	var hosts []string
	for i := 0; size > 1 && i < size; i++ {
		hosts = append(hosts, harness.LoopbackHost())
	}
	_, export := salvage(t, t.TempDir())
	parent := t.TempDir()
	dirs := make([]string, size)
	kill := make([]func(), size)
	start := func(i int) { kill[i] = startWriter(t, test, dirs[i], hosts) }
	for i := range size {
		dirs[i] = filepath.Join(parent, fmt.Sprint(i))
		require.NoError(t, os.Mkdir(dirs[i], 0o700))
		put(t, filepath.Join(dirs[i], store.ExportFile), export)
		start(i)
	}
	acknowledged := func() (last uint64) {
		for _, dir := range dirs {
			noted, _ := readMark(dir)
			last = max(last, noted.Acknowledged)
		}
		return last
	}
	random := rand.New(rand.NewPCG(1, uint64(size)))
	awaitWrites := func(most int) {
		wanted := acknowledged() + uint64(1+random.IntN(most))
		harness.Await(t, "writes", func() bool { return acknowledged() >= wanted })
		time.Sleep(time.Duration(random.Int64N(int64(20 * time.Millisecond))))
	}
	for range kills {
		awaitWrites(30)
		victim := random.IntN(size)
		kill[victim]()
		requireSound(t, dirs[victim], hosts)
		if size > 1 {
			// The others may drop what it lacks.
			awaitWrites(60)
		}
		start(victim)
	}
	awaitWrites(30)
	for i, dir := range dirs {
		kill[i]()
		requireSound(t, dir, hosts)
		require.NoFileExists(t, logFile(dir, "msgs/1.blk"), "the log was never cut")
	}
}

func requireSound(t *testing.T, dir string, hosts []string) {
	t.Helper()
	files := Open(dir, hosts, zerolog.Nop())
	log, err := files.readStream(store.LogStream)
	require.NoError(t, err)
	require.NoError(t, files.Check(), "the log has %+v, and the mark %+v", log.contents, files.noted())
}

func startWriter(t *testing.T, test, dir string, hosts []string) (kill func()) {
	var output bytes.Buffer
	writer := exec.Command(os.Args[0], "-test.run=^"+test+"$")
	writer.Env = append(os.Environ(), writerVariable+"="+dir+" "+strings.Join(hosts, " "))
	writer.Stdout, writer.Stderr = &output, &output
	writer.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	require.NoError(t, writer.Start())
	kill = func() {
		if writer.ProcessState == nil {
			_ = writer.Process.Kill()
			require.ErrorContains(t, writer.Wait(), "killed", "%s", &output)
		}
	}
	t.Cleanup(kill)
	return kill
}

// runWriter writes for as long as it may, and fails if a check of its files finds damage.
func runWriter(t *testing.T, dir string, hosts []string) {
	ctx := t.Context()
	files := Open(dir, hosts, zerolog.Nop())
	require.NoError(t, files.Check())
	require.NoError(t, files.Begin())
	if len(hosts) == 0 {
		go func() { panic(writeAlone(ctx, files)) }()
	} else {
		replica := joinWriters(t, files, hosts)
		go writeWhileLeading(ctx, files, replica)
		go func() {
			for idle.Pause(ctx, 50*time.Millisecond) {
				_ = files.Note(0, replica.Progress)
			}
		}()
	}
	for idle.Pause(ctx, 300*time.Millisecond) {
		err := files.Scrub(ctx)
		require.False(t, IsDamage(err), "%v", err)
	}
}

func writeAlone(ctx context.Context, files *Files) error {
	server, err := bus.Start(bus.Config{Listen: "127.0.0.1:0", StoreDir: files.Path(), TLS: &tls.Config{MinVersion: tls.VersionTLS13}, Log: zerolog.Nop()})
	if err != nil {
		return err
	}
	conn, err := server.StoreConn()
	if err != nil {
		return err
	}
	log, err := store.Open(ctx, conn)
	if err != nil {
		return err
	}
	return fill(ctx, log, files)
}

func joinWriters(t *testing.T, files *Files, hosts []string) *bus.Replica {
	config := bus.ReplicaConfig{Peers: map[string]string{}, StoreDir: files.Path(), Log: zerolog.Nop()}
	for i, host := range hosts {
		config.Peers[host] = host + ":24506"
		if filepath.Base(files.dataDir) == fmt.Sprint(i) {
			config.Name, config.Listen = host, config.Peers[host]
		}
	}
	var err error
	config.TLS, err = pki.RouteTLS(make([]byte, 32))
	require.NoError(t, err)
	replica, err := bus.StartReplica(config)
	require.NoError(t, err)
	return replica
}

// writeWhileLeading tries again after any failure, which an election may have caused.
func writeWhileLeading(ctx context.Context, files *Files, replica *bus.Replica) {
	for idle.Pause(ctx, 100*time.Millisecond) {
		if store.Import(ctx, replica.Conn, filepath.Join(files.dataDir, store.ExportFile), len(files.members)) != nil || !replica.Leads(store.LogStream) {
			continue
		}
		if log, err := store.Claim(ctx, replica.Conn, files.Acknowledged()); err == nil {
			_ = fill(ctx, log, files)
		}
	}
}

// fill has the log cut about every twentieth commit.
func fill(ctx context.Context, log *store.Store, files *Files) error {
	log.SetWitness(files)
	if err := log.Load(ctx, &notes{texts: map[string]string{}}); err != nil {
		return err
	}
	filler := note("filler", strings.Repeat("x", 400<<10))
	go func() {
		for err := error(nil); err == nil && idle.Pause(ctx, 20*time.Millisecond); {
			err = log.Update(func(tx *store.Tx) error {
				tx.Record(filler)
				return nil
			})
		}
	}()
	return log.Run(ctx)
}
