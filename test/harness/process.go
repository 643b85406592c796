package harness

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Patience is how long a test waits for what should happen at once. It is long because the machine may be busy.
const Patience = 90 * time.Second

// Process is a program that a test has started. It is killed, with its children, when the test ends.
type Process struct {
	t              testing.TB
	command        *exec.Cmd
	stdout, stderr buffer
	exited         chan struct{}
}

type buffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(data)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// Start runs one of orch's programs. Leading arguments such as ORCH_ID=w1 or XDG_CONFIG_HOME=dir are its environment.
func Start(t testing.TB, program string, args ...string) *Process {
	t.Helper()
	return StartReading(t, nil, program, args...)
}

// StartReading is Start with a standard input.
func StartReading(t testing.TB, input io.Reader, program string, args ...string) *Process {
	t.Helper()
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "ORCH_") })
	// No configuration of this machine's may reach a test.
	env = append(env, "ORCH_CONFIG="+os.DevNull)
	for len(args) > 0 && (strings.HasPrefix(args[0], "ORCH_") || strings.HasPrefix(args[0], "XDG_")) {
		env, args = append(env, args[0]), args[1:]
	}
	p := &Process{t: t, command: exec.Command(Program(program), args...), exited: make(chan struct{})}
	p.command.Env, p.command.Stdout, p.command.Stderr, p.command.WaitDelay = env, &p.stdout, &p.stderr, time.Second
	p.command.Stdin = input
	p.command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	require.NoError(t, p.command.Start())
	go func() {
		_ = p.command.Wait() // its status is in ProcessState
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		// A daemon goes on after a race, and is killed before its exit status could tell.
		if strings.Contains(p.Stderr(), "WARNING: DATA RACE") {
			t.Errorf("%s has a data race:\n%s", program, p.Stderr())
		} else if t.Failed() && program != "orchctl" {
			t.Logf("%s %s:\n%s", program, strings.Join(args, " "), p.Stderr())
		}
	})
	return p
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.command.Process.Pid }

// Running reports whether it has not exited.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends a signal to the process alone.
func (p *Process) Signal(signal syscall.Signal) {
	p.t.Helper()
	require.NoError(p.t, p.command.Process.Signal(signal))
}

// Freeze stops the process where it is, with its connections open.
func (p *Process) Freeze() {
	p.t.Helper()
	p.Signal(syscall.SIGSTOP)
	Await(p.t, "the process to stop", func() bool {
		stat, err := os.ReadFile("/proc/" + strconv.Itoa(p.PID()) + "/stat")
		return err == nil && strings.Contains(string(stat), ") T ")
	})
}

// Kill is kill -9.
func (p *Process) Kill() {
	if p.Running() {
		_ = syscall.Kill(-p.PID(), syscall.SIGKILL) // it may have just exited
	}
	<-p.exited
}

// Stop sends SIGTERM and waits.
func (p *Process) Stop() Result {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Stdout returns what it has written so far.
func (p *Process) Stdout() string { return p.stdout.String() }

// Stderr returns what it has written so far.
func (p *Process) Stderr() string { return p.stderr.String() }

// AwaitOutput waits until it has written text, on either stream.
func (p *Process) AwaitOutput(text string) {
	p.t.Helper()
	Await(p.t, "the output "+strconv.Quote(text), func() bool {
		running, output := p.Running(), p.Stdout()+p.Stderr()
		require.True(p.t, running || strings.Contains(output, text), "it exited without writing %q:\n%s", text, output)
		return strings.Contains(output, text)
	})
}

// Wait returns once it has exited.
func (p *Process) Wait() Result {
	p.t.Helper()
	return p.WaitFor(Patience)
}

// WaitFor is Wait for a program that may take long.
func (p *Process) WaitFor(patience time.Duration) Result {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		require.Failf(p.t, "it did not exit", "%v\n%s%s", p.command.Args, p.Stdout(), p.Stderr())
	}
	return Result{t: p.t, args: p.command.Args, Status: p.command.ProcessState.ExitCode(), Stdout: p.Stdout(), Stderr: p.Stderr()}
}

// Await waits until condition holds, and fails the test if it never does.
func Await(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(10 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}

// Result is how a program ended.
type Result struct {
	Status         int
	Stdout, Stderr string

	t    testing.TB
	args []string
}

// Exits fails the test unless the exit status is this one.
func (r Result) Exits(status int) Result {
	r.t.Helper()
	require.Equal(r.t, status, r.Status, "exit status of %v\n%s%s", r.args, r.Stdout, r.Stderr)
	return r
}

// Decode reads standard output, which must be one JSON document, into a pointer.
func (r Result) Decode(into any) {
	r.t.Helper()
	require.NoError(r.t, json.Unmarshal([]byte(r.Stdout), into), "%v\n%s%s", r.args, r.Stdout, r.Stderr)
}

// Job reads the JSON of exec, apply or jobs show.
func (r Result) Job() (job Job) {
	r.t.Helper()
	r.Decode(&job)
	return job
}

// Run reads the JSON of run or runs show.
func (r Result) Run() (run Run) {
	r.t.Helper()
	r.Decode(&run)
	return run
}
