package process

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
)

// MaxOutput is how many bytes of each stream are kept.
const MaxOutput = 16 << 20

// capture collects one stream. It drains the pipe until the last writer closes
// it, so that a daemon that inherited the pipe neither blocks nor gets SIGPIPE.
type capture struct {
	closed chan struct{}

	mu      sync.Mutex
	room    int
	kept    []byte
	dropped int64
}

func startCapturing(cmd *exec.Cmd, merge bool, start func() error) (stdout, stderr *capture, err error) {
	stdout, outPipe, err := newCapture()
	if err != nil {
		return nil, nil, err
	}
	defer outPipe.Close()
	stderr, errPipe, err := newCapture()
	if err != nil {
		return nil, nil, err
	}
	defer errPipe.Close()
	cmd.Stdout, cmd.Stderr = outPipe, errPipe
	if merge {
		cmd.Stderr = outPipe
	}
	return stdout, stderr, start()
}

func newCapture() (*capture, *os.File, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	c := &capture{closed: make(chan struct{}), room: MaxOutput}
	go func() {
		defer close(c.closed)
		defer reader.Close()
		_, _ = io.Copy(c, reader) // Neither side can fail.
	}()
	return c, writer, nil
}

func (c *capture) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := min(len(data), c.room)
	c.kept = append(c.kept, data[:taken]...)
	c.room -= taken
	c.dropped += int64(len(data) - taken)
	return len(data), nil
}

// finish waits for the stream's end or ctx's, and returns what was written.
func (c *capture) finish(ctx context.Context) (_ string, cut bool) {
	select {
	case <-c.closed:
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	text := string(c.kept)
	c.kept, c.room = nil, 0
	if c.dropped > 0 {
		text += fmt.Sprintf("\n[output cut: %d more bytes were not kept]\n", c.dropped)
	}
	return text, c.dropped > 0
}
