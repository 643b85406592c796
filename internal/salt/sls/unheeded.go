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
func (p *Program) unheeded(env *function.Env) []string {
	warnings := slices.Clone(env.Warnings)
	if len(env.UnassignedRoles) > 0 {
		warnings = append(warnings, "states and pillar see only assigned roles, and "+unassigned(env))
	}
	if err := p.CheckSchedule(env); err != nil {
		warnings = append(warnings, err.Error())
	}
	return warnings
}

// CheckSchedule returns an error if the pillar has a schedule that Salt would run, and that no state of p sets up.
func (p *Program) CheckSchedule(env *function.Env) error {
	schedule, _ := env.Pillar.At("schedule").(*value.Dict)
	var idle []string
	for key, entry := range schedule.All() {
		name := value.Str(key)
		job, _ := entry.(*value.Dict)
		isSetUp := slices.ContainsFunc(p.Chunks, func(c *Chunk) bool { return c.Module == "schedule" && c.Name == name })
		if job.Has("function") && job.At("enabled") != false && !isSetUp {
			idle = append(idle, name)
		}
	}
	if idle == nil || schedule.At("enabled") == false {
		return nil
	}
	return fmt.Errorf("the pillar's schedule does not run (%s); move it to _events/schedule.yaml in the state tree, or to schedule.present",
		strings.Join(idle, ", "))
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
