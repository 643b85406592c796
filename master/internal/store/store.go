// Package store is the master's memory: one fenced, synced log, and the lock
// around the state that is derived from it.
//
// A transaction changes that state at once, and whatever tells the outside of
// it waits in [Tx.After] until the commit is on disk. So the state may be ahead
// of the log but is never seen to be, and a failed commit or a panic under the lock ends the master.
package store

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"orch/internal/rpc/wire"
	"orch/proto"
)

const (
	// A checkpoint is due when replaying would cost twice what the last one did, and at least this.
	minCheckpointInterval = 8 << 20
	// What replaying a frame costs beyond its size, in bytes. In a cluster each read also goes to the other masters.
	frameCost       = 2 << 10
	sharedFrameCost = 8 << 10
	largestSpare    = 4 << 20
	// How long a master that is stopping waits for the write that it has begun. JetStream never answers one that the disk refused.
	lastWrite = time.Second
	// As for any panic that ends a Go program.
	panicStatus = 2
)

// Part is state that is derived from the log. Its methods are called with the lock held.
type Part interface {
	// Apply takes in a record, new or replayed, and ignores those of other parts.
	// It may keep the record, which nobody changes afterwards.
	Apply(tx *Tx, record *proto.Record, at Ref)
	// Checkpoint emits records that rebuild the part from nothing. It returns the
	// lowest Ref.Sequence that it may still Read, or 0.
	Checkpoint(tx *Tx, emit func(*proto.Record)) (oldest uint64)
}

// Store orders transactions and commits them in groups.
type Store struct {
	// Dir is a folder on the disk that holds the log, for Room.
	Dir string

	log     *log
	wake    chan struct{}
	stopped chan struct{}
	// How many writes have begun, and the number of the last that passed the fence.
	begun, written atomic.Uint64
	// spare is the memory of the last commit, for the one after the next. Only flush uses it.
	spare []byte

	mu      sync.Mutex
	parts   []Part
	open    commit   // what the next write holds
	hooks   []func() // to run after it
	reader  Tx       // for those who may not record
	backlog int      // the cost of replaying from the last checkpoint
	due     int      // the backlog at which the next one is written
	growth  uint64   // the bytes that have been replayed or written
	first   uint64   // the log is cut before this sequence, or is about to be
}

// Open opens the log on conn, and creates it if there is none.
func Open(ctx context.Context, conn *nats.Conn) (*Store, error) {
	log, err := openLog(ctx, conn, diskTimeout, new(streamConfig(1)))
	if err != nil {
		return nil, fmt.Errorf("open the log: %w", err)
	}
	return newStore(log), nil
}

// Claim opens the log of a cluster, and fences out whichever master wrote it before.
// It refuses one that ends before a sequence that is known to have been acknowledged.
func Claim(ctx context.Context, conn *nats.Conn, acknowledged uint64) (*Store, error) {
	log, err := openSharedLog(ctx, conn)
	if err == nil && log.last < acknowledged {
		err = fmt.Errorf("%w: it ends at %d, and %d was acknowledged", ErrDamaged, log.last, acknowledged)
	}
	if err == nil {
		log.last++
		err = log.write(ctx, commit{sequence: log.last, probe: true})
	}
	if err != nil {
		return nil, fmt.Errorf("claim the log: %w", err)
	}
	return newStore(log), nil
}

func newStore(log *log) *Store {
	return &Store{log: log, wake: make(chan struct{}, 1), stopped: make(chan struct{}), due: minCheckpointInterval, first: log.first}
}

// SetWitness comes before Load.
func (s *Store) SetWitness(witness Witness) { s.log.witness = witness }

// Load replays the log into parts. It comes before any transaction.
func (s *Store) Load(ctx context.Context, parts ...Part) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.parts = parts
	if err := s.replay(ctx); err != nil {
		return fmt.Errorf("replay the log: %w", err)
	}
	s.open = commit{sequence: s.log.last + 1}
	return nil
}

// replay applies each commit from the last checkpoint on.
func (s *Store) replay(ctx context.Context) error {
	first, err := s.log.lastCheckpoint(ctx)
	if err != nil {
		return err
	}
	for c, err := range s.log.commits(ctx, first, s.log.last) {
		if err != nil {
			return err
		}
		s.account(c)
		if err := c.each(s.apply); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) apply(record *proto.Record, at Ref) {
	for _, part := range s.parts {
		part.Apply(&s.reader, record, at)
	}
}

func (s *Store) account(c commit) {
	cost := frameCost
	if s.log.shared {
		cost = sharedFrameCost
	}
	s.growth += uint64(len(c.data))
	s.backlog += len(c.data) + c.frames()*cost
	if c.checkpoint {
		s.backlog, s.due = 0, max(minCheckpointInterval, 2*len(c.data))
	}
}

// Tx is a transaction: the lock is held, and all its records share one commit.
// There is no rollback, so check first and record last.
//
// A method that needs the lock takes one. The one that View and a Part are given only reads: it has no store, so to record on it panics.
type Tx struct{ store *Store }

// Record applies a record to every part, and adds it to the commit.
func (tx *Tx) Record(record *proto.Record) {
	tx.store.apply(record, tx.store.open.add(record))
}

// After runs hook once all that has been recorded so far is on disk. Hooks run in
// order and without the lock. They must not block, so they may Submit but not Update.
func (tx *Tx) After(hook func()) { tx.store.hooks = append(tx.store.hooks, hook) }

// Submit runs a transaction and does not wait for its commit.
func (s *Store) Submit(transaction func(*Tx)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer exitOnPanic()
	transaction(&Tx{s})
	if len(s.open.data) > 0 || len(s.hooks) > 0 {
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
}

// Update runs a transaction, and waits until all that it wrote or saw is on disk.
func (s *Store) Update(transaction func(*Tx) error) (err error) {
	durable := make(chan struct{})
	s.Submit(func(tx *Tx) {
		err = transaction(tx)
		tx.After(func() { close(durable) })
	})
	select {
	case <-durable:
		return err
	case <-s.stopped:
		return wire.Unavailable("it is stopping")
	}
}

// Preserve writes the whole state now, so that no earlier part of the log is needed for it.
func (s *Store) Preserve() error {
	err := s.Update(func(*Tx) error {
		s.due = 0
		return nil
	})
	// A checkpoint follows its commit, and comes before the next.
	return cmp.Or(err, s.Update(func(*Tx) error { return nil }))
}

// View runs read with the lock held. What it sees may not be on disk yet.
func (s *Store) View(read func(*Tx)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer exitOnPanic()
	read(&s.reader)
}

// exitOnPanic ends the process while the lock is still held, so that a state which is half changed
// is neither seen nor written. Another panic would not do: whatever serves a request recovers from it.
func exitOnPanic() {
	if fault := recover(); fault != nil {
		fmt.Fprintf(os.Stderr, "panic in a transaction: %v\nThe master stops, since its memory is now suspect. Nothing that was acknowledged is lost.\n\n%s", fault, debug.Stack())
		os.Exit(panicStatus)
	}
}

// Read returns a record that is on disk. It needs no lock.
func (s *Store) Read(ctx context.Context, at Ref) (*proto.Record, error) {
	return s.log.read(ctx, at)
}

// Run writes commits until ctx ends or one fails. Transactions that arrive
// during a write share the next.
func (s *Store) Run(ctx context.Context) error {
	defer close(s.stopped)
	writing, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastWrite, abandon) })()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.wake:
		}
		if err := s.flush(writing); err != nil && writing.Err() != nil {
			return nil
		} else if err != nil {
			return fmt.Errorf("write the log: %w; nothing that was acknowledged is lost", err)
		}
	}
}

func (s *Store) flush(ctx context.Context) error {
	s.mu.Lock()
	records, hooks := s.open, s.hooks
	// A master that has been replaced must not answer from what it remembers, so in a cluster reads pass the fence too.
	records.probe = s.log.shared && len(hooks) > 0
	s.account(records)
	checkpoint := commit{sequence: records.next()}
	if s.backlog >= s.due {
		s.checkpoint(&checkpoint)
	}
	s.open, s.hooks = commit{sequence: checkpoint.next(), data: s.spare}, nil
	s.mu.Unlock()
	if s.spare = nil; cap(records.data) <= largestSpare {
		s.spare = records.data[:0]
	}

	number := s.begun.Add(1)
	if err := s.log.write(ctx, records); err != nil {
		return err
	} else if records.frames() > 0 {
		s.written.Store(number)
	}
	for _, hook := range hooks {
		hook()
	}
	if checkpoint.frames() == 0 {
		return nil
	}
	if err := s.log.write(ctx, checkpoint); err != nil {
		return err
	}
	return s.log.dropBefore(ctx, checkpoint.keepFrom)
}

// checkpoint fills c with the whole state.
func (s *Store) checkpoint(c *commit) {
	c.checkpoint, c.keepFrom = true, c.sequence
	// Room for a little more than the last one.
	c.data = make([]byte, 0, s.due/2+s.due/8)
	for _, part := range s.parts {
		if oldest := part.Checkpoint(&s.reader, func(record *proto.Record) { c.add(record) }); oldest > 0 {
			c.keepFrom = min(c.keepFrom, oldest)
		}
	}
	// A part may name what has been dropped already.
	c.keepFrom = max(c.keepFrom, s.first)
	s.account(*c)
	s.first = c.keepFrom
}
