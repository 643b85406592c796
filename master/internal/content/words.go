package content

import (
	"context"

	"orch/internal/salt/sls"
	"orch/internal/salt/value"
	"orch/proto"
)

// PillarWords returns the bare words of the pillar's top file for a node that is about to join, and whether those are sure to be all.
func (l *Library) PillarWords(ctx context.Context, key *proto.Key) (words []string, all bool) {
	snapshot, err := l.Pins(Wish{Casual: true}).For(ctx, key.Env, "pillar.items")
	if err != nil {
		return nil, false
	}
	grains := value.NewDict("id", key.Id, "roles", value.ListOf(key.Roles), "cluster", key.Cluster)
	env := l.Env(snapshot.Pillar, key.Id, grains, nil)
	env.Environment = snapshot.pillarEnvironment()
	return sls.TopWords(ctx, env)
}
