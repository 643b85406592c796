package function

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
)

// ErrDeclined is in the error of a call that was not made, because it would have changed something under test.
var ErrDeclined = errors.New("a test changes nothing")

// Decline returns the error for what a test does not do, such as "call file.write".
func Decline(ctx context.Context, what string) error {
	NoteDenied(ctx, "did not "+what)
	return fmt.Errorf("%w, so it did not %s; do that in a state, or in a template only `if not opts.test`", ErrDeclined, what)
}

// Denials collects what a test kept from happening. A prediction that rests on one may be wrong.
type Denials struct {
	mu    sync.Mutex
	notes []string
}

type denialsKey struct{}

// WithDenials returns a context whose denials go to a new collection.
func WithDenials(ctx context.Context) (context.Context, *Denials) {
	denials := &Denials{}
	return context.WithValue(ctx, denialsKey{}, denials), denials
}

// NoteDenied adds to the context's collection, if it has one. what goes on from "the test".
func NoteDenied(ctx context.Context, what string) {
	denials, collects := ctx.Value(denialsKey{}).(*Denials)
	if !collects {
		return
	}
	denials.mu.Lock()
	defer denials.mu.Unlock()
	if !slices.Contains(denials.notes, what) {
		denials.notes = append(denials.notes, what)
	}
}

// Notes returns what [NoteDenied] was given.
func (d *Denials) Notes() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.notes)
}
