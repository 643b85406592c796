package work

import (
	"bytes"
	"context"
	"sync"
	"time"

	"orch/internal/daemon/idle"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/proto"
)

const (
	grainsInterval = 5 * time.Second
	// Looking at the node costs more than a small job does, so jobs that follow
	// each other closely share a look, until one of them changes something.
	sharedLook = time.Second
)

// facts is the node's grains, and what the master knows of them.
type facts struct {
	gathering sync.Mutex // keeps an older look from replacing a newer one
	sending   sync.Mutex

	mu       sync.Mutex  // grains and encoded are written with gathering held too
	grains   *value.Dict // nobody changes it
	encoded  []byte
	reported []byte
	trouble  string // why the last look failed, so that it is logged once
}

// gather looks at the node, unless it has within age. If that fails, the grains stay as they were.
func (w *Worker) gather(age time.Duration) (*value.Dict, []byte, error) {
	w.facts.gathering.Lock()
	defer w.facts.gathering.Unlock()
	grains, err := w.Grains.Recent(age)
	encoded := w.facts.encoded
	if err == nil && grains != w.facts.grains {
		encoded, err = wire.Marshal(grains)
	}
	w.facts.mu.Lock()
	defer w.facts.mu.Unlock()
	if err == nil {
		w.facts.grains, w.facts.encoded, w.facts.trouble = grains, encoded, ""
	} else if w.facts.grains != nil && w.facts.trouble != err.Error() {
		w.facts.trouble = err.Error()
		w.Log.Error().Err(err).Msg("the grains cannot be read")
	}
	return w.facts.grains, w.facts.encoded, err
}

func (w *Worker) lastGrains() *value.Dict {
	w.facts.mu.Lock()
	defer w.facts.mu.Unlock()
	return w.facts.grains
}

func (w *Worker) grainsForHello() []byte {
	_, encoded, _ := w.gather(sharedLook)
	w.facts.mu.Lock()
	defer w.facts.mu.Unlock()
	w.facts.reported = encoded
	return encoded
}

// reportGrains looks at the node, and returns once the master knows what was found.
func (w *Worker) reportGrains(ctx context.Context, age time.Duration) {
	if _, _, err := w.gather(age); err == nil {
		w.sendGrains(ctx)
	}
}

// sendGrains goes round again because a hello may have overtaken what it sent.
func (w *Worker) sendGrains(ctx context.Context) {
	w.facts.sending.Lock()
	defer w.facts.sending.Unlock()
	for {
		w.facts.mu.Lock()
		encoded, known := w.facts.encoded, bytes.Equal(w.facts.encoded, w.facts.reported)
		w.facts.mu.Unlock()
		if known {
			return
		}
		if err := w.Uplink.Call(ctx, wire.Grains, &proto.GrainsReport{Grains: encoded}, &proto.Empty{}); wire.IsRefusal(err) {
			w.Log.Error().Err(err).Msg("the master refused the grains")
		} else if err != nil {
			return
		}
		w.facts.mu.Lock()
		w.facts.reported = encoded
		w.facts.mu.Unlock()
	}
}

func (w *Worker) watchGrains() {
	for {
		select {
		case <-w.ctx.Done():
			return
		case <-time.After(idle.About(grainsInterval)):
			w.beacons.Reload(w.ctx)
			w.reportGrains(w.ctx, sharedLook)
		}
	}
}
