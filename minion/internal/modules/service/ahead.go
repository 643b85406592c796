package service

import (
	"context"
	"slices"
	"strings"
	"sync"

	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// inspectAhead is inspect for a state's look. It asks for the next states too, since systemctl takes far longer to start than to answer.
func inspectAhead(ctx context.Context, name string, withFileState bool) (unit, error) {
	u, known := state.Foreseen(ctx, "service", name, func(names []string) map[string]unit {
		return inspectAll(ctx, slices.DeleteFunc(names, isNoUnitName), withFileState)
	})
	if !known {
		return inspect(ctx, name)
	}
	return u, nil
}

// inspectAll returns nil after any fault, which inspect then lays at the right unit's door.
func inspectAll(ctx context.Context, names []string, withFileState bool) map[string]unit {
	if len(names) == 0 {
		return nil
	}
	var shared string
	var asking sync.WaitGroup
	if withFileState {
		asking.Go(func() { shared = sharedFileState(ctx, names) })
	}
	out, err := systemctl(ctx, append([]string{"show", "--property=" + inspected, "--"}, names...)...)
	asking.Wait()
	blocks := strings.Split(out, "\n\n")
	if err != nil || len(blocks) != len(names) {
		return nil
	}
	units := map[string]unit{}
	for i, name := range names {
		u := unit{name: name, properties: parseProperties(blocks[i])}
		// What is said of an alias does not hold for its unit.
		if u.id() == name || u.id() == name+".service" {
			u.knownFileState = shared
		}
		units[name] = u
	}
	return units
}

// sharedFileState returns the [fileState] of all these units, or "" if they differ. systemctl does not say
// which line is whose, and puts those of SysV scripts first. The property UnitFileState can be out of date.
func sharedFileState(ctx context.Context, names []string) string {
	result, err := process.Command{Argv: append([]string{"systemctl", "is-enabled", "--"}, names...)}.Run(ctx)
	states := strings.Fields(result.Stdout)
	if err != nil || len(states) != len(names) || len(slices.Compact(states)) != 1 {
		return ""
	}
	return states[0]
}
