package function

import (
	"orch/internal/salt/target"
	"orch/internal/salt/value"
)

// Matches reports whether a target picks this node, if it had the given ID.
func (e *Env) Matches(expr *target.Expr, id string) (bool, error) {
	var pillarErr error
	pillar := func() *value.Dict {
		pillarErr = e.PillarErr
		return e.Pillar
	}
	matched, err := expr.Match(target.Node{ID: id, SelfNamed: e.SelfNamed && id == e.ID, Grains: e.Grains, Pillar: pillar})
	switch {
	case pillarErr != nil:
		return false, pillarErr
	case matched && e.CheckExclusions != nil:
		// A mistyped name under `not` can only make a wrong match, and never a wrong miss.
		err = e.CheckExclusions(expr)
	}
	return matched && err == nil, err
}
