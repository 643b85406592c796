package content

import (
	"bytes"
	"context"
	"io/fs"
	"strings"
	"sync"
	"time"

	"orch/internal/salt/python/outline"
)

// A whole fleet starts at once, so its nodes share a look at the trees that is no older than this.
const upkeepLookAge = time.Second

// upkeepLooks holds the latest look for each environment.
type upkeepLooks struct {
	mu      sync.Mutex
	byUsual map[string]upkeepLook
}

type upkeepLook struct {
	at       time.Time
	snapshot *Snapshot
	isNeeded bool
}

// ForUpkeep returns the trees of an environment if they give a node something to do by itself, and otherwise nil.
// A node insists if it has seen mine_functions, which may have come from an external pillar.
func (l *Library) ForUpkeep(ctx context.Context, usual string, insists bool) (*Snapshot, error) {
	l.upkeep.mu.Lock()
	defer l.upkeep.mu.Unlock()
	look := l.upkeep.byUsual[usual]
	if time.Since(look.at) > upkeepLookAge {
		snapshot, err := l.Pins(Wish{Casual: true}).Glance(ctx, usual)
		if err != nil {
			return nil, err
		}
		if look.snapshot == nil || look.snapshot.ID != snapshot.ID {
			look.isNeeded = snapshot.needsUpkeep()
		}
		look.at, look.snapshot = time.Now(), snapshot
		if l.upkeep.byUsual == nil {
			l.upkeep.byUsual = map[string]upkeepLook{}
		}
		l.upkeep.byUsual[usual] = look
	}
	if !look.isNeeded && !insists {
		return nil, nil
	}
	return look.snapshot, nil
}

func (s *Snapshot) needsUpkeep() (needs bool) {
	if files, _ := outline.Read(s.States, outline.Grains); len(files) > 0 {
		return true
	}
	_ = fs.WalkDir(s.Pillar, ".", func(name string, _ fs.DirEntry, _ error) error {
		if needs || !strings.HasSuffix(name, ".sls") {
			return nil
		}
		data, _ := fs.ReadFile(s.Pillar, name) // A job says why it cannot be read.
		needs = bytes.Contains(data, []byte("mine_functions"))
		return nil
	})
	return needs
}
