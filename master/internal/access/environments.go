package access

import (
	"slices"

	"orch/internal/salt/environment"
	"orch/internal/salt/glob"
	"orch/master/internal/fleet"
	"orch/proto"
)

// in returns the grant for a request that reads the trees, where a rule holds only in its environments.
func (g Grant) in(choice environment.Choice) Grant {
	g.choice = &choice
	return g
}

func (g Grant) inRun(request *proto.RunRequest) Grant {
	return g.in(environment.Choice{States: request.Env, Pillar: request.PillarEnv})
}

// holdsOn reports whether a rule is for the environment that the request gives a node. One that names none is for the node's usual one.
func (g Grant) holdsOn(rule *proto.Rule, node *fleet.Node) bool {
	if g.choice == nil {
		return true
	} else if len(rule.Envs) == 0 {
		return g.choice.IsUsual(node.Key.Env)
	}
	names := func(name string) bool {
		return slices.ContainsFunc(rule.Envs, func(pattern string) bool { return glob.Match(pattern, name) })
	}
	given := g.choice.For(node.Key.Env)
	return names(given.States) && names(given.Pillar)
}

// where names, for a refusal, the environment that the request gives a node. It is empty where none is at issue.
func (g Grant) where(node *fleet.Node) string {
	hasEnvs := slices.ContainsFunc(g.Rules, func(rule *proto.Rule) bool { return len(rule.Envs) > 0 })
	if g.choice == nil || !hasEnvs && g.choice.IsUsual(node.Key.Env) {
		return ""
	}
	given := g.choice.For(node.Key.Env)
	if given.Pillar != given.States {
		return " in the environment " + given.States + " with the pillar of " + given.Pillar
	}
	return " in the environment " + given.States
}
