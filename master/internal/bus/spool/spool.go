// Package spool bounds the memory that large requests and answers take. One that is
// crossing a link waits on disk, and only those that are being worked on count against a budget.
// So a slow peer holds nothing that another needs.
package spool

import (
	"crypto/sha256"
	"io"
	"sync"

	"golang.org/x/sync/semaphore"

	"orch/internal/rpc/wire"
)

const (
	// So much of the bodies stays in memory, and the rest goes to disk.
	inMemory = 16 << 20
	// While the disk has no room, there is still enough for the largest.
	inMemoryAtMost = inMemory + 2*wire.MaxBody
)

// Spool holds bodies.
type Spool struct {
	dir               string
	requests, answers *semaphore.Weighted

	mu     sync.Mutex
	memory int64
	kept   map[[sha256.Size]byte]*Body
}

// New returns a spool whose files are on the disk of dir. They have no names, so none outlasts the master.
func New(dir string) *Spool {
	return &Spool{
		dir: dir, requests: semaphore.NewWeighted(budgetBytes), answers: semaphore.NewWeighted(budgetBytes),
		kept: map[[sha256.Size]byte]*Body{},
	}
}

// Body is bytes of a fixed size, in memory or on disk.
type Body struct {
	Size int64
	// Digest is the SHA-256 of a body that was given to Keep.
	Digest [sha256.Size]byte

	spool *Spool
	data  []byte
	file  *File
	users int // guarded by spool.mu
}

// Create returns a body that is yet to be written.
func (s *Spool) Create(size int64) (*Body, error) {
	body, err := s.place(size)
	if err == nil && body.file == nil {
		body.data = make([]byte, size)
	}
	return body, err
}

func (s *Spool) place(size int64) (*Body, error) {
	body := &Body{Size: size, spool: s, users: 1}
	if s.takeMemory(size, inMemory) {
		return body, nil
	}
	file, err := s.newFile(size)
	if err != nil && !s.takeMemory(size, inMemoryAtMost) {
		return nil, wire.Unavailable("it has no room for a message of %d KiB: %v", size>>10, err)
	}
	body.file = file
	return body, nil
}

func (s *Spool) takeMemory(size, limit int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.memory+size > limit {
		return false
	}
	s.memory += size
	return true
}

// Keep returns a body that holds data, which nobody may change. Those who keep the same data share one.
func (s *Spool) Keep(data []byte) (*Body, error) {
	digest := sha256.Sum256(data)
	if body := s.share(digest); body != nil {
		return body, nil
	}
	body, err := s.place(int64(len(data)))
	if err != nil {
		return nil, err
	}
	if body.Digest = digest; body.file == nil {
		body.data = data
	} else if err := body.Put(data, 0); err != nil {
		body.Close()
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.kept[digest] = body
	return body, nil
}

func (s *Spool) share(digest [sha256.Size]byte) *Body {
	s.mu.Lock()
	defer s.mu.Unlock()
	body := s.kept[digest]
	if body != nil {
		body.users++
	}
	return body
}

// Put writes data, which must lie within the body.
func (b *Body) Put(data []byte, offset int64) error {
	if b.file == nil {
		copy(b.data[offset:], data)
	} else if _, err := b.file.WriteAt(data, offset); err != nil {
		return wire.Unavailable("it cannot put a large message aside: %v", err)
	}
	return nil
}

// Get returns bytes that lie within the body. Nobody may change them.
func (b *Body) Get(offset, length int64) ([]byte, error) {
	if b.file == nil {
		return b.data[offset : offset+length], nil
	}
	data := make([]byte, length)
	if _, err := io.ReadFull(io.NewSectionReader(b.file, offset, length), data); err != nil {
		return nil, wire.Unavailable("it cannot read a large message back: %v", err)
	}
	return data, nil
}

// Close is called once for each time that the body was returned.
func (b *Body) Close() {
	if b.leave() && b.file != nil {
		b.file.Close()
	}
}

func (b *Body) leave() (last bool) {
	s := b.spool
	s.mu.Lock()
	defer s.mu.Unlock()
	if b.users--; b.users > 0 {
		return false
	}
	if s.kept[b.Digest] == b {
		delete(s.kept, b.Digest)
	}
	if b.file == nil {
		s.memory -= b.Size
	}
	return true
}
