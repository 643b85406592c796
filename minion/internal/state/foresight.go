package state

import (
	"context"
	"slices"
	"time"
)

// An answer is not given after this, since a node also changes by itself.
const foresightLasts = 500 * time.Millisecond

// Foresight holds what one question has found out for states that are yet to run. Only one goroutine may use it.
// The engine has it forget that before each change and each command, so it serves only while states merely look.
type Foresight struct {
	// Upcoming returns the names of the next states of a module.
	Upcoming func(module string) []string

	answers map[string]any
	asked   time.Time
}

type foresightKey struct{}

// WithForesight returns the context for the states that share f, which may be nil.
func WithForesight(ctx context.Context, f *Foresight) context.Context {
	return context.WithValue(ctx, foresightKey{}, f)
}

// Forget drops the answers.
func Forget(ctx context.Context) {
	if f, _ := ctx.Value(foresightKey{}).(*Foresight); f != nil {
		f.answers = nil
	}
}

// Foreseen returns the answer for name, once. If there is none, it first asks about name and the module's next states together.
// ask leaves out what it cannot tell, and the caller then asks by itself.
func Foreseen[T any](ctx context.Context, module, name string, ask func(names []string) map[string]T) (answer T, known bool) {
	f, _ := ctx.Value(foresightKey{}).(*Foresight)
	if f == nil {
		return answer, false
	}
	if _, known = f.answers[name].(T); !known || time.Since(f.asked) > foresightLasts {
		names := append(f.Upcoming(module), name)
		slices.Sort(names)
		found := ask(slices.Compact(names))
		f.answers, f.asked = map[string]any{}, time.Now()
		for name, answer := range found {
			f.answers[name] = answer
		}
	}
	answer, known = f.answers[name].(T)
	delete(f.answers, name)
	return answer, known
}
