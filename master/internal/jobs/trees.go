package jobs

import (
	"slices"

	"orch/internal/salt/environment"
	"orch/master/internal/store"
	"orch/proto"
)

func treesOn(job *proto.Job, node string) *proto.Pinned {
	for _, trees := range job.Trees {
		if _, found := slices.BinarySearch(trees.Nodes, node); found || len(trees.Nodes) == 0 {
			return trees
		}
	}
	return nil
}

// SnapshotOn returns the one that a node gets for a job.
func SnapshotOn(job *proto.Job, node string) string {
	if trees := treesOn(job, node); trees != nil {
		return trees.Snapshot
	}
	return job.Snapshot
}

// inUsualEnvironments reports whether a job leaves each node in its own. What another would change is no drift.
func (b *Board) inUsualEnvironments(tx *store.Tx, job *proto.Job) bool {
	return len(job.Trees) == 0 || !slices.ContainsFunc(job.Nodes, func(id string) bool {
		node, given := b.fleet.Node(tx, id), treesOn(job, id).GetEnvironment()
		return node != nil && !environment.Choice{States: given.GetStates(), Pillar: given.GetPillar()}.IsUsual(node.Key.Env)
	})
}
