package access

import (
	"slices"

	"orch/master/internal/fleet"
	"orch/proto"
)

// Hold refuses to hold or release a node of the fleet unless a rule about it allows more than queries.
func (g Grant) Hold(id string, nodes []*fleet.Node) error {
	covers := g.covering(func(rule *proto.Rule) bool { return len(rule.Functions)+len(rule.States)+len(rule.Plans) > 0 })
	if !slices.ContainsFunc(nodes, func(node *fleet.Node) bool { return node.ID() == id && covers(node) }) {
		return g.Denied("hold or release %.80q", id)
	}
	return nil
}
