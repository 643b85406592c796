package migration

import (
	"iter"
	"maps"

	"orch/proto"
)

const (
	pending = proto.HookStatus_HOOK_STATUS_PENDING
	done    = proto.HookStatus_HOOK_STATUS_DONE
)

// holder is an enrolment of a node, or else a cluster.
type holder struct{ node, enrolment, cluster string }

type hookKey struct{ migration, hook string }

// Ledger records how each hook stands on each enrolment of a node. The zero value is empty.
type Ledger struct {
	entries map[holder]map[hookKey]*proto.LedgerEntry
}

// Record adds an entry. What is done stays done, unless the entry says that it replaces it.
func (l *Ledger) Record(entry *proto.LedgerEntry) {
	of, key := holder{node: entry.Node, enrolment: entry.Enrolment}, hookKey{entry.Migration, entry.Hook}
	if entry.Node == "" {
		of.cluster = entry.Cluster
	}
	if held := l.entries[of][key]; held != nil && !entry.Replaces && (held.Status == done || entry.Status == pending) {
		return
	}
	if l.entries == nil {
		l.entries = map[holder]map[hookKey]*proto.LedgerEntry{}
	}
	if l.entries[of] == nil {
		l.entries[of] = map[hookKey]*proto.LedgerEntry{}
	}
	l.entries[of][key] = entry
}

// All yields the entries, in no order.
func (l *Ledger) All() iter.Seq[*proto.LedgerEntry] {
	return func(yield func(*proto.LedgerEntry) bool) {
		for _, entries := range l.entries {
			for _, entry := range entries {
				if !yield(entry) {
					return
				}
			}
		}
	}
}

// Clone returns a ledger that later records do not change.
func (l *Ledger) Clone() *Ledger {
	clone := &Ledger{entries: maps.Clone(l.entries)}
	for of, entries := range clone.entries {
		clone.entries[of] = maps.Clone(entries)
	}
	return clone
}

func (l *Ledger) of(node Node) map[hookKey]*proto.LedgerEntry {
	return l.entries[holder{node: node.ID, enrolment: node.Enrolment}]
}

// Entry returns how a hook stands on a node, or nil.
func (l *Ledger) Entry(migration, hook string, node Node) *proto.LedgerEntry {
	return l.of(node)[hookKey{migration, hook}]
}

// Node is what decides whether a hook is pending on a node.
type Node struct {
	ID, Enrolment, Cluster string
	EnrolledMs             int64
	// Master is set for the role of that name.
	Master bool
	// At and Going index the releases: where it is, or -1, and where it is being taken.
	At, Going int
}

// crosses reports whether m is a range that the node is being taken across.
func (n Node) crosses(m *Migration) bool {
	return !m.OneOff && n.At >= 0 && n.At <= m.From && m.To <= n.Going
}

// Owed returns the hooks of m that are still to run on a node that m's target, if it has one, matches.
func (l *Ledger) Owed(m *Migration, node Node) []string {
	if m.Skipped {
		return nil
	}
	applies := node.crosses(m)
	if m.OneOff {
		first := l.entries[holder{cluster: node.Cluster}][hookKey{migration: m.Name}]
		applies = first == nil || node.EnrolledMs <= first.TimeMs
	}
	var owed []string
	for _, hook := range m.Hooks {
		if hook == AfterMasters && node.Master {
			continue
		}
		entry := l.Entry(m.Name, hook, node)
		// A node that has crossed a range must still do what an earlier run left undone.
		left := entry != nil && (m.OneOff || node.At >= m.To)
		if (applies || left) && entry.GetStatus() != done {
			owed = append(owed, hook)
		}
	}
	return owed
}
