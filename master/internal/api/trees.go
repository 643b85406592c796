package api

import (
	"context"
	"slices"

	"orch/internal/rpc/wire"
	"orch/internal/salt/environment"
	"orch/internal/salt/sls"
	"orch/internal/salt/target"
	"orch/master/internal/content"
	"orch/master/internal/fleet"
	"orch/master/internal/jobs"
	"orch/proto"
)

// pinner gives a node's snapshot. It is the same each time, so that a target and its job see the same pillar.
type pinner func(*fleet.Node) (*content.Snapshot, error)

// lazyPin pins each node's usual environment, the first time that it is asked for.
func (a *API) lazyPin(ctx context.Context) pinner { return a.pinWish(ctx, content.Wish{}) }

func (a *API) pinWish(ctx context.Context, wish content.Wish) pinner {
	pins := a.Content.Pins(wish)
	return func(node *fleet.Node) (*content.Snapshot, error) { return pins.Glance(ctx, node.Key.Env) }
}

// pinFor gives a job the trees that it asks for, or those of the review that it applies.
func (a *API) pinFor(ctx context.Context, c *caller, request *proto.JobRequest) (pinner, error) {
	if c.review != nil {
		test, err := a.Jobs.Find(c.review.Id)
		return func(node *fleet.Node) (*content.Snapshot, error) {
			return a.Content.Snapshot(jobs.SnapshotOn(test, node.ID()))
		}, err
	}
	wish := content.Wish{Stale: request.Stale, Spared: content.Spared(request.Call)}
	// One that does not parse is refused when it is resolved.
	if expr, err := target.Parse(request.Target, a.Fleet.Groups()); err == nil && expr.UsesPillar() {
		wish.Spared = ""
	}
	var err error
	if jobs.NeedsSnapshot(request.Call.GetFunction()) {
		wish.Choice, err = environment.InCall(wire.DecodeDict(request.Call.GetKwargs()))
	}
	return a.pinWish(ctx, wish), err
}

// setTrees gives a job a snapshot for each environment that its nodes are in.
func setTrees(spec *jobs.Spec, request *proto.JobRequest, nodes []*fleet.Node, pin pinner) error {
	bySnapshot := map[string]*proto.Pinned{}
	for _, node := range nodes {
		snapshot, err := pin(node)
		if err != nil {
			return err
		}
		trees, known := bySnapshot[snapshot.ID]
		if !known {
			if err := snapshot.Serves(request.Call.GetFunction()); err != nil {
				return err
			} else if err := sls.Exist(snapshot.States, request.States); err != nil {
				return snapshot.Locate(err)
			}
			trees = snapshot.Pinned()
			bySnapshot[snapshot.ID], spec.Snapshot = trees, snapshot.ID
		}
		if trees == nil {
			continue
		} else if !known {
			spec.Trees = append(spec.Trees, trees)
		}
		trees.Nodes = append(trees.Nodes, node.ID())
	}
	for _, trees := range spec.Trees {
		slices.Sort(trees.Nodes)
	}
	if len(spec.Trees) == 1 {
		spec.Trees[0].Nodes = nil
	}
	return nil
}
