//go:build lab

// Package lab runs Debian nodes, each with systemd as PID 1, on a private bridge with no route out.
// It needs root. CONTRIBUTING.md says how to use it.
package lab

import (
	"bufio"
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

//go:embed scripts
var scripts embed.FS

// HubAddress is the hub's address on the bridge.
const HubAddress = "10.77.0.1"

// Suite is the release of Debian that a lab's nodes run.
type Suite string

// The base system of each is built when a lab first needs it.
const (
	Debian12 Suite = "bookworm"
	Debian13 Suite = "trixie"
)

// Lab is a hub and the nodes around it. Labs share nothing but the cache, so many can run at once.
type Lab struct {
	Name string
	dir  string
	// leash ends the hub when it is closed, which the kernel does if this process dies.
	leash io.Closer
}

// Cache is the directory that holds the base system, the packages and the disks of running nodes.
func Cache() string {
	return cmp.Or(os.Getenv("ORCH_LAB_CACHE"), "/var/cache/orch-lab")
}

func checkName(name string) error {
	if !regexp.MustCompile(`^[a-z][a-z0-9-]{0,39}$`).MatchString(name) {
		return fmt.Errorf("%q cannot name a lab or a node: use up to 40 lower-case letters, digits and hyphens, a letter first", name)
	}
	return nil
}

func named(name string) (*Lab, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("the lab needs root")
	}
	if err := checkName(name); err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Join(Cache(), "labs", name))
	return &Lab{Name: name, dir: dir}, err
}

// Open finds a lab that is already there, whether or not it still runs.
func Open(name string) (*Lab, error) {
	l, err := named(name)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(l.dir); err != nil {
		return nil, fmt.Errorf("there is no lab %s: %w", name, fs.ErrNotExist)
	}
	return l, nil
}

// Up starts a lab that outlives this process, and boots the nodes. The first call on a machine builds the cache.
func Up(ctx context.Context, name string, suite Suite, nodes ...string) (*Lab, error) {
	return up(ctx, name, suite, true, nodes)
}

func up(ctx context.Context, name string, suite Suite, detached bool, nodes []string) (*Lab, error) {
	l, err := named(name)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(l.dir), 0o700); err != nil {
		return nil, err
	}
	sweep(filepath.Dir(l.dir))
	if err := os.Mkdir(l.dir, 0o755); errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("lab %s is already up; take it down or choose another name", name)
	} else if err != nil {
		return nil, err
	}
	if err = l.prepare(ctx, suite); err == nil {
		err = l.startHub(detached)
	}
	if err == nil {
		err = l.Add(ctx, nodes...)
	}
	if err != nil {
		return nil, errors.Join(err, l.Down())
	}
	return l, nil
}

// sweep removes the disks and cgroups of labs whose hub has died.
func sweep(labs string) {
	started, _ := filepath.Glob(filepath.Join(labs, "*", "hub.pid"))
	for _, file := range started {
		l := &Lab{dir: filepath.Dir(file)}
		if _, running := l.hubPID(); !running {
			_ = l.Down() // Another process may be sweeping too; what is left goes next time.
		}
	}
}

func (l *Lab) path(elements ...string) string {
	return filepath.Join(l.dir, filepath.Join(elements...))
}

// Share is a directory of the host that every node sees as /lab/share.
func (l *Lab) Share() string { return l.path("share") }

func (l *Lab) prepare(ctx context.Context, suite Suite) error {
	if err := os.CopyFS(l.dir, scripts); err != nil {
		return err
	}
	cache := filepath.Dir(filepath.Dir(l.dir))
	cmd := exec.CommandContext(ctx, "bash", l.path("scripts", "prepare.sh"), cache, string(suite))
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("preparing %s: %w", cache, err)
	}
	base, repo, _ := strings.Cut(strings.TrimSpace(string(out)), "\n")
	return errors.Join(
		os.Symlink(base, l.path("base")),
		os.Symlink(repo, l.path("repo")),
		os.Symlink(filepath.Join(cache, "assets"), l.path("assets")),
		os.Mkdir(l.Share(), 0o755),
		os.Mkdir(l.path("nodes"), 0o755),
		os.Mkdir(l.path("numbers"), 0o755),
	)
}

func (l *Lab) startHub(detached bool) error {
	log, err := os.Create(l.path("hub.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	ready, readyWriter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ready.Close()

	cmd := exec.Command("bash", l.path("scripts", "hub.sh"), l.dir, "detached")
	if !detached {
		cmd.Args[3] = "attached"
		if l.leash, err = cmd.StdinPipe(); err != nil {
			return err
		}
	}
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = "/", log, log, []*os.File{readyWriter}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Setsid:       true,
		Cloneflags:   syscall.CLONE_NEWPID | syscall.CLONE_NEWNET,
		Unshareflags: syscall.CLONE_NEWNS, // Go also makes every mount private.
	}
	err = cmd.Start()
	readyWriter.Close()
	if err != nil {
		return fmt.Errorf("starting the hub: %w", err)
	}
	go cmd.Wait() //nolint:errcheck // It only reaps; the hub always ends by a signal.

	if _, err := bufio.NewReader(ready).ReadString('\n'); err != nil {
		text, _ := os.ReadFile(log.Name())
		return fmt.Errorf("the hub did not start: %s", text)
	}
	if err := os.WriteFile(l.path("hub.new"), []byte(strconv.Itoa(cmd.Process.Pid)), 0o644); err != nil {
		return errors.Join(err, cmd.Process.Kill())
	}
	return os.Rename(l.path("hub.new"), l.path("hub.pid"))
}

// hubPID never trusts the stored number alone, since another process may have it by now.
func (l *Lab) hubPID() (pid int, running bool) {
	text, _ := os.ReadFile(l.path("hub.pid"))
	pid, _ = strconv.Atoi(string(text))
	argv, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return pid, strings.HasPrefix(string(argv), "bash\x00"+l.path("scripts", "hub.sh")+"\x00")
}

// Hub prepares a command that runs on the lab's network, with the host's files.
func (l *Lab) Hub(ctx context.Context, argv ...string) *exec.Cmd {
	pid, running := l.hubPID()
	enter := []string{"--target", strconv.Itoa(pid), "--net", "--mount", "--pid", "--"}
	cmd := exec.CommandContext(ctx, "nsenter", append(enter, argv...)...)
	if !running {
		cmd.Err = fmt.Errorf("lab %s is not running", l.Name)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// Add boots more nodes, which get the next free addresses in order.
func (l *Lab) Add(ctx context.Context, names ...string) error {
	nodes := make([]*Node, len(names))
	for i, name := range names {
		nodes[i] = l.Node(name)
		if err := nodes[i].reserve(); err != nil {
			return err
		}
	}
	var group errgroup.Group
	for _, node := range nodes {
		group.Go(func() error { return node.create(ctx) })
	}
	return group.Wait()
}

// Down ends the lab's processes and removes its disks and cgroups. Its mounts and links go with its namespaces.
func (l *Lab) Down() error {
	if pid, running := l.hubPID(); running {
		if err := syscall.Kill(pid, syscall.SIGKILL); err != nil && !errors.Is(err, syscall.ESRCH) {
			return err
		}
	}
	if l.leash != nil {
		l.leash.Close()
	}
	// A cgroup cannot be removed while it holds a process, so this also waits for the nodes to die.
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if err := retry(ctx, l.removeCgroups); err != nil {
		return err
	}
	return retry(ctx, func() error { return os.RemoveAll(l.dir) })
}

// cgroups lists the lab's own cgroup in each hierarchy.
func (l *Lab) cgroups() []string {
	text, _ := os.ReadFile(l.path("cgroups"))
	var groups []string
	for line := range strings.Lines(string(text)) {
		groups = append(groups, strings.SplitN(strings.TrimSpace(line), ":", 3)[2])
	}
	return groups
}

func (l *Lab) removeCgroups() error {
	var dirs []string
	for _, group := range l.cgroups() {
		_ = filepath.WalkDir(group, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return nil
		})
	}
	for _, dir := range slices.Backward(dirs) {
		if err := os.Remove(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// retry calls try until it succeeds, and returns its last error if ctx ends first.
func retry(ctx context.Context, try func() error) error {
	for pause := 50 * time.Millisecond; ; pause = min(pause*3/2, time.Second) {
		err := try()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}
