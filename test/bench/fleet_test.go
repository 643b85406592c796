package bench

import (
	"fmt"
	"maps"
	"os/exec"
	"path"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"orch/test/harness"
)

// A minion has five files open, and a process may have 20,000.
const minionsPerProcess = 2500

// fleet is a master with the minions w0, w1 and so on, which have the role pool.
type fleet struct {
	*harness.Fleet
	side
	b *testing.B
}

// smallFleet has a process for each minion.
func smallFleet(b *testing.B, count int, tree string) *fleet {
	b.Helper()
	f := harness.New(b, tree, "--reach-timeout", "1.5s")
	var ids []string
	for i := range count {
		ids = append(ids, fmt.Sprint("w", i))
	}
	f.Join("pool", ids...)
	small := &fleet{Fleet: f, side: side{master: f.Master}, b: b}
	for _, id := range slices.Sorted(maps.Keys(f.Minions)) {
		small.minions = append(small.minions, f.Minions[id].Process)
	}
	return small
}

// largeFleet holds its minions in a few processes. Their static grains are the tree's nodes/grains.
func largeFleet(b *testing.B, count int, tree string) *fleet {
	b.Helper()
	f, swarm := harness.New(b, tree), build(b, "orch/minion/internal/swarm")
	large, token := &fleet{Fleet: f, side: side{master: f.Master}, b: b}, f.Token("--role", "pool")
	large.minions = spread(b, count, func(first, count string) *harness.Process {
		return harness.Start(b, swarm, "-master", f.Address, "-token", token, "-dir", f.Path("nodes"), "-first", first, "-count", count)
	})
	return large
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

// orchctl returns work that runs it, and checks that it succeeds and prints want.
func (f *fleet) orchctl(want string, args ...string) func() {
	return command(f.b, want, "orchctl", append([]string{"--context", f.Path("master/admin.yaml")}, args...)...)
}
