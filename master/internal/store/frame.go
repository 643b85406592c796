package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	protobuf "google.golang.org/protobuf/proto"

	"orch/proto"
)

// ErrDamaged marks a frame that is not as it was written.
var ErrDamaged = errors.New("it is damaged")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksumOf goes with a frame from the master that wrote it, through every replica and backup. JetStream's own is made anew by each.
func checksumOf(sequence uint64, frame *proto.Frame) uint32 {
	head, _ := binary.Append(nil, binary.BigEndian, struct {
		Sequence, KeepFrom   uint64
		Format, Index, Count uint32
		Checkpoint, Lost     bool
	}{sequence, frame.KeepFrom, frame.Format, frame.Index, frame.Count, frame.Checkpoint, frame.Lost})
	return crc32.Update(crc32.Checksum(head, castagnoli), castagnoli, frame.Data)
}

func withChecksum(sequence uint64, frame *proto.Frame) *proto.Frame {
	frame.Checksum = new(checksumOf(sequence, frame))
	return frame
}

func verifyFrame(sequence uint64, frame *proto.Frame) error {
	sound := frame.GetChecksum() == checksumOf(sequence, frame)
	if frame.Checksum == nil {
		// It is from before frames had one, unless damage has made that an unknown field.
		sound = frame.Format > 0 && len(frame.ProtoReflect().GetUnknown()) == 0
	}
	switch {
	case frame.Format > Format:
		return ErrNewer
	case !sound:
		return fmt.Errorf("frame %d: %w", sequence, ErrDamaged)
	}
	return nil
}

func decodeFrame(sequence uint64, encoded []byte) (*proto.Frame, error) {
	var frame proto.Frame
	if protobuf.Unmarshal(encoded, &frame) != nil {
		return nil, fmt.Errorf("frame %d: %w", sequence, ErrDamaged)
	}
	return &frame, verifyFrame(sequence, &frame)
}

// KeptFrom returns the first sequence that the log needs, by a frame of its last checkpoint.
func KeptFrom(sequence uint64, checkpoint *proto.Frame) uint64 {
	return cmp.Or(checkpoint.KeepFrom, sequence-uint64(checkpoint.Index))
}
