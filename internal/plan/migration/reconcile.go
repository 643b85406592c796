package migration

import (
	"slices"
	"strings"

	protobuf "google.golang.org/protobuf/proto"

	"orch/proto"
)

// The ledger goes back when the master is restored, and a node's own record when the node is. Each
// corrects the other. The methods here return the entries to record, and change nothing themselves.

const (
	// What a node says can add so many entries for it, with names of this length.
	maxEntries, maxName = 4096, 255
	// So many hooks are sent to a node at a time.
	maxSent = 100

	// Notes about a node are entries with no migration.
	doubtNote   = "restored"
	releaseNote = "at "
)

func (n Node) entry(migration, hook string, status proto.HookStatus, timeMs int64) *proto.LedgerEntry {
	return &proto.LedgerEntry{Migration: migration, Hook: hook, Node: n.ID, Enrolment: n.Enrolment, Cluster: n.Cluster,
		Status: status, TimeMs: timeMs, Replaces: true}
}

func isHook(migration, hook string) bool {
	return migration != "" && slices.Contains(Points(), strings.TrimPrefix(hook, PlanPrefix))
}

// Doubt returns the note that hooks may have run on a node of which the ledger does not know.
func Doubt(node Node) *proto.LedgerEntry { return node.entry("", doubtNote, pending, 0) }

// Trust returns the note that ends a Doubt.
func Trust(node Node) *proto.LedgerEntry { return node.entry("", doubtNote, done, 0) }

// Doubts reports whether a Doubt stands.
func (l *Ledger) Doubts(node Node) bool {
	note := l.Entry("", doubtNote, node)
	return note != nil && note.Status != done
}

// Learn takes a node's word for the hooks that are done for it.
func (l *Ledger) Learn(node Node, record *proto.HookRecord, nowMs int64) (entries []*proto.LedgerEntry) {
	room, doubts := maxEntries-len(l.of(node)), l.Doubts(node)
	for _, hook := range record.GetDone()[:min(len(record.GetDone()), maxEntries)] {
		held := l.Entry(hook.Migration, hook.Hook, node)
		if held.GetKept() || !isHook(hook.Migration, hook.Hook) || len(hook.Migration)+len(hook.Run) > maxName || held == nil && room <= 0 {
			continue
		}
		entry := node.entry(hook.Migration, hook.Hook, done, min(hook.TimeMs, nowMs))
		entry.Run, entry.Kept = hook.Run, true
		if held.GetStatus() == done {
			entry.Run, entry.TimeMs = held.Run, held.TimeMs
		}
		if held == nil {
			room--
		}
		if doubts {
			// The time is the master's, or one node could put a one-off out of the others' reach.
			entries = append(entries, &proto.LedgerEntry{Migration: hook.Migration, Cluster: node.Cluster, Status: done, TimeMs: nowMs})
		}
		entries = append(entries, entry)
	}
	if doubts && record.GetWhole() {
		entries = append(entries, Trust(node))
	}
	return entries
}

// lacking returns the hooks that are done for a node and are not in its record.
func (l *Ledger) lacking(node Node, record *proto.HookRecord) (entries []*proto.LedgerEntry) {
	has := map[hookKey]bool{}
	for _, hook := range record.GetDone() {
		has[hookKey{hook.Migration, hook.Hook}] = true
	}
	for key, entry := range l.of(node) {
		if entry.Status == done && isHook(key.migration, key.hook) && !has[key] {
			entries = append(entries, entry)
		}
	}
	return entries
}

// Undo makes the hooks pending that a node once had in its record and has no longer: its disk has gone back.
func (l *Ledger) Undo(node Node, record *proto.HookRecord, nowMs int64) (entries []*proto.LedgerEntry) {
	for _, entry := range l.lacking(node, record) {
		if entry.Kept && record.GetWhole() {
			entries = append(entries, node.entry(entry.Migration, entry.Hook, pending, nowMs))
		}
	}
	if len(entries) == 0 {
		return nil
	}
	// The record says just how far back that is, so its releases need no longer stand in for it.
	for key := range l.of(node) {
		if key.migration == "" && strings.HasPrefix(key.hook, releaseNote) {
			entries = append(entries, node.entry("", key.hook, pending, 0))
		}
	}
	return entries
}

// UndoneSince returns a migration of which Undo has taken a hook back after a time, or "".
func (l *Ledger) UndoneSince(node Node, timeMs int64) string {
	for _, entry := range l.of(node) {
		if entry.Replaces && entry.Status == pending && entry.TimeMs > timeMs {
			return entry.Migration
		}
	}
	return ""
}

// Tell returns what a node is to add to its record, or nil.
func (l *Ledger) Tell(node Node, record *proto.HookRecord) *proto.HookRecord {
	lacking := slices.DeleteFunc(l.lacking(node, record), func(entry *proto.LedgerEntry) bool {
		// A whole record that lacks such a one was sent before the node had it.
		return entry.Kept && record.GetWhole()
	})
	told := RecordOf(lacking[:min(len(lacking), maxSent)]...)
	told.Whole = len(lacking) <= maxSent && !l.Doubts(node)
	if len(lacking) == 0 && (record.GetWhole() || !told.Whole) {
		return nil
	}
	return told
}

// RecordOf returns entries as a node keeps them.
func RecordOf(entries ...*proto.LedgerEntry) *proto.HookRecord {
	record := &proto.HookRecord{}
	for _, entry := range entries {
		record.Done = append(record.Done, &proto.HookRun{Migration: entry.Migration, Hook: entry.Hook, Run: entry.Run, TimeMs: entry.TimeMs})
	}
	return record
}

// Succeeded returns the entries that a job's success makes done, after the master had counted it as failed.
func (l *Ledger) Succeeded(node Node, job string, nowMs int64) (entries []*proto.LedgerEntry) {
	for _, held := range l.of(node) {
		if held.Job == job && job != "" && held.Status != done {
			entry := protobuf.CloneOf(held)
			entry.Status, entry.TimeMs = done, nowMs
			entries = append(entries, entry)
		}
	}
	return entries
}

// Arrived returns the note that a node has come to a release, unless that is known or it has had no hook.
func (l *Ledger) Arrived(node Node, release string) []*proto.LedgerEntry {
	note, count := releaseNote+strings.ToValidUTF8(release, "?"), len(l.of(node))
	if count == 0 || count >= maxEntries || release == "" || len(release) > maxName || l.Entry("", note, node).GetStatus() == done {
		return nil
	}
	return []*proto.LedgerEntry{node.entry("", note, done, 0)}
}

// WentBack reports whether a node is to cross a range again, with no word on whether the hooks that are done still hold.
func (l *Ledger) WentBack(m *Migration, node Node, releases Releases) bool {
	ran := func(hook string) bool { return l.Entry(m.Name, hook, node).GetStatus() == done }
	reached := func(release string) bool { return l.Entry("", releaseNote+release, node).GetStatus() == done }
	return !m.Skipped && node.crosses(m) && slices.ContainsFunc(m.Hooks, ran) && slices.ContainsFunc(releases[m.To:], reached)
}
