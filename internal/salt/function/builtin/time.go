package builtin

import (
	"context"
	"time"

	"orch/internal/salt/function"
	"orch/internal/salt/jinja"
)

// timeFunctions serve the master too, since pillar files put the time into names.
func timeFunctions() []function.Func {
	return []function.Func{function.Reads("status.time", "Return the local time.", func(_ context.Context, env *function.Env, a struct {
		Format string `arg:"format" default:"%A, %d. %B %Y %I:%M%p" doc:"As for strftime."`
	}) (any, error) {
		if env.Fleeting != nil {
			env.Fleeting()
		}
		return jinja.Strftime(time.Now(), a.Format), nil
	})}
}
