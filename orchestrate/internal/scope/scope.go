// Package scope holds what a run freezes when it starts: its nodes, its release
// and the hooks that each node is owed. The preview and the run itself both ask
// it which nodes a step takes and in what order, so the two cannot disagree.
package scope

import (
	"cmp"
	"maps"
	"slices"

	"orch/internal/plan"
	"orch/internal/plan/migration"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/proto"
)

// Scope is the nodes of one run.
type Scope struct {
	Started *proto.RunStarted
	nodes   map[string]*proto.RunNode
	due     map[string]*proto.DueNode
	owed    map[Debt]bool
	hooks   map[[2]string]bool // each migration and hook that some node was owed
	skipped map[string]bool
	turns   map[string]int // the place of each slot's node in a replacement
}

// Debt is a hook that a node is owed.
type Debt struct{ Node, Migration, Hook string }

// New returns the scope of a run.
func New(started *proto.RunStarted) *Scope {
	s := &Scope{Started: started, nodes: map[string]*proto.RunNode{}, due: map[string]*proto.DueNode{},
		owed: map[Debt]bool{}, hooks: map[[2]string]bool{}, skipped: map[string]bool{}, turns: map[string]int{}}
	for _, node := range started.Nodes {
		s.nodes[node.Id] = node
		for _, owed := range node.Owed {
			s.owed[Debt{node.Id, owed.Migration, owed.Hook}] = true
			s.hooks[[2]string{owed.Migration, owed.Hook}] = true
		}
	}
	for _, due := range started.Preview.Due {
		s.due[due.Node] = due
	}
	for i, slot := range started.Preview.Replacement.GetSlots() {
		s.turns[slot.Node()] = i
	}
	return s
}

// Clone returns a scope whose skips and debts can change apart from those of s.
func (s *Scope) Clone() *Scope {
	clone := *s
	clone.owed, clone.skipped = maps.Clone(s.owed), maps.Clone(s.skipped)
	return &clone
}

// Node returns a node of the run, or nil.
func (s *Scope) Node(id string) *proto.RunNode { return s.nodes[id] }

// Due returns why orch.select took a node, or nil.
func (s *Scope) Due(id string) *proto.DueNode { return s.due[id] }

// Skip leaves a node out of the rest of the run.
func (s *Scope) Skip(id string) { s.skipped[id] = true }

// Skips reports whether a node is left out.
func (s *Scope) Skips(id string) bool { return s.skipped[id] }

// Skipped returns the nodes that are left out, sorted.
func (s *Scope) Skipped() []string { return slices.Sorted(maps.Keys(s.skipped)) }

// Fixed returns what a target matched when the run began, or nil if it is resolved when its step starts.
func (s *Scope) Fixed(target, domain string) *proto.ResolvedTarget {
	for _, fixed := range s.Started.FixedTargets {
		if fixed.Target == target && fixed.Domain == domain {
			return fixed.Resolved
		}
	}
	return nil
}

// Narrow returns which of the nodes that match a step's target it takes. Only the
// run's own plan is limited: what a sub-plan does elsewhere is part of changing its node.
func (s *Scope) Narrow(target *plan.Target, matched []string, top bool) []string {
	var taken []string
	for _, id := range matched {
		node := s.nodes[id]
		spared := node.GetOutsideLimit() || node.GetSpared() && !target.Unselected
		if node == nil || spared && top && target.Limit || target.Subset > 0 && s.skipped[id] {
			continue
		}
		if taken = append(taken, id); len(taken) == target.Subset {
			break
		}
	}
	return taken
}

// Stage is nodes that share a window. A stage starts when the one before it is over.
type Stage struct {
	Nodes  []string
	Window int
	// Canary is set where any failure stops the step.
	Canary bool
}

// Stages orders nodes: the canaries, then each failure domain, then each host of
// the master by itself.
func (s *Scope) Stages(nodes []string, batch plan.Batch, canaries plan.Amount, domains map[string]string) []Stage {
	var rest, hosts []string
	for _, id := range nodes {
		switch {
		case s.skipped[id]:
		case s.nodes[id].GetHostsMaster():
			hosts = append(hosts, id)
		default:
			rest = append(rest, id)
		}
	}
	slices.SortStableFunc(rest, func(a, b string) int { return cmp.Or(cmp.Compare(domains[a], domains[b]), s.turns[a]-s.turns[b]) })
	first := canaries.Of(len(nodes))
	if canaries != (plan.Amount{}) {
		first = max(first, 1)
	}
	var stages []Stage
	for i, id := range rest {
		if i == 0 || i == first || domains[id] != domains[rest[i-1]] {
			stages = append(stages, Stage{Window: batch.Of(len(nodes)), Canary: i < first})
		}
		last := &stages[len(stages)-1]
		last.Nodes = append(last.Nodes, id)
	}
	for _, id := range hosts {
		stages = append(stages, Stage{Nodes: []string{id}, Window: 1})
	}
	return stages
}

// Hook is one file of a migration, with the nodes that are owed it.
type Hook struct {
	Migration, Name string
	// Plan is set if it runs on the master.
	Plan bool
	// Repeats is set if it is not in the ledger.
	Repeats bool
	Nodes   []string
}

// SLS returns the name of the hook's file.
func (h Hook) SLS() string { return migration.SLS(h.Migration, h.Name) }

// Hooks returns what is still to run at a point, in order, for one node or for "" and so all.
func (s *Scope) Hooks(point, node string) []Hook {
	candidates := s.Started.Preview.Due
	if node != "" {
		candidates = []*proto.DueNode{{Node: node}}
	}
	var hooks []Hook
	for _, name := range s.Started.Preview.Migrations {
		for _, hook := range []Hook{{Migration: name, Name: point}, {Migration: name, Name: migration.PlanPrefix + point, Plan: true}} {
			if !s.hooks[[2]string{name, hook.Name}] {
				continue
			}
			for _, due := range candidates {
				if s.owed[Debt{due.Node, name, hook.Name}] && !s.skipped[due.Node] && !s.skipped[s.slotOf(due.Node).Node()] {
					hook.Nodes = append(hook.Nodes, due.Node)
				}
			}
			if len(hook.Nodes) > 0 {
				hooks = append(hooks, hook)
			}
		}
	}
	return hooks
}

// RollbackHooks returns those of some migrations, in order, for one node.
func (s *Scope) RollbackHooks(node string, migrations []string) (hooks []Hook) {
	for _, hook := range s.Started.RollbackHooks {
		if slices.Contains(migrations, hook.Migration) {
			hooks = append(hooks, Hook{Migration: hook.Migration, Name: hook.Hook, Plan: hook.Hook != migration.Rollback, Repeats: true, Nodes: []string{node}})
		}
	}
	return hooks
}

func (s *Scope) slotOf(node string) *proto.Slot { return s.Started.Preview.Replacement.SlotOf(node) }

// Debts returns the hooks that are still to run on a node.
func (s *Scope) Debts(node string) (debts []Debt) {
	for _, owed := range s.nodes[node].GetOwed() {
		if debt := (Debt{node, owed.Migration, owed.Hook}); s.owed[debt] {
			debts = append(debts, debt)
		}
	}
	return debts
}

// Owes reports whether a hook is still to run.
func (s *Scope) Owes(debt Debt) bool { return s.owed[debt] }

// Settle notes that a hook has run.
func (s *Scope) Settle(debt Debt) { delete(s.owed, debt) }

// Owe notes that a hook has been rolled back.
func (s *Scope) Owe(debt Debt) { s.owed[debt] = true }

// Origin returns the release that a node's states see it leave, or "". Of a machine that is replaced only its hooks
// are told, since to any other state the old one stays as it is, and the new one was never anywhere else.
func (s *Scope) Origin(node string, forHook bool) string {
	if s.Started.Release == nil {
		return ""
	} else if slot := s.slotOf(node); slot != nil && forHook {
		return slot.Origin
	}
	return s.due[node].GetRelease()
}

// Overlay returns what the state jobs of nodes from an origin lay over their grains, or nil, and over their pillar.
func (s *Scope) Overlay(origin string) (grains, pillar *value.Dict) {
	started := s.Started
	if pillar = value.NewDict(); len(started.Preview.Due) > 0 {
		pillar = wire.DecodeDict(started.Request.Pillar)
	}
	if started.Preview.Replacement != nil {
		release := wire.Decode(started.Release)
		pillar = wire.DecodeDict(started.Request.Pillar)
		value.Merge(pillar, value.NewDict("release", release, "update", value.NewDict("joins_at", value.Str(release))), false)
	}
	if origin != "" {
		release := wire.Decode(started.Release)
		grains = value.NewDict("release", release)
		value.Merge(pillar, value.NewDict("release", release, "update", value.NewDict("from", origin, "to", value.Str(release))), false)
	}
	return grains, pillar
}

// Variables returns what a plan's template knows besides pillar and grains. node is
// empty unless the plan is about one; nodes are those that a hook runs for.
func (s *Scope) Variables(node string, nodes []string) *value.Dict {
	started := s.Started
	variables := value.NewDict("run", value.NewDict("plan", started.Preview.Plan, "cluster", started.Preview.Cluster, "test", started.Request.Test))
	if nodes != nil {
		variables.Set("nodes", value.ListOf(nodes))
	}
	if slot := started.Preview.Replacement.SlotOf(node); slot != nil {
		variables.Set("slot", value.NewDict("role", slot.Role, "index", int(slot.Index), "old", slot.Old, "old_is_node", slot.OldIsNode, "name", slot.Name))
	}
	if node != "" {
		due := s.due[node]
		variables.Set("node", node)
		variables.Set("due", value.NewDict("release", due.GetRelease(), "behind", due.GetBehind(), "needs_reboot", due.GetNeedsReboot(),
			"disruptive", due.GetDisruptive(), "migrations", value.ListOf(due.GetMigrations())))
	}
	return variables
}
