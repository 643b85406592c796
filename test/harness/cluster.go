package harness

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
	"golang.org/x/sys/unix"

	"orch/internal/rpc/client"
)

// Cluster is the masters of a Fleet that has several. All traffic to them goes through proxies.
type Cluster struct {
	*Fleet
	Members []*Member
}

// Member is a master of a Cluster. Its Process is the latest that was started.
type Member struct {
	*Process
	Name string
	// Args are added to its command line.
	Args []string
	// Program, if set, is the path of another orch-master than the one under test.
	Program string
	// Door carries minions and orchctl to it.
	Door *Proxy
	// Routes carry its connections to the other masters, by name.
	Routes map[string]*Proxy

	cluster            *Cluster
	listen, peerListen string
	earlierLogs        string
}

// MasterInfo is an entry of `orchctl -o json masters`.
type MasterInfo struct {
	Name, Status, Tree string
	Nodes              int
}

// LoopbackHost returns an address that no other test is likely to have.
func LoopbackHost() string {
	return fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(254), rand.IntN(256), 1+rand.IntN(254))
}

// PlanCluster chooses where size masters will be, and has minions that start from now on know of them too.
func (f *Fleet) PlanCluster(size int) *Cluster {
	c := &Cluster{Fleet: f}
	// Below the ports that the kernel hands out, so that none is taken while its master does not listen.
	port := 20000 + rand.IntN(10000)
	for i := range size {
		host := LoopbackHost()
		m := &Member{Name: fmt.Sprint("master", i+1), cluster: c, listen: fmt.Sprint(host, ":", port), peerListen: fmt.Sprint(host, ":", port+1)}
		m.Door, m.Routes = NewProxy(f.t, m.listen), map[string]*Proxy{}
		c.Members, f.Address = append(c.Members, m), f.Address+","+m.Door.Address
	}
	for _, from := range c.Members {
		for _, to := range c.Members {
			target := to.peerListen
			// NATS tells the others of a master's own address, which must not become a way around a partition.
			if to == from {
				host, _, _ := strings.Cut(target, ":")
				target = fmt.Sprint(host, ":", port+2)
			}
			from.Routes[to.Name] = NewProxy(f.t, target)
		}
	}
	return c
}

// Spread puts the masters so far from each other, one way.
func (c *Cluster) Spread(distance time.Duration) {
	for _, m := range c.Members {
		for _, route := range m.Routes {
			route.Delay(distance)
		}
	}
}

// DeleteDamagedCopies deletes the logs that the masters have set aside.
func (c *Cluster) DeleteDamagedCopies() {
	c.t.Helper()
	copies, err := fs.Glob(os.DirFS(c.Dir), "*/log.damaged-*")
	require.NoError(c.t, err)
	for _, name := range copies {
		c.t.Log("deleting", name)
		require.NoError(c.t, os.RemoveAll(c.Path(name)))
	}
}

// Grow replaces the fleet's single master with the cluster, by way of the file backup.zip.
func (c *Cluster) Grow() {
	c.t.Helper()
	c.MasterCommand("backup", "master", "backup.zip").Exits(0)
	c.Master.Stop().Exits(0)
	var doors []string
	for _, m := range c.Members {
		c.MasterCommand("restore", m.Name, "backup.zip").Exits(0)
		m.Start()
		doors = append(doors, m.Door.Address)
	}
	var context client.Context
	require.NoError(c.t, yaml.Unmarshal([]byte(c.Read("master/admin.yaml")), &context))
	context.Masters, c.Address = doors, strings.Join(doors, ",")
	text, err := context.Marshal()
	require.NoError(c.t, err)
	c.WriteFile("master/admin.yaml", string(text))
	c.Active()
}

// MasterCommand runs `orch-master backup`, `salvage` or `restore`, with a data folder and a file in the fleet's folder.
func (f *Fleet) MasterCommand(command, dataDir, file string) Result {
	f.t.Helper()
	return Start(f.t, cmp.Or(f.MasterProgram, "orch-master"), command, "--data-dir", f.Path(dataDir), f.Path(file)).Wait()
}

// Start starts the master, again after Kill or Stop, and waits until it stands by.
func (m *Member) Start() {
	m.cluster.t.Helper()
	m.Launch()
	m.AwaitOutput("master is standing by")
}

// Launch is Start without the wait.
func (m *Member) Launch() {
	f := m.cluster.Fleet
	f.t.Helper()
	args := []string{"--data-dir", f.Path(m.Name), "--name", m.Name, "--listen", m.listen, "--peer-listen", m.peerListen, "--reach-timeout", "8s"}
	for name, route := range m.Routes {
		args = append(args, "--peers", name+"="+route.Address)
	}
	m.earlierLogs = m.Logs()
	m.Process = Start(f.t, cmp.Or(m.Program, "orch-master"), slices.Concat(args, m.Args, []string{"--states", f.Path("states"), "--pillar", f.Path("pillar")})...)
}

// Logs returns what all its processes have logged.
func (m *Member) Logs() string {
	if m.Process == nil {
		return ""
	}
	return m.earlierLogs + m.Stderr()
}

// Wipe deletes the master's data folder.
func (m *Member) Wipe() { require.NoError(m.cluster.t, os.RemoveAll(m.cluster.Path(m.Name))) }

// Isolate cuts the master off from the others, or joins it to them again.
func (m *Member) Isolate(cut bool) {
	for _, other := range m.Others() {
		m.Routes[other.Name].Cut(cut)
		other.Routes[m.Name].Cut(cut)
	}
}

// Others returns the rest of its cluster.
func (m *Member) Others() []*Member {
	return slices.DeleteFunc(slices.Clone(m.cluster.Members), func(other *Member) bool { return other == m })
}

// Masters returns what `orchctl masters` lists, or nothing if no master answers.
func (f *Fleet) Masters() (list []MasterInfo) {
	f.t.Helper()
	if result := f.JSON("--reconnect-timeout", "10s", "masters"); result.Status != 3 {
		result.Exits(0).Decode(&list)
	}
	return list
}

// Active waits until a master other than those given answers as the active one.
func (c *Cluster) Active(except ...*Member) (active *Member) {
	c.t.Helper()
	Await(c.t, "an active master", func() bool {
		for i, info := range c.Masters() {
			if active = c.Members[i]; info.Status == "active" && !slices.Contains(except, active) {
				return true
			}
		}
		time.Sleep(500 * time.Millisecond)
		return false
	})
	return active
}

// FillDisk makes every write to a file fail from now on, for the process and what it starts, or lets it write again.
func (p *Process) FillDisk(full bool) {
	p.t.Helper()
	limit := &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}
	if full {
		limit.Cur = 0
	}
	if err := unix.Prlimit(p.PID(), unix.RLIMIT_FSIZE, limit, nil); !errors.Is(err, unix.ESRCH) {
		require.NoError(p.t, err)
	}
}
