package store

import (
	"context"
	"math"

	"orch/proto"
)

// First returns the lowest Ref.Sequence that can still be read.
func (s *Store) First(*Tx) uint64 { return s.first }

// Growth returns a count of bytes that rises with the log.
func (s *Store) Growth(*Tx) uint64 { return s.growth }

// Scan visits the records of the commits that start from first to last, until visit returns false.
// It passes over checkpoints, and needs no lock.
func (s *Store) Scan(ctx context.Context, first, last uint64, visit func(*proto.Record) bool) error {
	more := true
	// The last commit may have frames beyond last.
	for c, err := range s.log.commits(ctx, first, math.MaxUint64) {
		if err == nil && !c.checkpoint {
			err = c.each(func(record *proto.Record, _ Ref) { more = more && visit(record) })
		}
		if err != nil || !more || c.sequence >= last {
			return err
		}
	}
	return nil
}
