package sls

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

// unheeded names what Salt would act on for this node, and orch does not.
func unheeded(env *function.Env) []string {
	warnings := slices.Clone(env.Warnings)
	if len(env.UnassignedRoles) > 0 {
		warnings = append(warnings, "states and pillar see only assigned roles, and "+unassigned(env))
	}
	schedule, _ := env.Pillar.At("schedule").(*value.Dict)
	for name, entry := range schedule.All() {
		if job, _ := entry.(*value.Dict); job.Has("function") {
			warnings = append(warnings, fmt.Sprintf("the pillar's schedule %q does not run; move it to _events/schedule.yaml in the state tree", value.Str(name)))
		}
	}
	return warnings
}

func unassigned(env *function.Env) string {
	return fmt.Sprintf("the node's own grain roles names %s, which the master has not assigned; "+
		"assign it with `orchctl nodes set %s --role ...`, or take it out of the grain", strings.Join(env.UnassignedRoles, ", "), env.ID)
}

// checkOwnRoles refuses a highstate that would be another if the node's own word on its roles counted, as it does in Salt.
func checkOwnRoles(ctx context.Context, env *function.Env, given []TopEntry) error {
	if len(env.UnassignedRoles) == 0 {
		return nil
	}
	claimed := *env
	claimed.Grains = env.Grains.Clone()
	assigned, _ := value.Items(env.Grains.At("roles"))
	claimed.Grains.Set("roles", value.NewList(slices.Concat(assigned, value.ListOf(env.UnassignedRoles).Items)...))
	entries, err := ReadTop(ctx, &claimed)
	if err == nil {
		entries, err = matching(entries, &claimed)
	}
	distinct := func(entries []TopEntry) []string {
		return slices.Compact(slices.Sorted(slices.Values(namesOf(entries))))
	}
	if err == nil && slices.Equal(distinct(entries), distinct(given)) {
		return nil
	}
	return fmt.Errorf("%s would give this node other states in Salt, because %s", topFile, unassigned(env))
}
