package api

import (
	"cmp"
	"slices"

	"orch/master/internal/fleet"
)

// subsetOf returns the first count of the nodes by ID, or all of them for 0. Those that are
// away or held are taken only to make up the number, and then fail the job as they would any other.
func subsetOf(nodes []*fleet.Node, count int) []*fleet.Node {
	if count == 0 || count >= len(nodes) {
		return nodes
	}
	var ready, rest []*fleet.Node
	for _, node := range nodes {
		if node.Connected() && node.Key.Hold == nil {
			ready = append(ready, node)
		} else {
			rest = append(rest, node)
		}
	}
	chosen := slices.Concat(ready, rest)[:count]
	slices.SortFunc(chosen, func(a, b *fleet.Node) int { return cmp.Compare(a.ID(), b.ID()) })
	return chosen
}
