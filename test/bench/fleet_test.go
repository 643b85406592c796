package bench

import (
	"fmt"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

// A process may have 20,000 files open. A minion has five at rest, and more in a job.
const minionsPerProcess = 1000

// version is the folder of one build of orch's programs.
type version string

// current is this checkout, whose programs the harness finds by name.
const current version = ""

func (v version) program(name string) string { return filepath.Join(string(v), name) }

// fleet is a master with the minions w0, w1 and so on, which have the role pool.
type fleet struct {
	*harness.Fleet
	side
	b       *testing.B
	version version
}

func smallFleet(b *testing.B, count int, tree string) *fleet {
	b.Helper()
	return current.smallFleet(b, count, tree)
}

func largeFleet(b *testing.B, count int, tree string) *fleet {
	b.Helper()
	return current.largeFleet(b, count, tree)
}

// master returns a fleet with no minions yet, and a join token.
func (v version) master(b *testing.B, tree string, args ...string) (f *fleet, token string) {
	b.Helper()
	f = &fleet{Fleet: harness.Prepare(b, tree, args...), b: b, version: v}
	f.MasterProgram = v.program("orch-master")
	f.startMaster()
	return f, strings.TrimSpace(f.output("token", "create", "--role", "pool"))
}

func (f *fleet) startMaster() *harness.Process {
	f.StartMaster()
	f.master = f.Master
	return f.master
}

// smallFleet has a process for each minion.
func (v version) smallFleet(b *testing.B, count int, tree string) *fleet {
	b.Helper()
	f, token := v.master(b, tree, "--reach-timeout", "1.5s")
	for i := range count {
		minion := f.Minion(fmt.Sprint("w", i), "--token", token)
		minion.Program = v.program("orch-minion")
		minion.Launch()
		f.minions = append(f.minions, minion.Process)
	}
	for _, minion := range f.minions {
		minion.AwaitOutput("connected to")
	}
	return f
}

// largeFleet holds its minions in a few processes. Each has grains of its own, and the static ones in the tree's nodes/grains.
func (v version) largeFleet(b *testing.B, count int, tree string) *fleet {
	b.Helper()
	swarm := v.program("swarm")
	if v == current {
		swarm = build(b, "orch/minion/internal/swarm")
	}
	f, token := v.master(b, tree)
	giveGrains(b, f.Path("nodes"), count)
	f.minions = spread(b, count, func(first, count string) *harness.Process {
		return harness.Start(b, swarm, "-master", f.Address, "-token", token, "-dir", f.Path("nodes"), "-first", first, "-count", count)
	})
	return f
}

// spread starts as many processes as count connections need, and waits until all are made.
func spread(b *testing.B, count int, start func(first, count string) *harness.Process) (processes []*harness.Process) {
	b.Helper()
	for first := 0; first < count; first += minionsPerProcess {
		processes = append(processes, start(strconv.Itoa(first), strconv.Itoa(min(minionsPerProcess, count-first))))
	}
	awaitOutput(b, "all connected 1 times", processes...)
	return processes
}

func build(b *testing.B, program string) string {
	b.Helper()
	built := harness.Program(path.Base(program))
	said, err := exec.CommandContext(b.Context(), "go", "build", "-o", built, program).CombinedOutput()
	require.NoError(b, err, string(said))
	return built
}

// output runs orchctl, which must succeed.
func (f *fleet) output(args ...string) string {
	args = append([]string{"--context", f.Path("master/admin.yaml")}, args...)
	return harness.Start(f.b, f.version.program("orchctl"), args...).WaitFor(patience).Exits(0).Stdout
}

// orchctl returns work that runs it, and checks that it succeeds and prints want.
func (f *fleet) orchctl(want string, args ...string) func() {
	return func() { require.Contains(f.b, f.output(args...), want) }
}
