package preflight

import (
	"fmt"
	"slices"

	"orch/internal/plan"
	"orch/internal/plan/migration"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/proto"
)

// comparePillars refuses a run that would go against the pillar of one of its nodes, unless that node is left out.
// It names keys and never values, which may be secret.
func (w World) comparePillars(started *proto.RunStarted, selection *plan.Select, leftOut func(Node) bool) error {
	differs := w.differenceFor(selection.Due)
	overrides := wire.DecodeDict(started.Request.Pillar).Clone()
	if started.Release != nil {
		overrides.Set("release", wire.Decode(started.Release))
	}
	var nodes []Node
	for _, frozen := range started.Nodes {
		if node, found := w.Node(frozen.Id); found && !frozen.Spared && !leftOut(node) {
			nodes = append(nodes, node)
		}
	}
	return w.EachPillar(nodes, func(node Node, own *value.Dict, err error) error {
		if err != nil {
			return fmt.Errorf("the pillar of %s does not render; fix it, or leave the node out of the run: %w", node.ID, err)
		}
		if key := differs(overlaid(own, overrides)); key != "" {
			return fmt.Errorf("the pillar %s of %s is not the run's, which is that of a node with no role; "+
				"give every node the same, or take such nodes by themselves, with --limit and --pillar %[1]s=VALUE", key, node.ID)
		}
		return nil
	})
}

// overlaid returns own with overrides over it, and copies only what they change.
func overlaid(own, overrides *value.Dict) *value.Dict {
	pillar := own.Clone()
	for key := range overrides.All() {
		pillar.Set(key, value.DeepCopy(own.At(key)))
	}
	value.Merge(pillar, value.DeepCopy(overrides), false)
	return pillar
}

// differenceFor returns a function that gives the first key in which a node's pillar would steer the run otherwise, or "".
func (w World) differenceFor(due string) func(*value.Dict) string {
	selector, _ := w.Vocabulary.Selector(due)
	updates := due == "update" || selector.ToRelease
	migrates := updates || due == "migrations"
	releases, _ := migration.ReadReleases(w.Pillar) // it is refused where it is needed
	var conditional []*migration.Migration
	if migrates {
		conditional, _ = migration.Discover(w.Tree, w.Pillar) // likewise
		conditional = slices.DeleteFunc(conditional, func(m *migration.Migration) bool { return m.IfPillar == "" || m.Skipped })
	}
	return func(own *value.Dict) string {
		if key := differingKey("update", w.Pillar.At("update"), own.At("update")); key != "" || !migrates {
			return key
		}
		if updates && migration.Release(own) != migration.Release(w.Pillar) {
			return "release"
		}
		if its, _ := migration.ReadReleases(own); updates && !slices.Equal(its, releases) {
			return "releases"
		}
		for _, extension := range w.Vocabulary.Extensions {
			if !updates || extension.Differs == nil {
				continue
			}
			if key := extension.Differs(w.Pillar, own); key != "" {
				return key
			}
		}
		for _, m := range conditional {
			if m.AskedBy(own) == m.Unasked {
				return m.IfPillar
			}
		}
		return differingKey("migrations", w.Pillar.At("migrations"), own.At("migrations"))
	}
}

// differingKey returns the first key of a section that differs, or "".
func differingKey(section string, run, own any) string {
	wanted, isDict := run.(*value.Dict)
	has, ownIsDict := own.(*value.Dict)
	if !isDict && run != nil || !ownIsDict && own != nil {
		if value.Equal(run, own) {
			return ""
		}
		return section
	}
	for _, key := range slices.Concat(wanted.Keys(), has.Keys()) {
		if !value.Equal(wanted.At(key), has.At(key)) {
			return section + ":" + value.Str(key)
		}
	}
	return ""
}
