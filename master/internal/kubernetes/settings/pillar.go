package settings

import (
	"context"
	"fmt"
	"slices"

	"orch/internal/kubernetes/drift"
	"orch/internal/rpc/wire"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/value"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
)

// pillar is what the steps read of a node's.
type pillar struct {
	drift.Pillar
	secrets *secret.Set
}

// pillarOf renders it on the master, since a node must not choose its own labels.
func pillarOf(ctx context.Context, env *step.Env, minion string) (*pillar, error) {
	node, err := client.Of(env).Minion(minion)
	if err != nil {
		return nil, err
	}
	whole, secrets, err := env.PillarOf(ctx, node)
	if err != nil {
		return nil, fmt.Errorf("the pillar of %s does not render: %w", minion, err)
	}
	value.Merge(whole, wire.DecodeDict(env.Run.Request.Pillar), false)
	p := &pillar{secrets: &secret.Set{}}
	p.secrets.Add(slices.Concat(secrets, env.Run.Request.Secrets)...)
	p.Pillar, err = drift.Read(whole)
	if err != nil {
		return nil, fmt.Errorf("the pillar kubernetes of %s: %w", minion, err)
	}
	return p, nil
}
