package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	protobuf "google.golang.org/protobuf/proto"

	"orch/proto"
)

// Format is the version of what the log holds.
const Format = 1

// LogStream names the log in JetStream.
const LogStream = "LOG"

const (
	frameSubject = "log.frame"
	// CheckpointSubject is that of a checkpoint's last frame, so that it can be found.
	CheckpointSubject = "log.checkpoint"

	diskTimeout = 2 * time.Minute
	// ClusterTimeout is how long a majority of the masters may take to answer.
	ClusterTimeout = 15 * time.Second
	// JetStream drops what it is asked during an election.
	askAgainAfter = 3 * time.Second
	cachedFrames  = 64
)

var (
	// ErrNewer refuses stored data of a later format.
	ErrNewer = errors.New("it was written by a newer orch; run that version or a later one")
	// ErrFenced means that another master has written to the log.
	ErrFenced = errors.New("another master has written to it")
)

// log keeps commits in a JetStream stream.
type log struct {
	js      jetstream.JetStream
	stream  jetstream.Stream
	shared  bool                       // other masters may take it over
	first   uint64                     // the oldest sequence that it had when it was opened
	last    uint64                     // the sequence that it had reached when it was opened
	recent  *lru.Cache[uint64, []byte] // frames' data by sequence: results are mostly read as they arrive
	witness Witness
	payload []byte // of the frame that is being appended
}

// Witness keeps watch on the log's files.
type Witness interface {
	// Acknowledge is told of each commit once it is on disk, and before anyone else is.
	Acknowledge(sequence uint64) error
	// Suspect is told that a frame could not be read.
	Suspect()
}

func streamConfig(replicas int) jetstream.StreamConfig {
	return jetstream.StreamConfig{Name: LogStream, Subjects: []string{frameSubject, CheckpointSubject}, Storage: jetstream.FileStorage, Replicas: replicas}
}

// openLog opens the stream. If there is none it creates the one that fresh describes, unless that is nil.
func openLog(ctx context.Context, conn *nats.Conn, timeout time.Duration, fresh *jetstream.StreamConfig) (*log, error) {
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(timeout))
	if err != nil {
		return nil, err
	}
	stream, err := js.Stream(ctx, LogStream)
	if errors.Is(err, jetstream.ErrStreamNotFound) && fresh != nil {
		stream, err = js.CreateStream(ctx, *fresh)
	}
	if err != nil {
		return nil, err
	} else if err := checkFromLeader(stream.CachedInfo()); err != nil {
		return nil, err
	}
	recent, err := lru.New[uint64, []byte](cachedFrames)
	return &log{js: js, stream: stream, first: stream.CachedInfo().State.FirstSeq, last: stream.CachedInfo().State.LastSeq, recent: recent}, err
}

// checkFromLeader refuses what a replica says of a stream, which may be far behind. One answers
// when there is no leader, and for some seconds after it has started. Only a leader says since when it leads.
func checkFromLeader(info *jetstream.StreamInfo) error {
	if info.Cluster != nil && info.Cluster.RaftGroup != "" && info.Cluster.LeaderSince == nil {
		return errors.New("the masters have no leader yet")
	}
	return nil
}

// openSharedLog opens the stream of a cluster.
func openSharedLog(ctx context.Context, conn *nats.Conn) (l *log, err error) {
	err = persist(ctx, func(ctx context.Context) (err error) {
		l, err = openLog(ctx, conn, ClusterTimeout, nil)
		return err
	})
	if err == nil {
		l.shared = true
	}
	return l, err
}

// get reads a message. A cluster answers no read while it elects a leader for the list of its streams.
func (l *log) get(ctx context.Context, read func(context.Context) (*jetstream.RawStreamMsg, error)) (message *jetstream.RawStreamMsg, err error) {
	if !l.shared {
		return read(ctx)
	}
	err = persist(ctx, func(ctx context.Context) (err error) {
		message, err = read(ctx)
		return err
	})
	return message, err
}

func (l *log) write(ctx context.Context, c commit) error {
	if c.err != nil {
		return c.err
	}
	for index := range c.frames() {
		if err := l.append(ctx, c.sequence+uint64(index), c.frame(index)); err != nil {
			return err
		}
	}
	if l.witness != nil && len(c.data) > 0 {
		if err := l.witness.Acknowledge(c.next() - 1); err != nil {
			return err
		}
	}
	if c.checkpoint || len(c.data) == 0 {
		return nil
	}
	// Copies, since the commit's memory is used again.
	for index := max(c.frames()-cachedFrames, 0); index < c.frames(); index++ {
		l.recent.Add(c.sequence+uint64(index), bytes.Clone(c.frame(index).Data))
	}
	return nil
}

// append names the sequence that the frame expects to follow, which is the fence.
func (l *log) append(ctx context.Context, sequence uint64, frame *proto.Frame) (err error) {
	l.payload, err = protobuf.MarshalOptions{}.MarshalAppend(l.payload[:0], withChecksum(sequence, frame))
	if err != nil {
		return err
	}
	subject := frameSubject
	if frame.Checkpoint && frame.Index+1 == frame.Count {
		subject = CheckpointSubject
	}
	_, err = l.js.Publish(ctx, subject, l.payload, jetstream.WithExpectLastSequence(sequence-1))
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence {
		return ErrFenced
	}
	return err
}

// commits yields each whole commit in the frames from first to last. It ends at its first error.
func (l *log) commits(ctx context.Context, first, last uint64) iter.Seq2[commit, error] {
	return func(yield func(commit, error) bool) {
		var current commit
		lost := false
		for sequence := first; sequence <= last; sequence++ {
			frame, err := l.frame(ctx, sequence)
			if err != nil {
				yield(commit{}, err)
				return
			}
			// This also drops a commit that a crash cut short.
			if frame.Index == 0 {
				current = commit{sequence: sequence, checkpoint: frame.Checkpoint}
				lost = frame.Lost
			}
			if !lost {
				current.data = append(current.data, frame.Data...)
			}
			if frame.Index+1 == frame.Count && !yield(current, nil) {
				return
			}
		}
	}
}

// lastCheckpoint returns the sequence at which the last whole checkpoint starts, or 1.
func (l *log) lastCheckpoint(ctx context.Context) (uint64, error) {
	message, err := l.get(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return l.stream.GetLastMsgForSubject(ctx, CheckpointSubject)
	})
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 1, nil
	} else if err != nil {
		return 0, err
	}
	frame, err := l.frame(ctx, message.Sequence)
	return message.Sequence - uint64(frame.GetIndex()), err
}

func (l *log) frame(ctx context.Context, sequence uint64) (frame *proto.Frame, err error) {
	message, err := l.get(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) { return l.stream.GetMsg(ctx, sequence) })
	if err == nil {
		frame, err = decodeFrame(sequence, message.Data)
	} else {
		err = fmt.Errorf("frame %d: %w", sequence, err)
	}
	// JetStream says the same of a damaged message as of one that was dropped.
	if l.witness != nil && (errors.Is(err, ErrDamaged) || errors.Is(err, jetstream.ErrMsgNotFound)) {
		l.witness.Suspect()
	}
	return frame, err
}

func (l *log) read(ctx context.Context, at Ref) (*proto.Record, error) {
	var encoded []byte
	for offset, end := at.Offset, at.Offset+at.Length; offset < end; offset = at.Offset + uint64(len(encoded)) {
		sequence := at.Sequence + offset/frameSize
		data, cached := l.recent.Get(sequence)
		if !cached {
			frame, err := l.frame(ctx, sequence)
			if err != nil {
				return nil, err
			} else if frame.Lost {
				return nil, errLost
			}
			data = frame.Data
			l.recent.Add(sequence, data)
		}
		start := offset % frameSize
		if start >= uint64(len(data)) {
			return nil, fmt.Errorf("frame %d is too short", sequence)
		}
		// Most records lie within one frame, and need no copy.
		if part := data[start:min(start+end-offset, uint64(len(data)))]; uint64(len(part)) == at.Length {
			encoded = part
		} else {
			encoded = append(slices.Grow(encoded, int(end-offset)), part...)
		}
	}
	var record proto.Record
	return &record, protobuf.Unmarshal(encoded, &record)
}

func (l *log) dropBefore(ctx context.Context, sequence uint64) error {
	if sequence <= 1 {
		return nil
	}
	return l.stream.Purge(ctx, jetstream.WithPurgeSequence(sequence))
}
