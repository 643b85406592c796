package preflight

import (
	"cmp"
	"slices"

	"orch/internal/plan"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/proto"
)

// chooseBy freezes what an extension selects: the nodes that are due, or the machines to replace.
func (w World) chooseBy(selector plan.Extension, started *proto.RunStarted) error {
	var spared []string
	for _, node := range started.Nodes {
		if node.Spared {
			spared = append(spared, node.Id)
		}
	}
	if selector.ToRelease {
		if _, _, err := w.freezeRelease(started); err != nil {
			return err
		}
	}
	if err := w.Select(selector.Due, started, spared); err != nil {
		return err
	} else if started.Preview.Replacement != nil {
		return w.takeSlots(started, spared)
	}
	for _, node := range started.Nodes {
		node.Spared = node.Spared || !slices.ContainsFunc(started.Preview.Due, func(due *proto.DueNode) bool { return due.Node == node.Id })
	}
	return nil
}

// takeSlots makes the machines to come part of the run, and takes one node for each slot.
func (w World) takeSlots(started *proto.RunStarted, spared []string) error {
	replacement := started.Preview.Replacement
	for _, node := range w.planned(replacement) {
		started.Nodes = append(started.Nodes, &proto.RunNode{Id: node.ID})
	}
	for _, node := range started.Nodes {
		slot := replacement.SlotOf(node.Id)
		node.Spared, node.OutsideLimit = slot.Node() != node.Id, node.OutsideLimit && slot == nil
	}
	return w.shareHooks(started, spared)
}

// planned returns a stand-in for each machine of a replacement that is not a node now. It is not silent, since nothing is asked of it.
func (f Fleet) planned(replacement *proto.Replacement) (nodes []Node) {
	for _, slot := range replacement.GetSlots() {
		for _, id := range slices.Compact([]string{slot.Node(), slot.Name}) {
			if _, found := f.Node(id); !found {
				nodes = append(nodes, Node{ID: id, Connected: true, Grains: value.NewDict("id", id, "roles", value.ListOf(slot.Roles), "cluster", f.Cluster)})
			}
		}
	}
	return nodes
}

// expecting returns the fleet with the planned nodes of a replacement, so that the plans about them can be checked.
func (f Fleet) expecting(replacement *proto.Replacement) Fleet {
	planned, match := f.planned(replacement), f.Match
	if len(planned) == 0 {
		return f
	}
	f.Nodes = slices.Concat(f.Nodes, planned)
	slices.SortFunc(f.Nodes, func(a, b Node) int { return cmp.Compare(a.ID, b.ID) })
	f.Match = func(expr *target.Expr) ([]string, error) {
		matched, err := match(expr)
		for _, node := range planned {
			picked, fault := expr.Match(target.Node{ID: node.ID, Grains: node.Grains, Pillar: func() *value.Dict { return value.NewDict() }})
			if err = cmp.Or(err, fault); picked {
				matched = append(matched, node.ID)
			}
		}
		slices.Sort(matched)
		return matched, err
	}
	return f
}
