package runs

import (
	"cmp"
	"context"
	"fmt"

	"orch/internal/salt/environment"
	"orch/master/internal/content"
	"orch/master/internal/fleet"
	"orch/proto"
)

func choiceOf(request *proto.RunRequest) environment.Choice {
	return environment.Choice{States: request.GetEnv(), Pillar: request.GetPillarEnv()}
}

// pin returns the trees of a run as they are now. started is nil for a new run; any other keeps its environment.
func (d *Driver) pin(ctx context.Context, cluster string, request *proto.RunRequest, started *proto.RunStarted) (*content.Snapshot, error) {
	choice, usual := choiceOf(request), d.usualEnvironment(cluster)
	if err := choice.Check(); err != nil {
		return nil, err
	}
	if had := started.GetTrees().GetEnvironment(); had.GetChosen() {
		usual = had.States
	} else if started != nil {
		usual = ""
	}
	return d.Content.Pins(content.Wish{Choice: choice, Stale: request.GetStale()}).Whole(ctx, usual)
}

// usualEnvironment returns the one that every node of a cluster has been given, or "".
// A plan can act on any of them, so that of only some must not supply it unasked.
func (d *Driver) usualEnvironment(cluster string) (shared string) {
	for i, node := range inCluster(d.Fleet.Census(), cluster).Nodes {
		if i > 0 && node.Key.Env != shared {
			return ""
		}
		shared = node.Key.Env
	}
	return shared
}

// checkEnvironment refuses a run that would give a node another environment than its own, unless it was asked to.
func checkEnvironment(request *proto.RunRequest, snapshot *content.Snapshot, reached []*fleet.Node) error {
	own := environment.Of(snapshot.Environment)
	for _, node := range reached {
		if usual := cmp.Or(node.Key.Env, environment.Base); request.Env == "" && usual != own {
			return fmt.Errorf("%s is in the environment %s, and a run has one for all its nodes; name it with --env, and keep the run to its nodes with --limit", node.ID(), usual)
		}
	}
	return nil
}

// answerable returns the nodes on which an operator must be allowed a run. One that picks a branch
// may have written the plan, whose steps can go anywhere, so for it they are all.
func (d *Driver) answerable(started *proto.RunStarted) []*fleet.Node {
	choice := choiceOf(started.Request)
	if usual := d.usualEnvironment(started.Preview.Cluster); choice.IsUsual(usual) || choice.IsUsual("") {
		return d.nodesAmong(limitedTo(started))
	}
	return d.Fleet.Census().Nodes
}
