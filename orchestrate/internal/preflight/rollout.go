package preflight

import (
	"fmt"
	"slices"

	"orch/internal/plan"
	"orch/internal/plan/migration"
	"orch/proto"
)

// What keeps a run from passing over its checks, its window or its rollback.

// rolling walks the turn of each node of an orch.rolling, and its rollback.
func (w *walk) rolling(step *plan.Step, spec *plan.Rolling, nodes []string, depth int) error {
	if err := w.need(step, spec.SLS); err != nil {
		return err
	}
	for _, id := range nodes {
		soaks := w.soaks
		if err := w.subPlan(step, spec.SLS, id, nil, depth); err != nil {
			return err
		}
		if spec.Soak > 0 && w.soaks == soaks {
			return step.Errorf("it has a soak, but the sub-plan of %s has no step orch.soak; add one to %s, once the node is in service again", id, spec.SLS)
		}
		if spec.Rollback != "" {
			if err := w.rollback(step, spec.Rollback, id, depth); err != nil {
				return err
			}
		}
		w.heeded["window"] = w.heeded["window"] || spec.Window != nil
		w.heeded["soak"] = w.heeded["soak"] || spec.Soak > 0 && !w.scope.Node(id).GetHostsMaster()
	}
	return nil
}

func (w *walk) rollback(step *plan.Step, name, id string, depth int) error {
	if node, _ := w.Node(id); node.CannotUndo {
		return fmt.Errorf("the minion of %s is too old to roll back; upgrade it first, leave it out with --limit, or run without the rollback", id)
	}
	if err := w.need(step, name); err != nil {
		return err
	}
	w.heeded["on_failure"], w.rollingBack = true, true
	defer func() { w.rollingBack = false }()
	return w.subPlan(step, name, id, nil, depth)
}

// checkPlace refuses a step that has no meaning where it is.
func (w *walk) checkPlace(step *plan.Step, node string) error {
	_, undoes := step.Spec.(*plan.Undo)
	hooks, migrates := step.Spec.(*plan.Migrations)
	_, soaks := step.Spec.(*plan.Soak)
	switch {
	case (undoes || migrates && hooks.Hook == migration.Rollback) && !w.rollingBack:
		return step.Errorf("it can only be a step of the rollback plan of an orch.rolling")
	case soaks && (node == "" || w.rollingBack):
		return step.Errorf("it can only be a step of the sub-plan of an orch.rolling")
	}
	return nil
}

// checkHeeded refuses a shipped plan whose files, which the operator may have replaced, lack a safeguard that the pillar asks for.
// It warns of the keys that come to nothing in this run.
func (w *walk) checkHeeded(preview *proto.RunPreview) error {
	rollsBack, shipped := map[string]bool{"orch.update": true, "orch.migrate": true, "orch.patch": false, "orch.reboot": false}[preview.Plan]
	if !shipped || len(preview.Due) == 0 || preview.Replacement != nil {
		return nil
	}
	update, err := plan.ReadUpdate(w.Pillar, w.Tree)
	if err != nil {
		return err
	}
	rollback := rollsBack && update.OnFailure == "rollback"
	asked := []bool{len(update.Health) > 0, update.Window != nil, rollback}
	for i, key := range []string{"health", "window", "on_failure"} {
		if asked[i] && !w.heeded[key] {
			return fmt.Errorf("the pillar has update:%s, and no step of your own %s uses it; take the step from the shipped plan, or the key out", key, preview.Plan)
		}
	}
	if update.Soak > 0 && !w.heeded["soak"] {
		preview.Warnings = append(preview.Warnings, "no node of this run is a canary, so update:soak has no effect")
	}
	if rollback && update.MaxFailures != (plan.Amount{}) {
		preview.Warnings = append(preview.Warnings, "after a rollback no other node starts, so update:max_failures has no effect")
	}
	return nil
}

// rollbackHooks returns those of some migrations, in the order that they run: the latest migration's first.
func rollbackHooks(migrations []*migration.Migration, used map[string]bool) (hooks []*proto.OwedHook) {
	for _, m := range slices.Backward(migrations) {
		for _, hook := range m.RollbackHooks {
			if used[m.Name] {
				hooks = append(hooks, &proto.OwedHook{Migration: m.Name, Hook: hook})
			}
		}
	}
	return hooks
}
