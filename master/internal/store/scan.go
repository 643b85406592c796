package store

import (
	"context"

	"orch/proto"
)

// First returns the lowest Ref.Sequence that can still be read. The lock must be held.
func (s *Store) First() uint64 { return s.first }

// Growth returns a count of bytes that rises with the log. The lock must be held.
func (s *Store) Growth() uint64 { return s.growth }

// Scan visits the records of the commits that start from first to last, until visit returns false.
// It passes over checkpoints, and needs no lock.
func (s *Store) Scan(ctx context.Context, first, last uint64, visit func(*proto.Record) bool) error {
	var current commit
	whole := true
	for sequence, more := first, true; more; sequence++ {
		frame, err := s.log.frame(ctx, sequence)
		if err != nil {
			return err
		}
		// As in a replay, this drops a commit that a crash cut short.
		if frame.Index == 0 {
			current, whole = commit{sequence: sequence}, !frame.Lost
		}
		if whole && !frame.Checkpoint {
			current.data = append(current.data, frame.Data...)
		}
		if frame.Index+1 < frame.Count {
			continue
		}
		if err := current.each(func(record *proto.Record, _ Ref) { more = more && visit(record) }); err != nil {
			return err
		}
		more = more && current.sequence < last
	}
	return nil
}
