package store

import (
	"errors"
	"io"

	"orch/proto"
)

// Remains is what can still be read of a damaged log.
type Remains interface {
	// Sequences returns those of its frames, in order.
	Sequences() []uint64
	// Read returns an encoded frame, or nil.
	Read(sequence uint64) ([]byte, error)
}

// Salvaged says what Salvage has saved.
type Salvaged struct {
	// Last is the sequence at which the saved state stands, or 0 if there is none. Reached is the last that was found.
	Last, Reached uint64
	// Lost counts earlier frames that are gone. They held only returns and events.
	Lost int
}

// Salvage is Export for a damaged log. It saves the last whole checkpoint, and what follows it up to the first
// frame that is gone. Commits after that one are left out, since they may build on it.
func Salvage(from Remains, to io.Writer) (saved Salvaged, err error) {
	read := func(sequence uint64) (*proto.Frame, error) {
		encoded, err := from.Read(sequence)
		if encoded == nil || err != nil {
			return nil, err
		}
		frame, err := decodeFrame(sequence, encoded)
		if errors.Is(err, ErrDamaged) {
			return nil, nil
		}
		return frame, err
	}
	first, runStart := uint64(1), uint64(1)
	for _, sequence := range from.Sequences() {
		frame, err := read(sequence)
		if err != nil {
			return saved, err
		} else if frame == nil {
			continue
		}
		if sequence != saved.Reached+1 {
			runStart = sequence
		}
		saved.Reached = sequence
		if frame.Checkpoint && frame.Index+1 == frame.Count && sequence-uint64(frame.Index) >= runStart {
			first, saved.Last = KeptFrom(sequence, frame), sequence
		} else if sequence == saved.Last+1 {
			saved.Last = sequence
		}
	}
	err = writeExport(to, first, saved.Last, func(sequence uint64) (*proto.Frame, error) {
		frame, err := read(sequence)
		if frame == nil && err == nil {
			saved.Lost++
			frame = &proto.Frame{Format: Format, Count: 1, Lost: true}
		}
		return frame, err
	})
	return saved, err
}
