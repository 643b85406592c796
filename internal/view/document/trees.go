package document

import (
	"orch/internal/salt/value"
	"orch/proto"
)

// trees says what the snapshots of a job or a run were taken from. Any may be nil.
func trees(all ...*proto.Pinned) *value.List {
	documents := value.NewList()
	for _, pinned := range all {
		if pinned == nil {
			continue
		}
		commits := value.NewList()
		for _, commit := range pinned.Commits {
			commits.Append(value.NewDict("tree", commit.Tree, "remote", commit.Remote, "ref", commit.Ref, "commit", commit.Hash, "stale", commit.Stale))
		}
		document := value.NewDict("env", pinned.Environment.GetStates(), "pillar_env", pinned.Environment.GetPillar(), "commits", commits)
		documents.Append(WithAny(document, "nodes", value.ListOf(pinned.Nodes)))
	}
	return documents
}
