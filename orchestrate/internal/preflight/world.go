// Package preflight looks at a whole plan before any of it runs. It refuses what is
// wrong, says what would happen, and returns the fact that starts or resumes the run.
package preflight

import (
	"cmp"
	"io/fs"
	"slices"

	"orch/internal/plan"
	"orch/internal/plan/migration"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/orchestrate/internal/machine"
	"orch/proto"
)

// Node is a node as the master knows it now.
type Node struct {
	ID          string
	Grains      *value.Dict
	Enrolment   string
	EnrolledMs  int64
	Connected   bool
	HostsMaster bool
	// CannotUndo is set if its minion is known to be too old for that.
	CannotUndo bool
}

// Fleet is the nodes of one cluster.
type Fleet struct {
	Cluster string
	// Nodes is sorted by ID.
	Nodes []Node
	// Parse reads a target, and refuses a bare word that is no role or ID.
	Parse func(expression string) (*target.Expr, error)
	// Match returns the IDs of the Nodes that a target picks, sorted. It fails if a pillar that it needs does not render.
	Match func(*target.Expr) ([]string, error)
}

// World is all that a run is started or resumed from.
type World struct {
	Fleet
	Vocabulary *plan.Vocabulary
	// Snapshot names Tree, and the sources of Pillar.
	Snapshot string
	Tree     fs.FS
	// Pillar is the run's, with its overrides.
	Pillar *value.Dict
	// EachPillar shows visit the pillar of each of nodes, which it must not change, or why that does not render.
	// It may do so for several at once, and returns the error for the first of them that has one.
	EachPillar func(nodes []Node, visit func(Node, *value.Dict, error) error) error
	Ledger     *migration.Ledger
	Render     func(*machine.Render) *proto.RenderedPlan
	// CheckTop returns what is surely wrong with the top file for a node, with overrides laid over its pillar.
	CheckTop func(node Node, overrides *value.Dict) error
	// Select has the extension whose word is due set the Due or the Replacement of a run's preview, leaving out spared.
	Select func(due string, started *proto.RunStarted, spared []string) error
	// Reaches, if set, is told of the nodes that each step would act on, in sub-plans and under test too.
	Reaches func(nodes []string)
}

// Resolve answers an ask for the nodes that match a target.
func (f Fleet) Resolve(ask *machine.Resolve) *proto.ResolvedTarget {
	nodes, err := f.matching(ask.Target)
	if err != nil {
		return &proto.ResolvedTarget{Error: err.Error()}
	}
	resolved := &proto.ResolvedTarget{Nodes: nodes}
	for i := 0; ask.Domain != "" && i < len(nodes); i++ {
		node, _ := f.Node(nodes[i])
		domain, found := value.Lookup(node.Grains, ask.Domain, ":")
		if !found {
			return &proto.ResolvedTarget{Error: node.ID + " has no grain " + ask.Domain + ", so its failure domain is not known"}
		}
		resolved.Domains = append(resolved.Domains, value.Repr(domain))
	}
	return resolved
}

func (f Fleet) matching(expression string) ([]string, error) {
	expr, err := f.Parse(expression)
	if err != nil {
		return nil, err
	}
	return f.Match(expr)
}

func among(sorted []string, id string) bool {
	_, found := slices.BinarySearch(sorted, id)
	return found
}

// Node returns the node with an ID, and whether there is one.
func (f Fleet) Node(id string) (Node, bool) {
	at, found := slices.BinarySearchFunc(f.Nodes, id, func(node Node, id string) int { return cmp.Compare(node.ID, id) })
	if !found {
		return Node{}, false
	}
	return f.Nodes[at], true
}

// silent returns the nodes of a run that are not connected, or have been deleted.
func (f Fleet) silent(nodes []*proto.RunNode) []string {
	var ids []string
	for _, wanted := range nodes {
		if node, _ := f.Node(wanted.Id); !node.Connected {
			ids = append(ids, wanted.Id)
		}
	}
	return ids
}
