package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"orch/internal/salt/source/suggest"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/master/internal/store"
)

// Census is the fleet at one moment. It is used without the lock.
type Census struct {
	Nodes           []*Node // sorted by ID
	Roles           []string
	groups          target.Groups
	checkExclusions func(*target.Expr) error
	index           *target.Index
	now             time.Duration // by the store's clock
	deadline        time.Time
}

// PillarOf renders a node's pillar.
type PillarOf func(*Node) (*value.Dict, error)

// Census returns the fleet as it is now.
func (f *Fleet) Census() (census Census) {
	f.store.View(func(tx *store.Tx) {
		census = Census{Nodes: f.Nodes(tx), Roles: f.roles(), groups: f.config.Groups, checkExclusions: f.CheckExclusions, index: &f.index}
		census.now = f.clock.Now()
	})
	return census
}

// Parse reads a target, and refuses a bare word that is neither a role nor an ID, and an unknown ID under `not`.
func (c Census) Parse(expression string) (*target.Expr, error) {
	expr, err := target.Parse(expression, c.groups)
	if err == nil && c.checkExclusions != nil {
		err = c.checkExclusions(expr)
	}
	if err != nil || !slices.ContainsFunc(expr.Words(), c.lacksWord) {
		return expr, err
	}
	known := slices.Clone(c.Roles)
	for _, node := range c.Nodes {
		known = append(known, node.ID())
	}
	return expr, expr.CheckWords(known)
}

func (c Census) lacksWord(word string) bool {
	return !slices.Contains(c.Roles, word) && !slices.Contains(target.AlwaysRoles(), word) && !c.has(word)
}

func (c Census) has(id string) bool {
	_, found := position(c.Nodes, id)
	return found
}

func position(sorted []*Node, id string) (at int, found bool) {
	return slices.BinarySearchFunc(sorted, id, func(node *Node, id string) int { return cmp.Compare(node.ID(), id) })
}

// CheckExclusions refuses a name under `not` that is no role, and that no node has or had.
func (f *Fleet) CheckExclusions(expr *target.Expr) error {
	words, ids := expr.Excluded()
	if len(words)+len(ids) == 0 {
		return nil
	}
	var roles []string
	var nodes []*Node
	f.store.View(func(tx *store.Tx) {
		isID := func(name string) bool { return f.nodes[name] != nil || f.former[name] != nil }
		roles = f.roles()
		words = slices.DeleteFunc(words, func(word string) bool { return isID(word) || slices.Contains(roles, word) })
		if ids = slices.DeleteFunc(ids, isID); len(words)+len(ids) > 0 {
			nodes = f.Nodes(tx)
		}
	})
	var known []string
	for _, node := range nodes {
		known = append(known, node.ID())
	}
	if len(ids) > 0 {
		hint := cmp.Or(suggest.Hint(ids[0], known), "; for an ID that may match nothing, write G@id:NAME")
		return fmt.Errorf("no node has the ID %.80q, so `not` would spare none%s", ids[0], hint)
	}
	return target.CheckWords(words, append(roles, known...))
}

// Unknown returns the IDs that a target lists, and that no node has.
func (c Census) Unknown(expr *target.Expr) []string {
	return slices.DeleteFunc(expr.Listed(), c.has)
}

// Select returns the nodes that a target matches. pillarOf is called only if the target needs it.
func (c Census) Select(expression string, pillarOf PillarOf) ([]*Node, error) {
	expr, err := c.Parse(expression)
	if err != nil {
		return nil, err
	}
	return c.Match(expr, pillarOf)
}

// Match is Select for a target that has been read.
func (c Census) Match(expr *target.Expr, pillarOf PillarOf) ([]*Node, error) {
	var matched []*Node
	var current *Node
	var failure error
	pillar := func() *value.Dict {
		rendered, err := pillarOf(current)
		if err != nil {
			failure = err
		}
		return rendered
	}
	sweep := expr.Sweep(c.index)
	for _, current = range c.Nodes {
		picked, err := sweep.Match(target.Node{ID: current.ID(), Grains: current.Grains, Pillar: pillar, Deadline: c.deadline, Slot: current.slot})
		if err != nil {
			return nil, err
		} else if picked {
			matched = append(matched, current)
		}
		// Going on without the pillar would make `not I@...` match.
		if failure != nil {
			return nil, fmt.Errorf("the target reads the pillar of %s, which does not render: %w", current.ID(), failure)
		}
	}
	return matched, nil
}

// How long a target may take over the whole fleet, if whoever chose it is not trusted.
const untrustedMatch = 2 * time.Second

// MatchUntrusted is Match for a target that reads no pillar, and that may have been made to be slow.
func (c Census) MatchUntrusted(expr *target.Expr) ([]*Node, error) {
	c.deadline = time.Now().Add(untrustedMatch)
	return c.Match(expr, nil)
}

// checkHarmless refuses a target that reads more than IDs, assigned grains and harmless ones. Its error follows a subject.
func (f *Fleet) checkHarmless(expr *target.Expr) error {
	if expr.UsesPillar() {
		return errors.New("cannot match on pillar; use a role or an ID")
	}
	for _, grain := range expr.GrainKeys() {
		if !slices.Contains(f.config.Harmless, grain) && !target.IsAssigned(grain) {
			return fmt.Errorf("cannot match on the grain %q; use a role, or add it to the master's harmless-grains", grain)
		}
	}
	return nil
}
