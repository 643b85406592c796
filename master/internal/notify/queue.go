package notify

import (
	"context"
	"slices"
	"time"

	"orch/internal/daemon/idle"
	"orch/master/internal/store"
	"orch/proto"
)

const (
	// A notification is given up when it is this old, or when its webhook has this many newer ones.
	keptFor    = 24 * time.Hour
	maxPending = 1000
	// The wait before the next attempt doubles from the first to the longest.
	firstWait, longestWait = time.Second, 5 * time.Minute
)

// queue is what one webhook has yet to take, oldest first.
type queue struct {
	pending []*delivery
	failure string // of the latest attempt
	wake    chan struct{}
}

// delivery has a wait of its own, so that one which the receiver keeps refusing does not hold up the rest.
type delivery struct {
	notice *proto.Notice
	due    time.Time
	wait   time.Duration
}

func (n *Notifier) queueOf(_ *store.Tx, webhook string) *queue {
	if n.queues[webhook] == nil {
		n.queues[webhook] = &queue{wake: make(chan struct{}, 1)}
	}
	return n.queues[webhook]
}

func (q *queue) apply(notice *proto.Notice) {
	if notice.Done {
		q.pending = slices.DeleteFunc(q.pending, func(d *delivery) bool { return d.notice.Id == notice.Id })
	} else {
		q.pending = append(q.pending, &delivery{notice: notice})
	}
}

func (n *Notifier) enqueue(tx *store.Tx, notice *proto.Notice) {
	q := n.queueOf(tx, notice.Webhook)
	if len(q.pending) >= maxPending {
		n.giveUp(tx, q.pending[0].notice, "too many wait for the webhook")
	}
	tx.Record(&proto.Record{Kind: &proto.Record_Notice{Notice: notice}})
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

func recordDone(tx *store.Tx, notice *proto.Notice) {
	tx.Record(&proto.Record{Kind: &proto.Record_Notice{Notice: &proto.Notice{Id: notice.Id, Webhook: notice.Webhook, Done: true}}})
}

func (n *Notifier) giveUp(tx *store.Tx, notice *proto.Notice, why string) {
	n.Log.Error().Str("webhook", notice.Webhook).Str("text", notice.Text).Msg("a notification is given up: " + why)
	recordDone(tx, notice)
}

func (n *Notifier) expire(tx *store.Tx, q *queue) {
	for len(q.pending) > 0 && time.Since(time.UnixMilli(q.pending[0].notice.TimeMs)) > keptFor {
		n.giveUp(tx, q.pending[0].notice, "the webhook has not taken it in a day")
	}
}

// tendOrphans keeps what waits for a webhook that the settings lack, since another master's may have it.
func (n *Notifier) tendOrphans(tx *store.Tx) {
	for name, q := range n.queues {
		n.expire(tx, q)
		if len(q.pending) > 0 && !slices.ContainsFunc(n.Webhooks, func(w Webhook) bool { return w.name == name }) {
			n.Log.Warn().Str("webhook", name).Int("pending", len(q.pending)).Msg("notifications wait for a webhook that this master's settings do not have")
		}
	}
}

// deliver posts a webhook's notifications one at a time, until ctx ends.
func (n *Notifier) deliver(ctx context.Context, webhook Webhook) {
	for ctx.Err() == nil {
		var q *queue
		var next *delivery
		// This waits for the log, so nothing goes out that is not on disk, or from a master that has been replaced.
		err := n.Store.Update(func(tx *store.Tx) error {
			q = n.queueOf(tx, webhook.name)
			if n.expire(tx, q); len(q.pending) > 0 {
				next = slices.MinFunc(q.pending, func(a, b *delivery) int { return a.due.Compare(b.due) })
			}
			return nil
		})
		if err != nil {
			return
		}
		if next != nil && !next.due.After(time.Now()) {
			n.attempt(ctx, webhook, q, next)
			continue
		}
		var due <-chan time.Time
		if next != nil {
			due = time.After(time.Until(next.due))
		}
		select {
		case <-due:
		case <-q.wake:
		case <-ctx.Done():
		}
	}
}

func (n *Notifier) attempt(ctx context.Context, webhook Webhook, q *queue, d *delivery) {
	retryAfter, err := webhook.post(ctx, d.notice)
	if ctx.Err() != nil {
		return
	}
	n.Store.Submit(func(tx *store.Tx) {
		if err == nil {
			q.failure = ""
			recordDone(tx, d.notice)
			return
		}
		if d.wait == 0 || q.failure != err.Error() {
			n.Log.Warn().Str("webhook", webhook.name).Str("type", d.notice.Type).Msg("a notification will be tried again: " + err.Error())
		}
		q.failure = err.Error()
		d.wait = min(max(2*d.wait, firstWait), longestWait)
		d.due = time.Now().Add(d.wait)
	})
	if err != nil {
		// A receiver in trouble is not asked for the whole queue at once.
		idle.Pause(ctx, min(max(retryAfter, firstWait), longestWait))
	}
}
