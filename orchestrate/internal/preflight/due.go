package preflight

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"orch/internal/plan"
	"orch/internal/plan/migration"
	"orch/internal/rpc/wire"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
	"orch/proto"
)

// catalog is the migrations of a tree, ready to be held against nodes.
type catalog struct {
	World
	releases   migration.Releases
	migrations []*migration.Migration
	targets    map[string][]string // the nodes that match, for each migration with a tgt
}

// catalog returns the migrations that are sound even when it returns an error about the rest.
func (w World) catalog() (*catalog, error) {
	c := &catalog{World: w, targets: map[string][]string{}}
	var err error
	if c.releases, err = migration.ReadReleases(w.Pillar); err != nil {
		return c, err
	}
	found, err := migration.Discover(w.Tree, w.Pillar)
	for _, m := range found {
		if m.Unasked {
			continue
		}
		if m.Target != "" && !m.Skipped {
			matched, fault := w.matching(m.Target)
			if fault != nil {
				err = fmt.Errorf("%s: tgt: %w", migration.SLS(m.Name, "migration.yaml"), fault)
				continue
			}
			c.targets[m.Name] = matched
		}
		c.migrations = append(c.migrations, m)
	}
	return c, err
}

// debtor returns a node as the ledger sees it on its way to a release.
func (c *catalog) debtor(node Node, release string) migration.Node {
	roles, _ := value.Items(node.Grains.At("roles"))
	return migration.Node{ID: node.ID, Enrolment: node.Enrolment, Cluster: c.Cluster, EnrolledMs: node.EnrolledMs,
		Master: slices.Contains(roles, "master"), At: c.releases.Index(migration.Release(node.Grains)), Going: c.releases.Index(release)}
}

func (c *catalog) owed(m *migration.Migration, node Node, release string) []string {
	if matched, targeted := c.targets[m.Name]; targeted && !among(matched, node.ID) {
		return nil
	}
	return c.Ledger.Owed(m, c.debtor(node, release))
}

// choose spares every node that is not due, and notes what the others are owed.
func (w World) choose(started *proto.RunStarted, selection *plan.Select) error {
	if err := w.checkNewRun(started); err != nil {
		return err
	}
	settings, err := plan.ReadUpdate(w.Pillar, w.Tree)
	if err != nil {
		return err
	}
	if err := w.spareAllBut(started, selection.Expression); err != nil {
		return err
	}
	skipped := func(node Node) bool { return started.Request.SkipUnreachable && !node.Connected }
	if err := w.comparePillars(started, selection, skipped); err != nil {
		return err
	}
	if selector, extended := w.Vocabulary.Selector(selection.Due); extended {
		return w.chooseBy(selector, started)
	}
	preview, update := started.Preview, selection.Due == "update"
	if update {
		if err := w.aim(started); err != nil {
			return err
		}
	}
	if selection.Due == "always" {
		w.takeAll(started, settings.Restart)
		return nil
	}
	c, err := w.catalog()
	if err != nil {
		return err
	}
	used := map[string]bool{}
	for i, node := range w.Nodes {
		frozen := started.Nodes[i]
		if frozen.Spared {
			continue
		}
		due := &proto.DueNode{Node: node.ID, Release: migration.Release(node.Grains)}
		due.Behind = update && due.Release != preview.Release
		due.NeedsReboot = update && needsReboot(node, settings.Restart)
		for _, m := range c.migrations {
			hooks := c.owed(m, node, preview.Release)
			if !update && !m.OneOff {
				continue
			}
			if err := c.checkLedger(started, m, node, hooks); err != nil {
				return err
			}
			if len(hooks) == 0 {
				continue
			}
			used[m.Name], due.Migrations = true, append(due.Migrations, m.Name)
			due.Disruptive = due.Disruptive || m.Disruptive && slices.ContainsFunc(hooks, isInWindow)
			for _, hook := range hooks {
				frozen.Owed = append(frozen.Owed, &proto.OwedHook{Migration: m.Name, Hook: hook})
			}
		}
		if frozen.Spared = !due.Behind && !due.NeedsReboot && len(due.Migrations) == 0; !frozen.Spared {
			preview.Due = append(preview.Due, due)
		}
	}
	for _, m := range c.migrations {
		if used[m.Name] {
			preview.Migrations = append(preview.Migrations, m.Name)
		}
	}
	preview.Warnings, started.RollbackHooks = c.mastersLeftBehind(started), rollbackHooks(c.migrations, used)
	return nil
}

// takeAll makes every node due that has not been spared.
func (w World) takeAll(started *proto.RunStarted, restart string) {
	for i, node := range w.Nodes {
		if !started.Nodes[i].Spared {
			due := &proto.DueNode{Node: node.ID, Release: migration.Release(node.Grains), NeedsReboot: needsReboot(node, restart)}
			started.Preview.Due = append(started.Preview.Due, due)
		}
	}
}

func needsReboot(node Node, restart string) bool {
	return restart != "services" && value.Truthy(node.Grains.At("reboot_required"))
}

// mastersLeftBehind warns of a run that takes other nodes past a master that it spares.
func (c *catalog) mastersLeftBehind(started *proto.RunStarted) []string {
	var master string
	overtakes := false
	for i, node := range c.Nodes {
		debtor, spared := c.debtor(node, started.Preview.Release), started.Nodes[i].Spared
		if behind := debtor.At >= 0 && debtor.At < debtor.Going; behind && debtor.Master && spared {
			master = node.ID
		} else if behind && !debtor.Master && !spared {
			overtakes = true
		}
	}
	if master == "" || !overtakes {
		return nil
	}
	return []string{"other nodes will be ahead of " + master + ", which has the role master and is left out"}
}

// isInWindow reports whether a hook runs before a node is back in service. With only
// post-orchestration left, a node has had its restart.
func isInWindow(hook string) bool { return !strings.HasSuffix(hook, "post-orchestration") }

// aim freezes the release that an update goes to, and refuses nodes that cannot go there.
func (w World) aim(started *proto.RunStarted) error {
	releases, wanted, err := w.freezeRelease(started)
	if err != nil {
		return err
	}
	var without []string
	for i, node := range w.Nodes {
		switch at, doubt := migration.Release(node.Grains), releases.CheckSpelling(node.Grains); {
		case started.Nodes[i].Spared:
		case doubt != nil:
			return fmt.Errorf(`the grain "release" of %s %w; set it in quotes, as in: orchctl exec %[1]s grains.setval release "'NAME'"`, node.ID, doubt)
		case at == "":
			without = append(without, node.ID)
		case releases.Index(at) < 0:
			return fmt.Errorf(`%s is at the release %q, which is not in the pillar "releases" (%s); add it there`, node.ID, at, releases)
		case releases.Index(at) > releases.Index(wanted):
			return fmt.Errorf(`%s is at %s, and going to %s would be a downgrade; raise the pillar "release", or leave the node out with --limit`, node.ID, at, wanted)
		}
	}
	if len(without) == 0 {
		return nil
	}
	remedy := fmt.Sprintf("say where each one is, as in: orchctl exec %s grains.setval release %s", without[0], asArgument(releases[0]))
	for _, extension := range w.Vocabulary.Extensions {
		if node, _ := w.Node(without[0]); extension.Adoption != nil {
			remedy = cmp.Or(extension.Adoption(node.Grains), remedy)
		}
	}
	return fmt.Errorf("no release is recorded for %s; leave them out with --limit, or %s", strings.Join(without[:min(len(without), 20)], ", "), remedy)
}

// asArgument returns a release as it is to be typed in a shell, so that it stays as it is spelt.
func asArgument(release string) string {
	if saltyaml.ParseArg(release) == release {
		return release
	}
	return `"'` + release + `'"`
}

// freezeRelease gives a run the pillar's release.
func (w World) freezeRelease(started *proto.RunStarted) (releases migration.Releases, wanted string, err error) {
	if releases, err = migration.ReadReleases(w.Pillar); err == nil {
		wanted, err = releases.Wanted(w.Pillar)
	}
	if err == nil {
		started.Preview.Release = wanted
		started.Release, err = wire.Encode(w.Pillar.At("release"))
	}
	return releases, wanted, err
}

// Migrations returns how each migration stands on the nodes of a cluster.
func Migrations(w World) *proto.MigrationList {
	list := &proto.MigrationList{}
	c, err := w.catalog()
	if err != nil {
		list.Warnings = strings.Split(err.Error(), "\n")
	}
	for _, m := range c.migrations {
		info := &proto.MigrationInfo{Name: m.Name, Cluster: w.Cluster, OneOff: m.OneOff, Target: m.Target,
			Disruptive: m.Disruptive, Skipped: m.Skipped, Hooks: m.Hooks, Description: m.Description}
		for _, node := range w.Nodes {
			if standing := c.standing(m, node); standing != nil {
				info.Nodes = append(info.Nodes, standing)
			}
		}
		list.Migrations = append(list.Migrations, info)
	}
	return list
}

// standing returns nil for a node that the migration has nothing to do with.
func (c *catalog) standing(m *migration.Migration, node Node) *proto.MigrationNode {
	standing := &proto.MigrationNode{Node: node.ID, Pending: c.owed(m, node, migration.Release(c.Pillar))}
	debtor := c.debtor(node, "")
	for _, hook := range m.Hooks {
		entry := c.Ledger.Entry(m.Name, hook, debtor)
		if entry.GetStatus() == proto.HookStatus_HOOK_STATUS_PENDING {
			continue
		}
		if entry.TimeMs >= standing.TimeMs {
			standing.Run, standing.TimeMs = entry.Run, entry.TimeMs
		}
		if entry.Status == proto.HookStatus_HOOK_STATUS_FAILED {
			standing.Status = entry.Status
		}
	}
	switch {
	case len(standing.Pending) == 0 && standing.Run == "":
		return nil
	case len(standing.Pending) == 0 && standing.Status == proto.HookStatus_HOOK_STATUS_PENDING:
		standing.Status = proto.HookStatus_HOOK_STATUS_DONE
	}
	return standing
}
