package store

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	protobuf "google.golang.org/protobuf/proto"

	"orch/proto"
)

// frameSize is part of the format: a Ref's offset is divided by it.
const frameSize = 512 << 10

// Ref is where a record lies in the log. The zero Ref is nowhere.
type Ref struct{ Sequence, Offset, Length uint64 }

// RefOf returns the Ref in a message.
func RefOf(at *proto.Location) Ref { return Ref{at.GetSequence(), at.GetOffset(), at.GetLength()} }

// Location returns the Ref as a message; nil for the zero Ref.
func (r Ref) Location() *proto.Location {
	if r == (Ref{}) {
		return nil
	}
	return &proto.Location{Sequence: r.Sequence, Offset: r.Offset, Length: r.Length}
}

// commit is records that reach the log together or not at all.
type commit struct {
	sequence   uint64 // of its first frame
	checkpoint bool
	keepFrom   uint64 // of a checkpoint: the first sequence that is still needed
	data       []byte
	probe      bool  // it takes a frame even with no records, to find out whether this master is fenced
	err        error // a record could not be encoded, so this must never be written
}

func (c *commit) frames() int {
	if c.probe && len(c.data) == 0 {
		return 1
	}
	return (len(c.data) + frameSize - 1) / frameSize
}

// frame returns one of its frames.
func (c *commit) frame(index int) *proto.Frame {
	return &proto.Frame{
		Format: Format, Index: uint32(index), Count: uint32(c.frames()), Checkpoint: c.checkpoint, KeepFrom: c.keepFrom,
		Data: c.data[index*frameSize : min((index+1)*frameSize, len(c.data))],
	}
}

// next is the sequence of the commit after c.
func (c *commit) next() uint64 { return c.sequence + uint64(c.frames()) }

func (c *commit) add(record *proto.Record) Ref {
	size := protobuf.Size(record)
	// append would grow a large commit by a quarter at a time, and so copy it five times over.
	if needed := protowire.SizeBytes(size); needed > cap(c.data)-len(c.data) {
		c.data = slices.Grow(c.data, max(needed, len(c.data)))
	}
	var err error
	c.data, err = protobuf.MarshalOptions{UseCachedSize: true}.MarshalAppend(protowire.AppendVarint(c.data, uint64(size)), record)
	c.err = errors.Join(c.err, err)
	return c.ref(len(c.data), size)
}

func (c *commit) ref(end, length int) Ref {
	return Ref{Sequence: c.sequence, Offset: uint64(end - length), Length: uint64(length)}
}

func (c *commit) each(visit func(*proto.Record, Ref)) error {
	for end := 0; end < len(c.data); {
		encoded, size := protowire.ConsumeBytes(c.data[end:])
		var record proto.Record
		if size < 0 || protobuf.Unmarshal(encoded, &record) != nil {
			return fmt.Errorf("the commit at %d is damaged", c.sequence)
		} else if record.Kind == nil {
			return ErrNewer
		}
		end += size
		visit(&record, c.ref(end, len(encoded)))
	}
	return nil
}
