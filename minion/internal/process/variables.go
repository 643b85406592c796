package process

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
)

type variablesKey struct{}

// WithVariables returns the context of a job, whose environment [Setenv] may change for it alone.
func WithVariables(ctx context.Context) context.Context {
	return context.WithValue(ctx, variablesKey{}, &sync.Map{})
}

// Setenv sets a variable for the rest of the job, or with nil unsets it.
func Setenv(ctx context.Context, name string, text *string) {
	if own, inJob := ctx.Value(variablesKey{}).(*sync.Map); inJob {
		own.Store(name, text)
	}
}

// Environ returns the minion's environment as the job has it.
func Environ(ctx context.Context) []string {
	pairs := os.Environ()
	own, inJob := ctx.Value(variablesKey{}).(*sync.Map)
	if !inJob {
		return pairs
	}
	for name, v := range own.Range {
		start := name.(string) + "="
		pairs = slices.DeleteFunc(pairs, func(pair string) bool { return strings.HasPrefix(pair, start) })
		if text := v.(*string); text != nil {
			pairs = append(pairs, start+*text)
		}
	}
	return pairs
}
