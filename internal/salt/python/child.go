package python

import (
	"bufio"
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

//go:embed runtime/boot.py runtime/orch/*.py runtime/salt/*.py runtime/salt/*/*.py runtime/salt/*/*/*.py
var runtime embed.FS

// The working directory is taken out of the path first, so that a json.py in it is not imported.
const bootstrap = `import sys; sys.path[:] = filter(None, sys.path); import json, os; pipe = os.fdopen(3, "rb"); ` +
	`sources = json.loads(pipe.readline()); exec(sources["boot.py"]); start(sources, pipe)`

const (
	maxMessage = 64 << 20
	// A longer line of output is left out of the log. Cutting it could leave half a secret unmasked.
	maxLine = 16 << 10
	// exitWait is how long exit handlers may take.
	exitWait = 5 * time.Second
	// outputWait is how long output is awaited from a process that has ended, whose children may hold the pipe.
	outputWait = 2 * time.Second
)

// child is a Python process. Each message is a line of JSON:
//
//	to it    ["request", CALL, operation, arguments, opts]
//	         ["answer", ASK, failure, value]
//	from it  ["ask", CALL, ASK, question, arguments, test, loading]
//	         ["done", CALL, value]
//	         ["failed", CALL, failure]
type child struct {
	process *os.Process
	cell    Cell // nil unless it is confined
	// ended is closed once the process has ended, and status says how.
	ended  chan struct{}
	status string

	writing  sync.Mutex
	requests *os.File
	answers  *os.File

	mu       sync.Mutex
	calls    map[int]*inbox
	last     int
	lastLine string // of its output
	stopped  error
}

// inbox takes the messages of one call.
type inbox struct {
	messages chan []any
	done     chan struct{}
}

// startChild takes cell over. What the process prints goes to env's log.
func startChild(env *function.Env, cell Cell) (c *child, err error) {
	var ours, theirs [3]*os.File // requests, answers and output
	defer func() {
		for i := range theirs {
			if _ = theirs[i].Close(); err != nil {
				_ = ours[i].Close()
			}
		}
		if err != nil && cell != nil {
			_ = cell.Close()
		}
	}()
	var errs [3]error
	theirs[0], ours[0], errs[0] = os.Pipe()
	ours[1], theirs[1], errs[1] = os.Pipe()
	ours[2], theirs[2], errs[2] = os.Pipe()
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	cmd := exec.Command("python3", "-B", "-u", "-X", "utf8", "-c", bootstrap)
	cmd.Env, cmd.ExtraFiles, cmd.Stdout, cmd.Stderr = inherited(), theirs[:2], theirs[2], theirs[2]
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	start := cmd.Start
	if cell != nil {
		cmd.Env = append(cmd.Env, cell.Env()...)
		start = func() error { return cell.Start(cmd.Start) }
	}
	if err := start(); errors.Is(err, exec.ErrNotFound) {
		return nil, errors.New("the tree's Python needs python3, which is not in the PATH; install it")
	} else if err != nil {
		return nil, fmt.Errorf("python3 cannot start: %w", err)
	}
	c = &child{process: cmd.Process, cell: cell, ended: make(chan struct{}), requests: ours[0], answers: ours[1], calls: map[int]*inbox{}}
	logged := make(chan struct{})
	go c.logOutput(*env, ours[2], logged)
	go c.listen()
	go c.wait(cmd, logged)
	c.writing.Lock() // The sources go first, but a process that never reads them must not hold up the caller.
	go func() {
		defer c.writing.Unlock()
		_ = json.NewEncoder(c.requests).Encode(sources()) // If it fails, the process has ended.
	}()
	return c, nil
}

// inherited leaves out the daemon's own settings, which can hold a token, and what would let the child speak for it to systemd.
func inherited() []string {
	return slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "ORCH_") || strings.HasPrefix(pair, "WATCHDOG_") || strings.HasPrefix(pair, "NOTIFY_SOCKET=")
	})
}

// sources returns the files of runtime/ by their paths in it.
func sources() map[string]string {
	all := map[string]string{}
	_ = fs.WalkDir(runtime, "runtime", func(name string, _ fs.DirEntry, _ error) error {
		if data, err := runtime.ReadFile(name); err == nil { // A folder has no content.
			all[strings.TrimPrefix(name, "runtime/")] = string(data)
		}
		return nil
	})
	return all
}

// logOutput reads until the last writer has gone, so that a daemon which inherited the pipe gets no SIGPIPE.
func (c *child) logOutput(env function.Env, output *os.File, done chan<- struct{}) {
	defer close(done)
	defer output.Close()
	log, secrets := env.Log, env.Secrets
	lines := bufio.NewReaderSize(output, maxLine)
	for wasCut := false; ; {
		line, isCut, err := lines.ReadLine()
		if err != nil {
			return
		}
		if !isCut && !wasCut && len(line) > 0 {
			text := secrets.Mask(string(line))
			log.Info().Str("python", text).Send()
			c.mu.Lock()
			c.lastLine = text
			c.mu.Unlock()
		}
		wasCut = isCut
	}
}

func (c *child) listen() {
	lines := bufio.NewScanner(c.answers)
	lines.Buffer(nil, maxMessage)
	for lines.Scan() {
		parsed, err := value.ParseJSON(lines.Bytes())
		message, _ := value.Items(parsed)
		if err != nil || len(message) < 3 {
			c.stop(errors.New("something wrote to its file descriptor 4, which is orch's"))
			return
		}
		c.deliver(message)
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		c.stop(fmt.Errorf("it gave a value that is larger than the limit of %d MiB", maxMessage>>20))
	}
}

// deliver never waits, since the call may itself be waiting for a later message.
func (c *child) deliver(message []any) {
	number, _ := message[1].(int)
	c.mu.Lock()
	in := c.calls[number]
	c.mu.Unlock()
	if in == nil {
		in = &inbox{done: make(chan struct{})}
		close(in.done)
	}
	go func() {
		select {
		case in.messages <- message:
		case <-in.done:
			if message[0] == "ask" {
				c.send("answer", message[2], "failed", "the call that started this thread is over")
			}
		}
	}()
}

func (c *child) wait(cmd *exec.Cmd, logged <-chan struct{}) {
	err := cmd.Wait()
	select {
	case <-logged:
	case <-time.After(outputWait):
	}
	c.status = cmp.Or(err, errors.New("exit status 0")).Error()
	close(c.ended)
}

func (c *child) hasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

// open returns the number of a new call, and its inbox. The caller calls release when the call is over.
func (c *child) open() (number int, messages <-chan []any, release func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last++
	number, in := c.last, &inbox{messages: make(chan []any), done: make(chan struct{})}
	c.calls[number] = in
	return number, in.messages, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.calls, number)
		close(in.done)
	}
}

// send writes a message whose parts are encoded already. A failure means that the process has ended, which every call learns.
func (c *child) send(message ...any) {
	c.writing.Lock()
	defer c.writing.Unlock()
	if err := json.NewEncoder(c.requests).Encode(message); err != nil && !errors.Is(err, syscall.EPIPE) {
		c.stop(err)
	}
}

// stop kills the process, and all that it has started and left in its group.
func (c *child) stop(why error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped == nil && !c.hasEnded() {
		c.stopped = why
		_ = syscall.Kill(-c.process.Pid, syscall.SIGKILL) // It may have just ended.
	}
}

// stopWith stops the process when ctx ends, unless the returned function is called first.
func (c *child) stopWith(ctx context.Context) func() bool {
	return context.AfterFunc(ctx, func() { c.stop(context.Cause(ctx)) })
}

// whyEnded is the error of a call that the process did not answer.
func (c *child) whyEnded() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped != nil {
		return fmt.Errorf("python3 was stopped: %w", c.stopped)
	} else if c.lastLine != "" {
		return fmt.Errorf("python3 ended with %s; it last printed: %s", c.status, c.lastLine)
	}
	return fmt.Errorf("python3 ended with %s", c.status)
}

func (c *child) close() {
	_ = c.requests.Close() // Its end is the order to exit.
	select {
	case <-c.ended:
	case <-time.After(exitWait):
		c.stop(errors.New("it did not exit"))
		<-c.ended
	}
	_ = c.answers.Close()
	if c.cell != nil {
		_ = c.cell.Close() // What cannot be removed is only temporary files.
	}
}
