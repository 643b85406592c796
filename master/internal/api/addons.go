package api

import (
	"context"
	"time"

	"orch/master/internal/kubernetes/addons"
	"orch/proto"
)

// How long the cluster may take to answer, while an operator waits.
const clusterTimeout = 30 * time.Second

func (a *API) addonsPlan(ctx context.Context, request *proto.AddonsRequest) (*proto.AddonPlan, error) {
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	env, err := a.Runs.Env(ctx, request.Cluster)
	if err != nil {
		return nil, err
	}
	return addons.Plan(ctx, env)
}
