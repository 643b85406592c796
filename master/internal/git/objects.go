package git

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"time"
)

const (
	// An object up to this size is read whole, from one git that stays for the next.
	wholeObject = 1 << 20
	readerIdle  = 2 * time.Second
	// The reactor's files are read several times a second.
	cachedObjects, cachedObjectSize = 256, 32 << 10
)

// Object is git's hash of a file's content. It is the Sys of a file of a [Tree].
type Object string

// process is a git whose output is being read.
type process struct {
	*bufio.Reader
	input   io.Writer
	command *exec.Cmd
	cancel  context.CancelFunc
	said    complaints
}

func (m *Mirror) start(args ...string) (*process, error) {
	ctx, cancel := context.WithCancel(m.lifetime)
	p := &process{command: m.command(ctx, args...), cancel: cancel}
	p.command.Stderr = &p.said
	output, err := p.command.StdoutPipe()
	if err == nil {
		p.input, err = p.command.StdinPipe()
	}
	if err == nil {
		err = p.command.Start()
	}
	if err != nil {
		cancel()
		return nil, m.explain(err, &p.said)
	}
	p.Reader = bufio.NewReader(output)
	return p, nil
}

// Close ends it, wherever it is.
func (p *process) Close() error {
	p.cancel()
	_ = p.command.Wait() // it has just been told to end
	return nil
}

// ask returns an object's content, from `git cat-file --batch`.
func (p *process) ask(file *entry) (io.Reader, error) {
	if _, err := fmt.Fprintln(p.input, file.object); err != nil {
		return nil, err
	}
	header, err := p.ReadString('\n')
	if err != nil || header != fmt.Sprintf("%s blob %d\n", file.object, file.size) {
		return nil, fmt.Errorf("git has lost the object %s", file.object)
	}
	return &exactReader{p, file.size}, nil
}

// exactReader ends after so many bytes, and fails if they do not come.
type exactReader struct {
	from io.Reader
	left int64
}

func (r *exactReader) Read(into []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	count, err := r.from.Read(into[:min(int64(len(into)), r.left)])
	if r.left -= int64(count); err != nil {
		err = io.ErrUnexpectedEOF
	}
	return count, err
}

// objectReader is the git that reads a mirror's small objects, for as long as there are some to read.
type objectReader struct {
	mu      sync.Mutex
	process *process
	idle    *time.Timer
}

func (r *objectReader) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.drop()
}

func (r *objectReader) drop() {
	if r.process != nil {
		r.idle.Stop()
		r.process.Close()
		r.process = nil
	}
}

func (m *Mirror) readWhole(file *entry) (data []byte, err error) {
	if data, found := m.small.Get(file.object); found {
		return data, nil
	}
	r := &m.objects
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.process == nil {
		if r.process, err = m.start("cat-file", "--batch"); err != nil {
			return nil, err
		}
		r.idle = time.AfterFunc(readerIdle, r.close)
	}
	r.idle.Reset(readerIdle)
	content, err := r.process.ask(file)
	if err == nil {
		data, err = io.ReadAll(content)
	}
	if err == nil {
		_, err = r.process.Discard(len("\n"))
	}
	if err != nil {
		r.drop()
		return nil, m.damaged(err)
	}
	if len(data) <= cachedObjectSize {
		m.small.Add(file.object, data)
	}
	return data, nil
}

func (m *Mirror) damaged(err error) error {
	return fmt.Errorf("%w; if the mirror is damaged, delete %s", err, m.dir)
}

// open returns a file's content, and what to close afterwards.
func (m *Mirror) open(file *entry) (io.Reader, io.Closer, error) {
	if file.size <= wholeObject {
		data, err := m.readWhole(file)
		if bytes.HasPrefix(data, []byte("version https://git-lfs.github.com/spec/")) {
			err = errLFS
		}
		return bytes.NewReader(data), io.NopCloser(nil), err
	}
	p, err := m.start("cat-file", "--batch")
	if err != nil {
		return nil, nil, err
	}
	content, err := p.ask(file)
	if err != nil {
		p.Close()
		return nil, nil, m.damaged(err)
	}
	return content, p, nil
}
