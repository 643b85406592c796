// Package access says what an operator's rules allow it to do and to see. It is not asked about administrators.
package access

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/plan"
	"orch/internal/rpc/wire"
	"orch/internal/salt/environment"
	"orch/internal/salt/glob"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/master/internal/fleet"
	"orch/proto"
)

// highstate is the name by which a rule's states allow the top file.
const highstate = "highstate"

// Grant is what one operator may do.
type Grant struct {
	*proto.Operator
	// Parse reads a rule's target.
	Parse func(expression string) (*target.Expr, error)

	choice *environment.Choice // nil unless a request that reads the trees is being judged
}

// Denial is the error for what an operator may not do.
type Denial string

func (d Denial) Error() string { return string(d) }

// Denied returns the error for something that the operator may not do.
func (g Grant) Denied(format string, args ...any) error {
	return Denial(fmt.Sprintf("%s is not allowed to %s; `orchctl operators list` shows its rules", g.Name, fmt.Sprintf(format, args...)))
}

// isQuery reports whether any rule allows a function: it changes nothing, and the node is sent no pillar for it.
func isQuery(function string) bool {
	return slices.Contains([]string{"test.ping", "test.version", "grains.get", "grains.item", "grains.items", "grains.ls"}, function)
}

func (g Grant) readOnly() bool {
	return !slices.ContainsFunc(g.Rules, func(rule *proto.Rule) bool { return len(rule.Functions)+len(rule.States)+len(rule.Plans) > 0 })
}

// HasPlans reports whether some rule allows some plan.
func (g Grant) HasPlans() bool {
	return slices.ContainsFunc(g.Rules, func(rule *proto.Rule) bool { return len(rule.Plans) > 0 })
}

// Owns reports whether the operator started something, and has not had its rules replaced since.
func (g Grant) Owns(operator string, startedMs int64) bool {
	return operator == g.Name && startedMs >= g.SinceMs
}

// Covered returns those of the nodes that some rule is about.
func (g Grant) Covered(nodes []*fleet.Node) []*fleet.Node {
	covers := g.covering(func(*proto.Rule) bool { return true })
	return slices.DeleteFunc(slices.Clone(nodes), func(node *fleet.Node) bool { return !covers(node) })
}

// CoveredInRun returns those of the nodes whose returns are shown in a run of a plan. For a person only the rules
// for that plan count, since another group's rule would otherwise show what neither group may see.
func (g Grant) CoveredInRun(name string, nodes []*fleet.Node) []*fleet.Node {
	if !g.IsPerson() {
		return g.Covered(nodes)
	}
	_, allows := planOf(&proto.RunRequest{Plan: name})
	covers := g.covering(allows)
	return slices.DeleteFunc(slices.Clone(nodes), func(node *fleet.Node) bool { return !covers(node) })
}

// covering returns a test for the nodes of the rules that allow something. A rule whose
// target has stopped making sense, because the master's settings changed, covers none.
func (g Grant) covering(allows func(*proto.Rule) bool) func(*fleet.Node) bool {
	var targets []*target.Expr
	var rules []*proto.Rule
	for _, rule := range g.Rules {
		if expr, err := g.Parse(rule.Target); err == nil && allows(rule) {
			targets, rules = append(targets, expr), append(rules, rule)
		}
	}
	return func(node *fleet.Node) bool {
		for i, expr := range targets {
			matched, err := expr.Match(target.Node{ID: node.ID(), Grains: node.Grains})
			if matched && err == nil && !node.Guessed(expr) && g.holdsOn(rules[i], node) {
				return true
			}
		}
		return false
	}
}

// check refuses what no rule allows on one of the nodes. A request is never narrowed to the rest.
func (g Grant) check(what string, nodes []*fleet.Node, allows func(*proto.Rule) bool) error {
	if !slices.ContainsFunc(g.Rules, allows) {
		return g.Denied("%s", what)
	}
	switch outside := slices.DeleteFunc(slices.Clone(nodes), g.covering(allows)); len(outside) {
	case 0:
		return nil
	case 1:
		return g.Denied("%s on %s", what+g.where(outside[0]), outside[0].ID())
	default:
		return g.Denied("%s on %s and %d more", what+g.where(outside[0]), outside[0].ID(), len(outside)-1)
	}
}

// Job refuses a call that the operator may not make on the nodes.
func (g Grant) Job(call *proto.Call, nodes []*fleet.Node) error {
	// They would choose the pillar of another role.
	if call.GetGrains() != nil {
		return g.Denied("lay grains over a node's")
	}
	if call.GetHook() != nil {
		return g.Denied("mark a migration's hook as done")
	}
	if len(call.GetForgets()) > 0 {
		return g.Denied("mark a migration's hook as not done")
	}
	function := call.GetFunction()
	choice, err := environment.InCall(wire.DecodeDict(call.GetKwargs()))
	if err != nil {
		return err
	} else if !isQuery(function) {
		g = g.in(choice)
	}
	states, overrides, applies := statesOf(call)
	what := fmt.Sprintf("run %.80s", function)
	if applies {
		what = fmt.Sprintf("apply %.200s%s", strings.Join(states, ","), withPillar(overrides))
	}
	// What OnlyReads lets through holds on the nodes of the rule that names it, and not on those of another rule's glob.
	byName := g.GetNeedsReview() && functions()[function].ReadOnly
	return g.check(what, nodes, func(rule *proto.Rule) bool {
		if len(rule.States) == 0 || !strings.HasPrefix(function, "state.") {
			return isQuery(function) || matchesAny(rule.Functions, function) && (!byName || slices.Contains(rule.Functions, function))
		}
		// A rule that names states allows no others, whatever its functions are.
		unlisted := func(state string) bool { return !matchesAny(rule.States, state) }
		return applies && (rule.Overrides || !overrides) && !slices.ContainsFunc(states, unlisted)
	})
}

func withPillar(overrides bool) string {
	if overrides {
		return " with --pillar"
	}
	return ""
}

// statesOf returns what a call applies, if it is plain enough to be sure of that.
func statesOf(call *proto.Call) (states []string, overrides, applies bool) {
	if !slices.Contains([]string{"state.apply", "state.sls", "state.test", "state.highstate"}, call.GetFunction()) {
		return nil, false, false
	}
	named, keywords := wire.Arguments(call)
	for key, v := range keywords.All() {
		switch key {
		case "mods":
			named = append(named, v)
		case "pillar":
			overrides = true
		case "test", environment.StatesArgument, environment.PillarArgument:
		default:
			return nil, false, false
		}
	}
	if len(named) == 0 {
		return []string{highstate}, overrides, true
	}
	list, isText := named[0].(string)
	if !isText || len(named) > 1 || call.Function == "state.highstate" {
		return nil, false, false
	}
	for name := range strings.SplitSeq(list, ",") {
		name = dotted(strings.TrimSpace(name))
		if glob.IsPattern(name) || name == highstate || slices.Contains(strings.Split(name, "."), "") {
			return nil, false, false
		}
		states = append(states, name)
	}
	return states, overrides, true
}

func dotted(name string) string { return strings.ReplaceAll(name, "/", ".") }

func matchesAny(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return glob.Match(dotted(pattern), name) })
}

// planOf returns how a refusal names a request for a run, and a test for the rules that allow it.
func planOf(request *proto.RunRequest) (what string, allows func(*proto.Rule) bool) {
	name, overrides := plan.Name(request.Plan), hasOverrides(request)
	return fmt.Sprintf("run the plan %.80s%s", strings.TrimPrefix(name, "orch."), withPillar(overrides)), func(rule *proto.Rule) bool {
		return (rule.Overrides || !overrides) && !strings.Contains(name, "..") && !glob.IsPattern(name) &&
			slices.ContainsFunc(rule.Plans, func(pattern string) bool { return glob.Match(plan.Name(pattern), name) })
	}
}

func hasOverrides(request *proto.RunRequest) bool { return value.Truthy(wire.Decode(request.Pillar)) }

// Run refuses a plan that the operator may not run on the nodes, which are all that the run is limited to.
func (g Grant) Run(request *proto.RunRequest, nodes []*fleet.Node) error {
	what, allows := planOf(request)
	switch err := g.inRun(request).check(what, nodes, allows); {
	case err != nil && request.Env+request.PillarEnv != "":
		return fmt.Errorf("%w. A plan from a branch can reach any node, so that takes a rule for the environment on all of them", err)
	case err != nil && slices.ContainsFunc(g.Rules, allows):
		return fmt.Errorf("%w, and --limit keeps a run to some nodes", err)
	case err == nil && len(nodes) == 0:
		return errors.New("no node is in that cluster and --limit; `orchctl nodes` lists them")
	default:
		return err
	}
}

// Reach refuses overrides for a run whose steps go past the operator's nodes. Without
// them, what a plan does there is its author's choice; with them it would be the operator's.
func (g Grant) Reach(request *proto.RunRequest, reached []*fleet.Node) error {
	what, allows := planOf(request)
	if err := g.inRun(request).check(what, reached, allows); err != nil && hasOverrides(request) {
		return fmt.Errorf("%w. The plan's steps go there whatever --limit says", err)
	}
	return nil
}
