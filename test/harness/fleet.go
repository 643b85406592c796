package harness

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/require"
)

// Fleet is a master and its minions, with everything in one temporary folder:
// states/, pillar/, master/, and nodes/ID/data and nodes/ID/conf for each minion.
type Fleet struct {
	Dir     string
	Address string
	Master  *Process
	Minions map[string]*Minion
	// MasterProgram, if set, is the path of another build of the master, for StartMaster.
	MasterProgram string

	t          testing.TB
	masterArgs []string
}

// Minion is a node of a Fleet. Its Process is the latest that was started.
type Minion struct {
	*Process
	ID string
	// Args are added to its command line.
	Args []string
	// Program, if set, is the path of another orch-minion than the one under test.
	Program string
	// Address, if set, is where it looks for the master.
	Address string

	fleet *Fleet
}

// New starts a master. tree is a txtar archive of files in the fleet's folder, as for Write.
func New(t testing.TB, tree string, masterArgs ...string) *Fleet {
	t.Helper()
	f := Prepare(t, tree, masterArgs...)
	f.StartMaster()
	return f
}

// Prepare is New without starting the master.
func Prepare(t testing.TB, tree string, masterArgs ...string) *Fleet {
	t.Helper()
	// On an address of its own, nothing else takes the master's port while it restarts.
	address := LoopbackHost() + ":0"
	f := &Fleet{t: t, Dir: t.TempDir(), Address: address, Minions: map[string]*Minion{}, masterArgs: masterArgs}
	require.NoError(t, os.Mkdir(f.Path("states"), 0o755))
	require.NoError(t, os.Mkdir(f.Path("pillar"), 0o755))
	f.Write(tree)
	return f
}

// Path returns the path of a file in the fleet's folder.
func (f *Fleet) Path(name string) string { return filepath.Join(f.Dir, name) }

// Write writes the files of a txtar archive. In their text, @DIR@ stands for the fleet's folder.
func (f *Fleet) Write(archive string) {
	f.t.Helper()
	for _, file := range txtar.Parse([]byte(archive)).Files {
		f.WriteFile(file.Name, strings.ReplaceAll(string(file.Data), "@DIR@", f.Dir))
	}
}

// WriteFile writes one file, in one step.
func (f *Fleet) WriteFile(name, content string) {
	f.t.Helper()
	require.NoError(f.t, os.MkdirAll(filepath.Dir(f.Path(name)), 0o755))
	require.NoError(f.t, os.WriteFile(f.Path(".new"), []byte(content), 0o644))
	require.NoError(f.t, os.Rename(f.Path(".new"), f.Path(name)))
}

// Read returns a file's content, or "" if there is none.
func (f *Fleet) Read(name string) string {
	f.t.Helper()
	data, err := os.ReadFile(f.Path(name))
	if !os.IsNotExist(err) {
		require.NoError(f.t, err)
	}
	return string(data)
}

// StartMaster starts the master, again after Kill or Stop, and waits until it serves.
func (f *Fleet) StartMaster() {
	f.t.Helper()
	// The long reach timeout is for busy machines; a test of that deadline sets its own.
	f.Master = Start(f.t, cmp.Or(f.MasterProgram, "orch-master"), slices.Concat([]string{"--data-dir", f.Path("master"), "--listen", f.Address,
		"--states", f.Path("states"), "--pillar", f.Path("pillar"), "--reach-timeout", "8s"}, f.masterArgs)...)
	f.Master.AwaitOutput("master is ready")
	f.Address = regexp.MustCompile(`listen=(\S+)`).FindStringSubmatch(f.Master.Stderr())[1]
}

// StartCtl starts orchctl against the master.
func (f *Fleet) StartCtl(args ...string) *Process {
	f.t.Helper()
	return Start(f.t, "orchctl", append([]string{"--context", f.Path("master/admin.yaml")}, args...)...)
}

// Ctl runs orchctl to its end.
func (f *Fleet) Ctl(args ...string) Result {
	f.t.Helper()
	return f.StartCtl(args...).Wait()
}

// JSON is Ctl with -o json.
func (f *Fleet) JSON(args ...string) Result {
	f.t.Helper()
	return f.Ctl(append([]string{"-o", "json"}, args...)...)
}

// Token makes a join token, with the flags of `token create`.
func (f *Fleet) Token(flags ...string) string {
	f.t.Helper()
	return strings.TrimSpace(f.Ctl(append([]string{"token", "create"}, flags...)...).Exits(0).Stdout)
}

// Nodes returns what `orchctl nodes` lists, by ID.
func (f *Fleet) Nodes() map[string]Node {
	f.t.Helper()
	var list []Node
	f.JSON("nodes").Exits(0).Decode(&list)
	nodes := map[string]Node{}
	for _, node := range list {
		nodes[node.ID] = node
	}
	return nodes
}

// Minion defines a minion, and does not start it.
func (f *Fleet) Minion(id string, args ...string) *Minion {
	f.Minions[id] = &Minion{ID: id, Args: args, fleet: f}
	return f.Minions[id]
}

// Join starts minions that have these roles, separated by commas, and waits until they are connected.
func (f *Fleet) Join(roles string, ids ...string) {
	f.t.Helper()
	token := f.Token("--role", roles)
	for _, id := range ids {
		f.Minion(id, "--token", token).Launch()
	}
	for _, id := range ids {
		f.Minions[id].AwaitOutput("connected to")
	}
}

// Launch starts the minion's process. Its reboot command never reboots: it adds a
// line to the fleet's file `reboots`, and gives the node a new static grain boot_id.
func (m *Minion) Launch() {
	f := m.fleet
	f.t.Helper()
	conf := f.Path("nodes/" + m.ID + "/conf")
	require.NoError(f.t, os.MkdirAll(conf, 0o755))
	reboot := fmt.Sprintf(`echo %s >> '%s'; cd '%s'; (grep -sv -e ^boot_id: -e ^reboot_required: grains; `+
		`echo boot_id: boot-$(cat /proc/sys/kernel/random/uuid); echo reboot_required: false) > new; mv new grains`, m.ID, f.Path("reboots"), conf)
	m.Process = Start(f.t, cmp.Or(m.Program, "orch-minion"), slices.Concat([]string{"--id", m.ID, "--master", cmp.Or(m.Address, f.Address),
		"--data-dir", f.Path("nodes/" + m.ID + "/data"), "--config-dir", conf, "--reboot-command", reboot}, m.Args)...)
}

// Start launches the minion, again after Kill or Stop, and waits until it is connected.
func (m *Minion) Start() {
	m.fleet.t.Helper()
	m.Launch()
	m.AwaitOutput("connected to")
}

// AwaitConnected waits until the master says of each node that it is connected, or that it is not.
func (f *Fleet) AwaitConnected(connected bool, ids ...string) {
	f.t.Helper()
	Await(f.t, fmt.Sprintf("%v to have connected=%t", ids, connected), func() bool {
		nodes := f.Nodes()
		return !slices.ContainsFunc(ids, func(id string) bool { return nodes[id].Connected != connected })
	})
}
