package uplink

import (
	"context"

	"orch/internal/daemon/idle"
)

// attempt is one try at a connection, and its life if it succeeds.
type attempt struct {
	number int
	drop   context.CancelFunc
}

func (u *Uplink) beginAttempt(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, drop := context.WithCancel(ctx)
	u.mu.Lock()
	defer u.mu.Unlock()
	u.attempt = attempt{u.attempt.number + 1, drop}
	return ctx, drop
}

// Redial ends the connection, and reports whether one that is dialled after that is welcomed before ctx ends.
// One that is open proves nothing: a firewall may let it go on, and refuse the next.
func (u *Uplink) Redial(ctx context.Context) bool {
	u.mu.Lock()
	old := u.attempt
	u.mu.Unlock()
	if old.drop != nil {
		old.drop()
	}
	for u.AwaitOnline(ctx) {
		u.mu.Lock()
		isNew := u.conn != nil && u.attempt.number > old.number
		u.mu.Unlock()
		if isNew || !idle.Pause(ctx, firstRetry) {
			return isNew
		}
	}
	return false
}
