package spool

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

const (
	// So much of requests is worked on at a time, or one larger message alone, and as much of answers. The work takes several times its size.
	budgetBytes = 16 << 20
	// A message that is no larger never waits.
	freeBytes = 64 << 10
)

type scopeKey struct{}

type scope struct {
	spool    *Spool
	reserved atomic.Pointer[reservation]
}

type reservation struct {
	budget *semaphore.Weighted
	size   int64
}

// Scope returns the context of one call, and what gives back the room that has been reserved in it.
// The call must not wait for a peer once it has reserved.
func (s *Spool) Scope(ctx context.Context) (_ context.Context, release func()) {
	call := &scope{spool: s}
	return context.WithValue(ctx, scopeKey{}, call), call.release
}

func (s *scope) release() {
	if held := s.reserved.Swap(nil); held != nil {
		held.budget.Release(held.size)
	}
}

// Release gives the room of a call back early, before it waits for something that others must not wait for.
func Release(ctx context.Context) {
	if call, _ := ctx.Value(scopeKey{}).(*scope); call != nil {
		call.release()
	}
}

// Reserve waits for its turn to have an answer of size bytes in memory. It does nothing outside a scope, and nothing
// in one that has reserved already, since two calls that each wanted more would wait for each other.
func Reserve(ctx context.Context, size int64) error {
	call, _ := ctx.Value(scopeKey{}).(*scope)
	if call == nil {
		return nil
	}
	return call.reserve(ctx, call.spool.answers, size)
}

// ReserveRequest is Reserve for a request, and needs a scope. Requests have a queue
// of their own, or an operator would see no return until a whole fleet's were stored.
func ReserveRequest(ctx context.Context, size int64) error {
	call := ctx.Value(scopeKey{}).(*scope)
	return call.reserve(ctx, call.spool.requests, size)
}

func (s *scope) reserve(ctx context.Context, budget *semaphore.Weighted, size int64) error {
	if size <= freeBytes || s.reserved.Load() != nil {
		return nil
	}
	size = min(size, budgetBytes)
	if err := budget.Acquire(ctx, size); err != nil {
		return err
	}
	s.reserved.Store(&reservation{budget, size})
	return nil
}
