package preflight

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"orch/internal/plan"
	"orch/internal/plan/migration"
	"orch/internal/salt/glob"
	"orch/internal/salt/sls"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
	"orch/orchestrate/internal/machine"
	"orch/orchestrate/internal/scope"
	"orch/proto"
)

// Plans may run plans to this depth, which stops one that runs itself.
const maxDepth = 4

// walk goes through a plan and its sub-plans, for each node, as the run will.
type walk struct {
	World
	scope *scope.Scope
	// resuming is set where targets may have been frozen, and may match nothing by now.
	resuming bool
	// acted is set once a step has been passed that could change what a target matches.
	acted bool
	// rollingBack is set within the rollback plan of an orch.rolling.
	rollingBack bool
	// soaks counts the steps orch.soak, and heeded holds the keys of the pillar "update" whose like some step has.
	soaks  int
	heeded map[string]bool

	resolved    map[machine.Resolve]*proto.ResolvedTarget
	exists      map[string]bool
	changed     map[string]bool
	tags        []string
	disruptions []*proto.Disruption
	listed      map[[2]string]*proto.Disruption // by action and node
}

func newWalk(w World, frozen *scope.Scope) *walk {
	return &walk{World: w, scope: frozen, heeded: map[string]bool{}, resolved: map[machine.Resolve]*proto.ResolvedTarget{},
		exists: map[string]bool{}, changed: map[string]bool{}, listed: map[[2]string]*proto.Disruption{}}
}

func (w *walk) locks() []string {
	if w.scope.Started.Request.Test {
		return nil
	}
	return slices.Sorted(maps.Keys(w.changed))
}

// plan checks the steps of a plan that is about node, or about none.
func (w *walk) plan(steps []*plan.Step, node string, depth int) ([]*proto.StepPreview, error) {
	previews := make([]*proto.StepPreview, len(steps))
	for i, step := range steps {
		_, selects := step.Spec.(*plan.Select)
		if selects && (i > 0 || depth > 0) {
			return nil, step.Errorf("it can only be the first step of the run's own plan")
		}
		previews[i] = &proto.StepPreview{Id: step.ID, Kind: step.Kind}
		if selects {
			continue
		}
		if err := w.checkPlace(step, node); err != nil {
			return nil, err
		}
		if err := w.step(step, previews[i], node, depth); err != nil {
			return nil, err
		}
		_, waits := step.Spec.(*plan.Window)
		w.acted = w.acted || !waits
	}
	return previews, nil
}

func (w *walk) step(step *plan.Step, preview *proto.StepPreview, node string, depth int) error {
	nodes, domains, err := w.nodes(step, node, depth)
	if err != nil {
		return step.Errorf("%w", err)
	}
	preview.Nodes = nodes
	switch spec := step.Spec.(type) {
	case *plan.Gate:
		w.heeded["health"] = w.heeded["health"] || len(spec.Checks) > 0
		w.reach(nodes)
		return nil
	case *plan.Soak:
		w.soaks++
	case *plan.WaitForEvent:
		w.tags = append(w.tags, spec.Name)
	case *plan.State:
		arrange(preview, []scope.Stage{{Nodes: nodes, Window: spec.Batch.Of(len(nodes))}})
		if len(nodes) > 0 || !spec.Optional {
			err = w.need(step, spec.SLS...)
		}
		if spec.Highstate {
			err = w.needHighstate(step, spec, nodes)
		}
	case *plan.Function:
		arrange(preview, []scope.Stage{{Nodes: nodes, Window: spec.Batch.Of(len(nodes))}})
		if spec.SecretPillar != "" && len(nodes) > 1 {
			err = step.Errorf("secret_pillar takes the return of one node, and %d match; add first: true", len(nodes))
		}
		if err == nil && spec.Name == "system.reboot" {
			err = w.disrupts(step, "reboot", nodes, false)
		}
	case *plan.Reboot:
		arrange(preview, w.scope.Stages(nodes, spec.Batch, plan.Amount{}, nil))
		err = w.disrupts(step, "reboot", preview.Nodes, spec.When == "required")
	case *plan.Rolling:
		arrange(preview, w.scope.Stages(nodes, spec.Batch, spec.Canaries, domains))
		err = w.rolling(step, spec, preview.Nodes, depth)
	case *plan.Migrations:
		err = w.hooks(step, spec, preview, node, depth)
	case *plan.Release:
		if w.scope.Started.Release == nil {
			err = step.Errorf("the run has no release; begin its plan with an orch.select that says due: update")
		}
	case plan.Operation:
		if spec.Conduct().Looks {
			return nil
		}
		arrange(preview, []scope.Stage{{Nodes: nodes, Window: 1}})
		if action := spec.Conduct().Disruption; action != "" {
			err = w.disrupts(step, action, nodes, false)
		}
	}
	w.reach(preview.Nodes)
	for _, id := range preview.Nodes {
		if !w.scope.Skips(id) {
			w.changed[id] = true
		}
	}
	return err
}

func (w *walk) reach(nodes []string) {
	if w.Reaches != nil {
		w.Reaches(nodes)
	}
}

func arrange(preview *proto.StepPreview, stages []scope.Stage) {
	preview.Nodes = nil
	for _, stage := range stages {
		preview.Nodes, preview.Window = append(preview.Nodes, stage.Nodes...), max(preview.Window, uint32(stage.Window))
	}
	if int(preview.Window) >= len(preview.Nodes) {
		preview.Window = 0
	}
}

// nodes returns the nodes that a step would take now, and their failure domains.
func (w *walk) nodes(step *plan.Step, node string, depth int) ([]string, map[string]string, error) {
	if step.Target == nil {
		return nil, nil, nil
	}
	if step.Target.Expression == "" {
		return []string{node}, nil, nil
	}
	ask := machine.Resolve{Target: step.Target.Expression}
	if rolling, rolls := step.Spec.(*plan.Rolling); rolls {
		ask.Domain = rolling.Domain
	}
	resolved := w.resolve(ask, depth)
	if resolved.Error != "" {
		return nil, nil, errors.New(resolved.Error)
	}
	if len(resolved.Nodes) == 0 && !step.Target.Optional && !w.resuming && (!w.acted || w.isFixed(ask.Target)) {
		return nil, nil, fmt.Errorf("no node of the cluster %s matches %s; if that is fine, give the step optional: true", w.Cluster, ask.Target)
	}
	domains := map[string]string{}
	for i, domain := range resolved.Domains {
		domains[resolved.Nodes[i]] = domain
	}
	return w.scope.Narrow(step.Target, resolved.Nodes, depth == 0), domains, nil
}

// resolve fixes what it can for the whole run. Otherwise a node whose role was changed
// between two steps would be taken by both or by neither, and a deleted one would go unmissed.
func (w *walk) resolve(ask machine.Resolve, depth int) *proto.ResolvedTarget {
	if fixed := w.scope.Fixed(ask.Target, ask.Domain); fixed != nil {
		return fixed
	}
	if w.resolved[ask] == nil {
		w.resolved[ask] = w.Resolve(&ask)
	}
	if started := w.scope.Started; depth == 0 && !w.resuming && w.isFixed(ask.Target) {
		started.FixedTargets = append(started.FixedTargets, &proto.FixedTarget{Target: ask.Target, Domain: ask.Domain, Resolved: w.resolved[ask]})
	}
	return w.resolved[ask]
}

// isFixed reports whether a target reads only what the master assigns, which no step can change.
func (w *walk) isFixed(expression string) bool {
	expr, err := w.Parse(expression)
	ownGrain := func(key string) bool { return key != "roles" && key != "cluster" && key != "id" }
	return err == nil && !expr.UsesPillar() && !slices.ContainsFunc(expr.GrainKeys(), ownGrain)
}

func (w *walk) need(step *plan.Step, names ...string) error {
	for _, name := range names {
		if w.exists[name] = w.exists[name] || glob.IsPattern(name) || plan.Exists(w.Tree, name); !w.exists[name] {
			return step.Errorf("there is no SLS %q%s", name, suggest.Hint(name, sls.Names(w.Tree)))
		}
	}
	return nil
}

// needHighstate refuses a top file that names a missing SLS, which would otherwise show only after a node's reboot.
func (w *walk) needHighstate(step *plan.Step, spec *plan.State, nodes []string) error {
	for _, id := range nodes {
		node, found := w.Node(id)
		if !found || w.scope.Skips(id) {
			continue
		}
		grains, pillar := w.scope.Overlay(w.scope.Origin(id, false))
		value.Merge(pillar, value.DeepCopy(spec.Pillar), false)
		node.Grains = node.Grains.Clone()
		node.Grains.Update(grains)
		if err := w.CheckTop(node, pillar); err != nil {
			return step.Errorf("the highstate of %s: %w", id, err)
		}
	}
	return nil
}

func (w *walk) subPlan(step *plan.Step, name, node string, nodes []string, depth int) error {
	if depth >= maxDepth {
		return step.Errorf("plans run one another more than %d deep; does %s run itself?", maxDepth, name)
	}
	steps, err := w.Vocabulary.Load(w.Render(&machine.Render{SLS: name, Node: node, Variables: w.scope.Variables(node, nodes)}), node)
	if err == nil {
		_, err = w.plan(steps, node, depth+1)
	}
	return err
}

func (w *walk) hooks(step *plan.Step, spec *plan.Migrations, preview *proto.StepPreview, node string, depth int) error {
	if first := w.scope.Started.Plan.Steps[0]; first.Kind != "orch.select" {
		return step.Errorf("begin the run's plan with an orch.select, which finds the hooks that are pending")
	}
	hooks := w.scope.Hooks(spec.Hook, node)
	if spec.Hook == migration.Rollback {
		hooks = w.scope.RollbackHooks(node, w.scope.Due(node).GetMigrations())
	}
	for _, hook := range hooks {
		err := w.need(step, hook.SLS())
		if err == nil && hook.Plan {
			err = w.subPlan(step, hook.SLS(), node, hook.Nodes, depth)
		}
		if err != nil {
			return err
		}
		preview.Nodes = append(preview.Nodes, hook.Nodes...)
	}
	slices.Sort(preview.Nodes)
	preview.Nodes = slices.Compact(preview.Nodes)
	return nil
}

// disrupts lists each node once for an action, as certain if any step is. --limit does not narrow
// a sub-plan, so one that would disrupt a node outside it is refused.
func (w *walk) disrupts(step *plan.Step, action string, nodes []string, onlyIfRequired bool) error {
	for _, id := range nodes {
		if w.scope.Node(id).GetOutsideLimit() && step.Target.Limit && step.Target.Expression != "" && !w.scope.Skips(id) {
			return step.Errorf("it would %s %s, which --limit leaves out; narrow its tgt, or give the step limit: false", action, id)
		}
		node, _ := w.Node(id)
		unsure := onlyIfRequired && !value.Truthy(node.Grains.At("reboot_required"))
		key := [2]string{action, id}
		if w.listed[key] == nil {
			w.listed[key] = &proto.Disruption{Action: action, Node: id, IfNeeded: unsure, Deletes: step.Conduct().Deletes}
			w.disruptions = append(w.disruptions, w.listed[key])
		}
		w.listed[key].IfNeeded = w.listed[key].IfNeeded && unsure
	}
	return nil
}
