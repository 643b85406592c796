package grains

import (
	"os"
	"sync"
	"time"

	"orch/internal/salt/value"
)

// Machine holds the grains that are detected. All minions in one process may share it.
type Machine struct {
	mu       sync.Mutex
	detector *detector
	at       time.Time
	found    *value.Dict
}

// NewMachine returns the machine that this process runs on.
func NewMachine() *Machine { return &Machine{detector: newDetector(os.DirFS("/"))} }

// look returns what was detected at or after since. The dict is shared, and stays the same one while nothing changes.
func (m *Machine) look(since time.Time) *value.Dict {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.found == nil || m.at.Before(since) {
		found := value.NewDict()
		m.at = time.Now()
		if m.detector.detect(found); m.found == nil || !value.Equal(found, m.found) {
			m.found = found
		}
	}
	return m.found
}
