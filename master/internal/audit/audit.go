// Package audit keeps who asked for what on which nodes, and every refusal.
package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	protobuf "google.golang.org/protobuf/proto"

	"orch/master/internal/store"
	"orch/proto"
)

// Entries are kept until one of these is passed. They count for each operator, so that none can push out another's.
const (
	keptEntries = 20_000
	keptBytes   = 8 << 20
	keptFor     = 400 * 24 * time.Hour
)

const (
	longestText = 1000
	pageBytes   = 4 << 20
)

// Log is a store.Part.
type Log struct {
	// TellArguments has Tell leave nothing out.
	TellArguments bool

	store  *store.Store
	logger zerolog.Logger
	shares map[string]*share
	last   uint64
}

// share is the entries of one operator, or of all other peers of one kind.
type share struct {
	entries []*proto.AuditEntry // oldest first
	bytes   int
}

// New returns an empty log, for the store to load.
func New(st *store.Store, logger zerolog.Logger) *Log {
	return &Log{store: st, logger: logger, shares: map[string]*share{}}
}

// Record stores a copy of an entry, and gives the entry its sequence. Recording it again replaces that copy.
func (l *Log) Record(tx *store.Tx, entry *proto.AuditEntry) {
	if entry.Sequence == 0 {
		entry.Sequence, entry.TimeMs = l.last+1, time.Now().UnixMilli()
	}
	for _, text := range []*string{&entry.Who, &entry.Call, &entry.Request, &entry.Refusal} {
		*text = strings.ToValidUTF8(fmt.Sprintf("%.*s", longestText, *text), "?")
	}
	tx.Record(wrap(protobuf.CloneOf(entry)))
}

// Tell writes an entry to the master's own log, which can be kept elsewhere and for longer.
// withoutArguments, if set, stands for a request that has some. A refusal of that may quote them.
func (l *Log) Tell(entry *proto.AuditEntry, withoutArguments string) {
	request, refusal := entry.Request, entry.Refusal
	if withoutArguments != "" && !l.TellArguments {
		request = fmt.Sprintf("%.*s", longestText, withoutArguments)
		if refusal != "" {
			refusal = "see `orchctl audit --refused`"
		}
	}
	line := l.logger.Info().Str("operator", entry.Who).Str("call", entry.Call)
	for _, field := range [][2]string{{"request", request}, {"started", entry.Started}, {"refused", refusal}} {
		if field[1] != "" {
			line.Str(field[0], field[1])
		}
	}
	line.Int("nodes", len(entry.Nodes)).Msg("audit")
}

func wrap(entry *proto.AuditEntry) *proto.Record {
	return &proto.Record{Kind: &proto.Record_Audit{Audit: entry}}
}

// Apply implements store.Part.
func (l *Log) Apply(_ *store.Tx, record *proto.Record, _ store.Ref) {
	entry := record.GetAudit()
	if entry == nil {
		return
	}
	l.last = max(l.last, entry.Sequence)
	// No operator's name holds a space.
	owner := entry.Who
	if kind, _, isOther := strings.Cut(owner, " "); isOther {
		owner = kind + " "
	}
	if l.shares[owner] == nil {
		l.shares[owner] = &share{}
	}
	l.shares[owner].put(entry)
}

func (s *share) put(entry *proto.AuditEntry) {
	at, found := slices.BinarySearchFunc(s.entries, entry.Sequence, func(held *proto.AuditEntry, sequence uint64) int {
		return cmp.Compare(held.Sequence, sequence)
	})
	if s.bytes += protobuf.Size(entry); found {
		s.bytes -= protobuf.Size(s.entries[at])
		s.entries[at] = entry
	} else {
		s.entries = slices.Insert(s.entries, at, entry)
	}
	s.forgetOld()
}

// forgetOld keeps at least the latest entry, so that no sequence is given twice.
func (s *share) forgetOld() {
	for len(s.entries) > 1 && (len(s.entries) > keptEntries || s.bytes > keptBytes || time.Since(time.UnixMilli(s.entries[0].TimeMs)) > keptFor) {
		s.bytes -= protobuf.Size(s.entries[0])
		s.entries[0], s.entries = nil, s.entries[1:]
	}
}

// Checkpoint implements store.Part.
func (l *Log) Checkpoint(_ *store.Tx, emit func(*proto.Record)) uint64 {
	for _, s := range l.shares {
		s.forgetOld()
		for _, entry := range s.entries {
			emit(wrap(entry))
		}
	}
	return 0
}

// List returns a page of the entries that a request asks for.
func (l *Log) List(request *proto.AuditRequest) (*proto.AuditList, error) {
	var all []*proto.AuditEntry
	err := l.store.Update(func(*store.Tx) error {
		for _, s := range l.shares {
			all = append(all, s.entries...)
		}
		return nil
	})
	return page(all, request), err
}

func page(all []*proto.AuditEntry, request *proto.AuditRequest) *proto.AuditList {
	all = slices.DeleteFunc(all, func(entry *proto.AuditEntry) bool {
		return request.Before != 0 && entry.Sequence >= request.Before || request.Who != "" && entry.Who != request.Who ||
			request.Refused && entry.Refusal == "" || request.Node != "" && !slices.Contains(entry.Nodes, request.Node)
	})
	slices.SortFunc(all, func(a, b *proto.AuditEntry) int { return cmp.Compare(b.Sequence, a.Sequence) })
	list, size := &proto.AuditList{}, 0
	for _, entry := range all[:min(len(all), int(request.Limit))] {
		if list.More = size >= pageBytes; list.More {
			break
		}
		list.Entries, size = append(list.Entries, entry), size+protobuf.Size(entry)
	}
	return list
}
