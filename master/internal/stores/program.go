package stores

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

var errTooLarge = fmt.Errorf("it gave more than the limit of %d MiB", largestAnswer>>20)

// bounded is a buffer that refuses more than largestAnswer.
type bounded struct {
	data   []byte
	tooBig func()
}

func (b *bounded) Write(data []byte) (int, error) {
	if len(b.data)+len(data) > largestAnswer {
		b.tooBig()
		return 0, errTooLarge
	}
	b.data = append(b.data, data...)
	return len(data), nil
}

// program is a command line, with what it is given.
type program struct {
	args, variables []string
	input           []byte
}

// run returns what a program prints, and the end of its stderr on one line. The wait for a turn does not count towards the timeout.
func (s *Stores) run(ctx context.Context, p program) (output []byte, complaint string, _ error) {
	select {
	case s.programs <- struct{}{}:
		defer func() { <-s.programs }()
	case <-ctx.Done():
		return nil, "", ctx.Err()
	}
	ctx, cancel := context.WithTimeoutCause(ctx, s.Timeout, fmt.Errorf("it did not end within %v", s.Timeout))
	defer cancel()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	tooBig := func() { abort(errTooLarge) }
	stdout, stderr := &bounded{tooBig: tooBig}, &bounded{tooBig: tooBig}
	command := exec.CommandContext(ctx, p.args[0], p.args[1:]...)
	command.Env, command.Dir = append(os.Environ(), p.variables...), "/"
	command.Stdin, command.Stdout, command.Stderr = bytes.NewReader(p.input), stdout, stderr
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second
	err := command.Run()
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if errors.Is(err, exec.ErrWaitDelay) {
		err = errors.New("it left a process behind that may have more to print")
	}
	words := strings.Fields(strings.ToValidUTF8(string(stderr.data[max(0, len(stderr.data)-1000):]), "?"))
	return stdout.data, strings.Join(words, " "), err
}
