// Package confine starts a program so that it can look at the node but not change it.
//
// Landlock keeps it from writing files. But Landlock does not say what it refused, and leaves
// modes, signals, mounts and requests to systemd alone. So a seccomp filter also brings each
// such system call to a [Cell], which refuses it and keeps a note. This stops a command that
// was written to act. It is no barrier to one that was written to get out.
package confine

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// marker is the environment variable that every confined program has.
const marker = "ORCH_CONFINED"

// keptDenials is how many different refusals are noted for one program.
const keptDenials = 5

// Inside reports whether this process descends from a confined one.
func Inside() bool { return os.Getenv(marker) != "" }

// Cell confines one program, and all that it starts.
type Cell struct {
	// dir is the one folder that they may write in.
	dir string
	// listener gives their system calls, and is nil until Start.
	listener *os.File

	mu     sync.Mutex
	denied []string
}

// New returns a cell whose temporary folder belongs to the user uid, or with -1 to us.
func New(uid int) (*Cell, error) {
	made, err := os.MkdirTemp("", "orch-test-")
	if err != nil {
		return nil, err
	}
	dir, err := filepath.EvalSymlinks(made)
	if err := errors.Join(err, os.Chown(made, uid, -1)); err != nil {
		return nil, errors.Join(err, os.Remove(made))
	}
	return &Cell{dir: dir}, nil
}

// Env returns the variables that the program needs. Beside the folder, they keep common tools from writing caches.
func (c *Cell) Env() []string {
	return []string{marker + "=" + c.dir, "TMPDIR=" + c.dir, "KUBECACHEDIR=" + c.dir, "PYTHONDONTWRITEBYTECODE=1", "GIT_OPTIONAL_LOCKS=0"}
}

// Start calls start on a confined thread, so that the process which it forks is confined from its first instruction.
func (c *Cell) Start(start func() error) error {
	done := make(chan error)
	onSpareThread(func() {
		if err := c.restrictThread(); err != nil {
			done <- fmt.Errorf("a test runs a command only where it can keep it from changing the node, and this kernel cannot: %w", err)
			return
		}
		done <- start()
	})
	return <-done
}

// onSpareThread runs work in the background, on a thread that ends with it.
func onSpareThread(work func()) {
	placed := make(chan struct{})
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			close(placed)
			work()
			return
		}
		// The first thread never ends. While it is held, the next goroutine gets another.
		onSpareThread(work)
		runtime.UnlockOSThread()
		close(placed)
	}()
	<-placed
}

func (c *Cell) restrictThread() error {
	err := restrictFiles(c.dir)
	if errors.Is(err, unix.EPERM) {
		// All but root must give up setuid programs first. Root keeps them, so that sudo works after runas.
		if err = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err == nil {
			err = restrictFiles(c.dir)
		}
	}
	if err != nil {
		return fmt.Errorf("it needs Landlock, which is in Linux 5.13 and later: %w", err)
	}
	all := rules()
	if c.listener, err = installFilter(all); err != nil {
		return fmt.Errorf("it needs seccomp's notifications: %w", err)
	}
	go c.supervise(all)
	return nil
}

func (c *Cell) note(attempt string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.denied) < keptDenials && !slices.Contains(c.denied, attempt) {
		c.denied = append(c.denied, attempt)
	}
}

// Denied returns the first things that were refused, such as "write /etc/motd".
func (c *Cell) Denied() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.denied)
}

// Close ends what the program has left running, and removes the folder.
func (c *Cell) Close() error {
	if c.listener != nil {
		if c.poll()&unix.POLLHUP == 0 {
			c.killStragglers()
		}
		_ = c.listener.Close() // Nothing is written to it.
	}
	return os.RemoveAll(c.dir)
}

// killStragglers goes by the marker, because a daemon leaves its session and its parent.
func (c *Cell) killStragglers() {
	own := []byte(marker + "=" + c.dir + "\x00")
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if environment, _ := os.ReadFile("/proc/" + entry.Name() + "/environ"); bytes.Contains(environment, own) {
			_ = unix.Kill(pid, unix.SIGKILL) // It may have just ended.
		}
	}
}
