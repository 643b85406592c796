package master

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"orch/internal/daemon/idle"
	"orch/master/internal/store"
)

const (
	acknowledgedSubject = "master.acknowledged"
	notePoll            = 250 * time.Millisecond
)

// Acknowledge implements store.Witness. Raft does not say when a standby has taken an entry, so the active master does.
func (m *member) Acknowledge(sequence uint64) error {
	if err := m.note(sequence); err != nil {
		return err
	}
	return m.replica().Conn.Publish(acknowledgedSubject, strconv.AppendUint(nil, sequence, 10))
}

// Suspect implements store.Witness.
func (m *member) Suspect() { m.files.Suspect() }

func (m *member) note(acknowledged uint64) error {
	if err := m.files.Note(acknowledged, m.replica().Progress); err != nil {
		return fmt.Errorf("note how far the log has come: %w", err)
	}
	return nil
}

// followRaft keeps the mark of the log's files up to date, and has them checked when there is cause.
func (m *member) followRaft(ctx context.Context) error {
	replica := m.replica()
	if _, err := replica.Conn.Subscribe(acknowledgedSubject, func(message *nats.Msg) {
		// A failure comes again below.
		if sequence, err := strconv.ParseUint(string(message.Data), 10, 64); err == nil && !m.active.Load() {
			_ = m.note(sequence)
		}
	}); err != nil {
		return err
	}
	for connected := 0; idle.Pause(ctx, notePoll); {
		if err := m.note(0); err != nil {
			return err
		}
		last, holes := replica.Extent(store.LogStream)
		// A master that has just connected may be about to catch up from these files.
		now := replica.Peers()
		if holes || now > connected {
			m.files.Suspect()
		}
		connected = now
		m.endRepair(last)
	}
	return nil
}
