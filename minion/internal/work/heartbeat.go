package work

import (
	"time"

	"orch/internal/rpc/wire"
	"orch/proto"
)

const (
	// A job that is done within firstBeat needs no heartbeat at all.
	firstBeat = 150 * time.Millisecond
	// The master waits five times as long.
	beatInterval = 6 * time.Second
)

// beatSoon has the master told of the jobs that are held, unless they are done by then.
func (w *Worker) beatSoon() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.held) > 0 && !w.beatIsSoon {
		w.beatIsSoon = true
		w.beat.Reset(firstBeat)
	}
}

func (w *Worker) sendHeartbeat() {
	if beat := w.heartbeat(); beat != nil {
		// While there is no connection, the next hello says the same.
		_ = w.Uplink.Tell(wire.Heartbeat, beat)
	}
}

// heartbeat sets the time of the next one. It returns nil if there is nothing to say.
func (w *Worker) heartbeat() *proto.Heartbeat {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.beatIsSoon = false; len(w.held) == 0 || w.ctx.Err() != nil {
		return nil
	}
	w.beat.Reset(beatInterval)
	beat := &proto.Heartbeat{}
	for id, j := range w.held {
		if j.running {
			beat.Running = append(beat.Running, id)
		} else {
			beat.Queued = append(beat.Queued, id)
		}
	}
	return beat
}
