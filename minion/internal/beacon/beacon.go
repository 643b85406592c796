// Package beacon watches a node, and sends the master an event when something happens there.
// With no file of beacons, it starts and holds nothing.
package beacon

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"orch/internal/salt/function"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

// A tag is cut to this many bytes, which is what the master takes.
const longestTag = 256

// Node is what beacons see of their minion.
type Node struct {
	ID     string
	Send   func(ctx context.Context, tag string, data *value.Dict) error
	Grains func() *value.Dict
	// Running reports whether a service is.
	Running func(ctx context.Context, service string) (bool, error)
	Log     zerolog.Logger
}

// Set is the beacons of one file.
type Set struct {
	File string
	Node Node

	applying atomic.Bool

	mu      sync.Mutex
	text    string
	trouble string // why the file could not be read, so that it is logged once
	beacons []*beacon
	stop    context.CancelFunc
}

// event is what a beacon has found. Its tag follows the beacon's name.
type event struct {
	tag  string
	data *value.Dict
}

type beacon struct {
	name     string
	interval time.Duration
	// quiet is Salt's disable_during_state_run.
	quiet bool
	look  func(context.Context) ([]event, error)
	files *watcher // nil for the other kinds
}

// Reload starts the beacons afresh if their file has changed. They run until ctx ends.
func (s *Set) Reload(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	data, err := os.ReadFile(s.File)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		if err.Error() != s.trouble {
			s.Node.Log.Error().Err(err).Msg("the beacons stay as they were")
		}
		s.trouble = err.Error()
		return
	}
	if s.trouble = ""; string(data) == s.text {
		return
	} else if s.stop != nil {
		s.stop()
	}
	var faults []error
	s.text = string(data)
	s.beacons, faults = parse(s.File, source.Text(data), s.Node)
	for _, fault := range faults {
		line, _, _ := strings.Cut(fault.Error(), "\n")
		s.Node.Log.Error().Msg(line)
	}
	var watching context.Context
	watching, s.stop = context.WithCancel(ctx)
	for _, b := range s.beacons {
		if b.files != nil {
			b.files.muted = b.quiet && s.applying.Load()
			b.files.open()
		}
		go s.run(ctx, watching.Done(), b)
	}
	s.Node.Log.Info().Int("count", len(s.beacons)).Msg("beacons are watching")
}

// Applying says that states have begun to run, or have ended.
func (s *Set) Applying(is bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.applying.Store(is)
	for _, b := range s.beacons {
		if b.quiet && b.files != nil {
			b.files.mute(is)
		}
	}
}

// run waits for the master to take each event, so none is lost while it is away.
func (s *Set) run(ctx context.Context, replaced <-chan struct{}, b *beacon) {
	if b.files != nil {
		defer b.files.close()
	}
	var trouble string
	complain := func(err error) {
		if err != nil && ctx.Err() == nil && err.Error() != trouble {
			trouble = err.Error()
			s.Node.Log.Warn().Str("beacon", b.name).Msg(trouble)
		}
	}
	for last := false; ; {
		if last || !b.quiet || !s.applying.Load() {
			events, err := b.look(ctx)
			complain(err)
			var outbox function.Outbox
			for _, found := range events {
				tag := fmt.Sprintf("salt/beacon/%s/%s/%s", s.Node.ID, b.name, found.tag)
				complain(s.Node.Send(outbox.Gathering(ctx), strings.ToValidUTF8(tag[:min(len(tag), longestTag)], "?"), found.data))
			}
			complain(outbox.Flush(ctx))
		}
		if last {
			return
		}
		select {
		case <-replaced:
			// A watcher still holds the changes since its last look.
			if last = true; b.files == nil {
				return
			}
		case <-time.After(b.interval):
		}
	}
}
