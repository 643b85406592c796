package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

// Salt takes so long that a few runs must do.
const saltRuns = 5

// saltFleet is real Salt on loopback, with the states and pillar of one of orch's fleets.
type saltFleet struct {
	side
	b   *testing.B
	dir string
}

// besideSalt reports orch's figures, and if Salt is on PATH those of the same workload there. orch's daemons are ended first.
func (f *fleet) besideSalt(own figures, measure func(*saltFleet) figures) {
	f.b.Helper()
	own.report(f.b, "")
	if salt := f.salt(); salt != nil {
		theirs := measure(salt)
		theirs.report(f.b, "salt-")
		f.b.ReportMetric(theirs.median()/own.median(), "times-faster")
	}
}

// salt replaces the fleet with one of Salt's that has the same IDs. It returns nil if Salt is not on PATH.
func (f *fleet) salt() *saltFleet {
	b := f.b
	b.Helper()
	if _, err := exec.LookPath("salt-master"); err != nil {
		return nil
	}
	for _, process := range append(f.minions, f.master) {
		process.Kill()
	}
	account, err := user.Current()
	require.NoError(b, err)
	// Salt's sockets need a short path.
	dir, err := os.MkdirTemp("", "salt")
	require.NoError(b, err)
	b.Cleanup(func() { _ = os.RemoveAll(dir) })
	s, port := &saltFleet{b: b, dir: dir}, 20000+rand.IntN(10000)
	daemon := func(kind, name, settings string) *harness.Process {
		root := filepath.Join(dir, name)
		require.NoError(b, os.Mkdir(root, 0o700))
		settings += fmt.Sprintf("root_dir: %s\nuser: %s\npublish_port: %d\nenable_fqdns_grains: false\n", root, account.Username, port)
		require.NoError(b, os.WriteFile(filepath.Join(root, kind), []byte(settings), 0o600))
		return harness.Start(b, s.program("salt-"+kind), "--config-dir", root)
	}
	s.master = daemon("master", "master", fmt.Sprintf("interface: 127.0.0.1\nret_port: %d\nauto_accept: true\ntimeout: 60\n"+
		"file_roots: {base: [%s]}\npillar_roots: {base: [%s]}\n", port+1, f.Path("states"), f.Path("pillar")))
	for i := range f.minions {
		id := "w" + strconv.Itoa(i)
		s.minions = append(s.minions, daemon("minion", id, fmt.Sprintf("id: %s\nmaster: 127.0.0.1\nmaster_port: %d\n", id, port+1)))
	}
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Second) {
		said := harness.Start(b, s.program("salt"), "--config-dir", filepath.Join(dir, "master"), "--timeout", "5", "*", "test.ping").WaitFor(patience)
		if strings.Count(said.Stdout, "True") == len(f.minions) {
			return s
		}
		require.True(b, s.master.Running() && time.Now().Before(deadline), "Salt did not start: %v\n%s", said, s.master.Stderr())
	}
}

func (s *saltFleet) program(name string) string {
	path, err := exec.LookPath(name)
	require.NoError(s.b, err)
	return path
}

// run returns work that runs one of Salt's programs against its master.
func (s *saltFleet) run(want, program string, args ...string) func() {
	return command(s.b, want, s.program(program), append([]string{"--config-dir", filepath.Join(s.dir, "master")}, args...)...)
}
