package system

import (
	"context"
	"encoding/json"
	"fmt"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
)

// listKeys asks as the host's operator, since a node's own key may not learn of the others.
func listKeys(ctx context.Context, env *function.Env, _ struct{}) (any, error) {
	text, err := process.Output(ctx, "orchctl", "keys", "list", "--output", "json")
	if err != nil {
		return nil, fmt.Errorf("minion.list works only where root can use orchctl, as on the master's host: %w", err)
	}
	var keys []struct{ ID, State string }
	if err := json.Unmarshal([]byte(text), &keys); err != nil {
		return nil, fmt.Errorf("orchctl keys list: %w", err)
	}
	ids := map[string][]string{}
	for _, key := range keys {
		ids[key.State] = append(ids[key.State], key.ID)
	}
	// Anyone who reaches the master chooses the ID of a key that is not accepted.
	claimed := func(state string) any { return env.Reported.Mark(value.ListOf(ids[state])) }
	return value.NewDict("minions", value.ListOf(ids["accepted"]), "minions_pre", claimed("waiting"),
		"minions_rejected", claimed("rejected"), "minions_denied", value.NewList()), nil
}
