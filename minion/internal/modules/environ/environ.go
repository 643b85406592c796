// Package environ reads and sets the minion's environment variables.
package environ

import (
	"context"

	"orch/internal/salt/function"
	"orch/minion/internal/process"
)

// Functions returns environ.*.
func Functions() []function.Func {
	return []function.Func{
		function.Reads("environ.get", "Return one of the minion's environment variables, or a default.", func(ctx context.Context, _ *function.Env, a struct {
			Key     string `arg:"key,required"`
			Default any    `arg:"default" default:"\"\""`
		}) (any, error) {
			if text, found := process.Pairs(process.Environ(ctx)).Map()[a.Key]; found {
				return text, nil
			}
			return a.Default, nil
		}),
	}
}
