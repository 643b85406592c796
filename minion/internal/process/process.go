// Package process is the one way that the minion runs a program.
package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// grace is how long a program has to obey SIGTERM, and how long output is
// awaited from children that outlive it.
const grace = time.Second

// ErrTimeout is wrapped by the error of a command that ran past its Timeout.
var ErrTimeout = errors.New("timed out")

// ErrClosedDir is wrapped by the error of a command whose user may not enter its Dir.
var ErrClosedDir = errors.New("cannot be entered")

// MissingError is the error for a working directory, a user or a group that the node lacks.
type MissingError string

func (m MissingError) Error() string { return string(m) }

// Command is a program to run. Only Argv is required.
type Command struct {
	// Argv is the program, which is looked up in the minion's PATH, and its arguments.
	Argv  []string
	Stdin string
	// Env holds KEY=VALUE pairs that are laid over the minion's own environment.
	Env []string
	// CleanEnv leaves the minion's own environment out.
	CleanEnv bool
	Dir      string
	// User is a name or an ID to run as, with that user's groups and HOME.
	User string
	// Group replaces the primary group.
	Group string
	Umask *fs.FileMode
	// Timeout ends the program and its whole process group. Zero is no limit.
	Timeout time.Duration
	// MergeOutput sends standard error to Result.Stdout too.
	MergeOutput bool
	// Confined keeps Run's program from changing the node, as package confine describes.
	// What it was refused is noted in the context's [function.Denials].
	Confined bool
}

// Result is what a program did. Each stream is cut, with a note, past [MaxOutput].
type Result struct {
	PID int
	// Code is the exit status, or minus the signal that ended the program.
	Code           int
	Stdout, Stderr string
	// Cut is set if either stream was.
	Cut bool
}

// ExitError is what [Output] returns for a status other than zero.
type ExitError struct {
	Argv []string
	Result
}

func (e *ExitError) Error() string {
	message := fmt.Sprintf("%.200s exited with status %d", strings.Join(e.Argv, " "), e.Code)
	if said := cmp.Or(strings.TrimSpace(e.Stderr), strings.TrimSpace(e.Stdout)); said != "" {
		message += ": " + said
	}
	return message
}

// Shell returns the command that runs script with /bin/sh.
func Shell(script string) Command { return Command{Argv: []string{"/bin/sh", "-c", script}} }

// Output runs argv in the C locale, so that what it prints can be parsed. See [Command.Output].
func Output(ctx context.Context, argv ...string) (string, error) {
	return Command{Argv: argv, Env: []string{"LC_ALL=C"}}.Output(ctx)
}

// Output runs c and returns its standard output, untrimmed, also on failure.
// A status other than zero is an [*ExitError].
func (c Command) Output(ctx context.Context) (string, error) {
	result, err := c.Run(ctx)
	if err == nil && result.Code != 0 {
		err = &ExitError{Argv: c.Argv, Result: result}
	}
	return result.Stdout, err
}

// Run runs c to its end. A status other than zero is not an error; failing to
// start, a timeout and a cancelled ctx are, and Result then holds the output so far.
func (c Command) Run(ctx context.Context) (Result, error) {
	if c.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.Timeout, fmt.Errorf("%w after %s", ErrTimeout, c.Timeout))
		defer cancel()
	}
	cmd, err := c.build(ctx)
	if err != nil {
		return Result{}, err
	}
	stopped := false
	cmd.Cancel = func() error {
		stopped = true
		return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM)
	}
	start, finish, err := c.confined(ctx, cmd)
	if err != nil {
		return Result{}, err
	}
	defer finish()
	stdout, stderr, err := startCapturing(cmd, c.MergeOutput, start)
	if err != nil {
		return Result{}, explainStart(cmd, err)
	}
	if err := cmd.Wait(); cmd.ProcessState == nil {
		return Result{}, err
	}
	lingering, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	out, outCut := stdout.finish(lingering)
	said, saidCut := stderr.finish(lingering)
	result := Result{PID: cmd.Process.Pid, Code: exitCode(cmd.ProcessState), Stdout: out, Stderr: said, Cut: outCut || saidCut}
	if stopped {
		_ = syscall.Kill(-result.PID, syscall.SIGKILL) // The group is usually gone already.
		return result, fmt.Errorf("%s was stopped: %w", c.Argv[0], context.Cause(ctx))
	}
	return result, nil
}

// Start runs c in the background, with its output discarded, and returns its
// process ID. It outlives the job.
func (c Command) Start() (int, error) {
	cmd, err := c.build(context.Background())
	if err != nil {
		return 0, err
	}
	if err := cmd.Start(); err != nil {
		return 0, explainStart(cmd, err)
	}
	go func() {
		if c.Timeout > 0 {
			defer time.AfterFunc(c.Timeout, func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }).Stop()
		}
		_ = cmd.Wait() // Leaves no zombie.
	}()
	return cmd.Process.Pid, nil
}

// explainStart tells a working directory that is closed from a program that is. The kernel's error is the same.
func explainStart(cmd *exec.Cmd, err error) error {
	if cmd.Dir == "" || !errors.Is(err, syscall.EACCES) {
		return err
	}
	probe := exec.Command("/bin/sh", "-c", ":")
	probe.Dir, probe.SysProcAttr = cmd.Dir, cmd.SysProcAttr
	if errors.Is(probe.Run(), syscall.EACCES) {
		return fmt.Errorf("the working directory %s %w", cmd.Dir, ErrClosedDir)
	}
	return err
}

func (c Command) build(ctx context.Context) (*exec.Cmd, error) {
	argv := c.Argv
	if len(argv) == 0 {
		return nil, errors.New("there is no command to run")
	}
	if c.Dir != "" {
		// The kernel's error would blame the program.
		if info, err := os.Stat(c.Dir); errors.Is(err, fs.ErrPermission) {
			return nil, fmt.Errorf("the working directory %s %w", c.Dir, ErrClosedDir)
		} else if err != nil || !info.IsDir() {
			return nil, MissingError("the working directory " + c.Dir + " is not there")
		}
	}
	if c.Umask != nil {
		// A umask belongs to the whole process, so only the child may set it.
		argv = append([]string{"/bin/sh", "-c", fmt.Sprintf(`umask %03o && exec "$@"`, c.Umask.Perm()), "sh"}, argv...)
	}
	credential, identity, err := c.identity(ctx)
	if err != nil {
		return nil, err
	}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = c.Dir
	cmd.Env = append(append(c.inherited(ctx), identity...), c.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: credential}
	cmd.WaitDelay = grace
	if c.Stdin != "" {
		cmd.Stdin = strings.NewReader(c.Stdin)
	}
	return cmd, nil
}

// inherited is the minion's environment without its own settings, which can hold
// a join token, and without what would let a child speak for it to systemd.
func (c Command) inherited(ctx context.Context) []string {
	kept := []string{} // To os/exec, nil means everything.
	if c.CleanEnv {
		return kept
	}
	for _, pair := range Environ(ctx) {
		if !strings.HasPrefix(pair, "ORCH_") && !strings.HasPrefix(pair, "WATCHDOG_") && !strings.HasPrefix(pair, "NOTIFY_SOCKET=") {
			kept = append(kept, pair)
		}
	}
	return kept
}

func exitCode(state *os.ProcessState) int {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return -int(status.Signal())
	}
	return state.ExitCode()
}
