// Package environ reads the minion's environment variables.
package environ

import (
	"context"
	"os"

	"orch/internal/salt/function"
)

// Functions returns environ.*.
func Functions() []function.Func {
	return []function.Func{
		function.Reads("environ.get", "Return one of the minion's environment variables, or a default.", func(_ context.Context, _ *function.Env, a struct {
			Key     string `arg:"key,required"`
			Default any    `arg:"default" default:"\"\""`
		}) (any, error) {
			if text, found := os.LookupEnv(a.Key); found {
				return text, nil
			}
			return a.Default, nil
		}),
	}
}
