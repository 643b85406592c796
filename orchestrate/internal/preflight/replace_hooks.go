package preflight

import (
	"math"
	"slices"
	"strings"

	"orch/internal/plan/migration"
	"orch/proto"
)

// shareHooks gives out the hooks of a replacement, in which the change of machine stands for the reboot.
func (w World) shareHooks(started *proto.RunStarted, spared []string) error {
	preview := started.Preview
	w.Fleet = w.expecting(preview.Replacement)
	c, err := w.catalog()
	if err != nil {
		return err
	}
	for _, m := range c.migrations {
		hooks := map[string][]string{}
		for _, slot := range preview.Replacement.Slots {
			pending := c.pendingInSlot(m, slot, preview.Release)
			if old, found := c.Node(slot.Old); found && slot.OldIsNode {
				if err := c.checkLedger(started, m, old, pending); err != nil {
					return err
				}
			}
			for _, hook := range pending {
				if !isBeforeReboot(hook) {
					hooks[slot.Name] = append(hooks[slot.Name], hook)
				} else if slot.OldIsNode {
					hooks[slot.Old] = append(hooks[slot.Old], hook)
				}
			}
		}
		var passedOver []string
		for _, node := range w.Nodes {
			if preview.Replacement.SlotOf(node.ID) != nil || slices.Contains(spared, node.ID) || migration.Release(node.Grains) != preview.Release {
				continue
			}
			// A machine that an earlier run finished has no turn, but still gets what follows the last one.
			if pending := c.owed(m, node, preview.Release); slices.ContainsFunc(pending, isInWindow) {
				passedOver = append(passedOver, node.ID)
			} else if len(pending) > 0 {
				hooks[node.ID] = pending
			}
		}
		if len(passedOver) > 0 {
			preview.Warnings = append(preview.Warnings, "the migration "+m.Name+" stays pending on "+strings.Join(passedOver, ", ")+
				", which this run does not replace; afterwards run: orchctl run update --pillar update:strategy=upgrade")
		}
		if len(hooks) > 0 {
			preview.Migrations = append(preview.Migrations, m.Name)
			noteHooks(started, m.Name, hooks)
		}
	}
	return nil
}

// isBeforeReboot reports whether a hook is the old machine's. Other nodes still have theirs when those with the role "master" are done.
func isBeforeReboot(hook string) bool {
	point := strings.TrimPrefix(hook, migration.PlanPrefix)
	return point == "pre-orchestration" || point == "pre-reboot" || point == migration.AfterMasters
}

// pendingInSlot returns the hooks that are left for a slot. Once the old machine has gone, the new one stands in for it.
func (c *catalog) pendingInSlot(m *migration.Migration, slot *proto.Slot, release string) []string {
	if old, found := c.Node(slot.Old); found && slot.OldIsNode {
		return c.owed(m, old, release)
	}
	if slot.Origin == "" {
		return nil
	}
	node, _ := c.Node(slot.Name)
	if node.Enrolment == "" {
		node.EnrolledMs = math.MaxInt64
	}
	node.Grains = node.Grains.Clone()
	node.Grains.Set("release", slot.Origin)
	return c.owed(m, node, release)
}

// noteHooks makes nodes due for their hooks of a migration. A test creates no machine, so it has none to try the later ones on.
func noteHooks(started *proto.RunStarted, name string, hooks map[string][]string) {
	preview := started.Preview
	for _, node := range started.Nodes {
		slot, before := preview.Replacement.SlotOf(node.Id), len(node.Owed)
		for _, hook := range hooks[node.Id] {
			if !started.Request.Test || slot == nil || isBeforeReboot(hook) {
				node.Owed = append(node.Owed, &proto.OwedHook{Migration: name, Hook: hook})
			}
		}
		if len(node.Owed) == before {
			continue
		}
		at := slices.IndexFunc(preview.Due, func(due *proto.DueNode) bool { return due.Node == node.Id })
		if at < 0 {
			at, preview.Due = len(preview.Due), append(preview.Due, &proto.DueNode{Node: node.Id})
		}
		preview.Due[at].Migrations = append(preview.Due[at].Migrations, name)
	}
}
