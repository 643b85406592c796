package migration_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/internal/plan/migration"
	"orch/proto"
)

func enter(ledger *migration.Ledger, entries []*proto.LedgerEntry) {
	for _, entry := range entries {
		ledger.Record(entry)
	}
}

func TestANodesWordCountsOnlyForItselfAndWithinBounds(t *testing.T) {
	var ledger migration.Ledger
	liar, other := migration.Node{ID: "w1"}, migration.Node{ID: "w2", EnrolledMs: 500}
	ledger.Record(migration.Doubt(liar))
	record := &proto.HookRecord{Whole: true, Done: []*proto.HookRun{{Migration: "fix", Hook: "init", TimeMs: 1}, {Migration: "fix", Hook: "no-hook"}}}
	enter(&ledger, ledger.Learn(liar, record, 1000))
	fix := &migration.Migration{Name: "fix", OneOff: true, Hooks: []string{"init"}}
	assert.Empty(t, ledger.Owed(fix, liar))
	assert.Equal(t, []string{"init"}, ledger.Owed(fix, other))
	assert.Nil(t, ledger.Entry("fix", "no-hook", liar))
	assert.False(t, ledger.Doubts(liar))

	for round := range 3 {
		record.Done = nil
		for i := range 5000 {
			record.Done = append(record.Done, &proto.HookRun{Migration: fmt.Sprint(round, "-", i), Hook: "init"})
		}
		enter(&ledger, ledger.Learn(liar, record, 1000))
	}
	assert.Less(t, len(slices.Collect(ledger.All())), 5000)
}

func TestARecordIsWholeOnlyOnceItHasBeenToldAll(t *testing.T) {
	var ledger migration.Ledger
	node, own := migration.Node{ID: "w1"}, &proto.HookRecord{}
	for i := range 250 {
		ledger.Record(&proto.LedgerEntry{Node: node.ID, Migration: fmt.Sprint(i), Hook: "init", Status: proto.HookStatus_HOOK_STATUS_DONE})
	}
	for told := ledger.Tell(node, own); told != nil; told = ledger.Tell(node, own) {
		own = &proto.HookRecord{Done: append(own.Done, told.Done...), Whole: told.Whole}
		assert.Equal(t, len(own.Done) == 250, own.Whole)
		enter(&ledger, ledger.Learn(node, own, 1000))
	}
	assert.Len(t, own.Done, 250)
	assert.Empty(t, ledger.Undo(node, own, 1000))
	assert.Empty(t, ledger.Undo(node, &proto.HookRecord{}, 1000), "a record that was lost undoes nothing")
	assert.Len(t, ledger.Undo(node, &proto.HookRecord{Whole: true, Done: own.Done[10:]}, 1000), 10)
}
