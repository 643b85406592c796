package spool

import (
	"context"
	"sync/atomic"
)

const (
	// So much is worked on at a time, or one larger message alone. The work takes several times its size.
	budgetBytes = 16 << 20
	// A message that is no larger never waits.
	freeBytes = 64 << 10
)

type scopeKey struct{}

type scope struct {
	spool    *Spool
	reserved atomic.Int64
}

// Scope returns the context of one call, and what gives back the room that [Reserve] has taken in it.
// The call must not wait for a peer once it has reserved.
func (s *Spool) Scope(ctx context.Context) (_ context.Context, release func()) {
	call := &scope{spool: s}
	return context.WithValue(ctx, scopeKey{}, call), call.release
}

func (s *scope) release() {
	if size := s.reserved.Swap(0); size > 0 {
		s.spool.budget.Release(size)
	}
}

// Release gives the room of a call back early, before it waits for something that others must not wait for.
func Release(ctx context.Context) {
	if call, _ := ctx.Value(scopeKey{}).(*scope); call != nil {
		call.release()
	}
}

// Reserve waits for its turn to have size bytes in memory. It does nothing outside a scope, and nothing
// in one that has reserved already, since two calls that each wanted more would wait for each other.
func Reserve(ctx context.Context, size int64) error {
	if size <= freeBytes {
		return nil
	}
	call, _ := ctx.Value(scopeKey{}).(*scope)
	if call == nil || call.reserved.Load() > 0 {
		return nil
	}
	size = min(size, budgetBytes)
	if err := call.spool.budget.Acquire(ctx, size); err != nil {
		return err
	}
	call.reserved.Add(size)
	return nil
}
