package addons

import (
	"context"

	"orch/master/internal/step"
)

// Preview returns a line for each add-on that [Apply] would change at the end of a run that has not started.
func Preview(ctx context.Context, env *step.Env) (lines []string, _ error) {
	release, err := running(env)
	if err != nil || limitSparesControlPlane(env) {
		return nil, err
	}
	changes, err := Changes(ctx, env, release)
	for _, change := range changes {
		lines = append(lines, change.String())
	}
	return lines, err
}
