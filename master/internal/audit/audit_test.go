package audit

import (
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/master/internal/store"
	"orch/proto"
)

func TestOneOperatorCannotPushOutAnothersEntries(t *testing.T) {
	log, now := New(nil, zerolog.Nop()), time.Now().UnixMilli()
	log.Apply(nil, wrap(&proto.AuditEntry{Sequence: 1, TimeMs: now, Who: "ann"}), store.Ref{})
	for sequence := range uint64(keptEntries + 5) {
		log.Apply(nil, wrap(&proto.AuditEntry{Sequence: sequence + 2, TimeMs: now, Who: "bob"}), store.Ref{})
	}
	log.Apply(nil, wrap(&proto.AuditEntry{Sequence: 1, TimeMs: now, Who: "ann", Started: "J"}), store.Ref{})

	restored := New(nil, zerolog.Nop())
	log.Checkpoint(nil, func(record *proto.Record) { restored.Apply(nil, record, store.Ref{}) })
	require.Len(t, restored.shares["ann"].entries, 1)
	assert.Equal(t, "J", restored.shares["ann"].entries[0].Started)
	assert.Len(t, restored.shares["bob"].entries, keptEntries)
	assert.EqualValues(t, keptEntries+6, restored.last)
}

func TestLargeEntriesComeInPages(t *testing.T) {
	var all []*proto.AuditEntry
	for sequence := range uint64(6) {
		all = append(all, &proto.AuditEntry{Sequence: sequence + 1, Nodes: []string{string(make([]byte, pageBytes/4))}})
	}
	first := page(all, &proto.AuditRequest{Limit: 10})
	require.Len(t, first.Entries, 4)
	assert.True(t, first.More)
	rest := page(all, &proto.AuditRequest{Limit: 6, Before: first.Entries[3].Sequence})
	require.Len(t, rest.Entries, 2)
	assert.False(t, rest.More)
	assert.EqualValues(t, 1, rest.Entries[1].Sequence)
}
