package triggers

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"orch/internal/daemon/idle"
	"orch/internal/plan/trigger"
	"orch/internal/rpc/wire"
	"orch/internal/salt/glob"
	"orch/internal/salt/value"
	"orch/master/internal/events"
	"orch/master/internal/store"
	"orch/proto"
)

// What may wait for one rule and node, and in all. Past that, an event gets no reaction.
const (
	queueReactions = 1000
	queueBytes     = 1 << 20
	allReactions   = 100_000
	allBytes       = 32 << 20
)

const (
	// How often all rules together may act. It holds a loop that spreads from node to node.
	overallBurst        = 1000
	overallPerSecond    = 100
	concurrentReactions = 16
	warningInterval     = time.Minute
)

type queueKey struct{ rule, node string }

// queue is the events of one node that wait for one rule, so that a storm on one node holds up no other.
type queue struct {
	queueKey
	reactions []*proto.Reaction
	bytes     int
	// The rest is not stored.
	working bool
	pace    *rate.Limiter // nil until it has acted; only its worker uses it while there is one
}

type load struct{ reactions, bytes int }

func (t *Triggers) applyReaction(reaction *proto.Reaction) {
	key := queueKey{reaction.Rule, reaction.Node}
	if t.queues[key] == nil {
		t.queues[key] = &queue{queueKey: key}
	}
	q, count, size := t.queues[key], 1, len(reaction.Data)
	if reaction.Done {
		count, size = -1, -len(q.reactions[0].Data)
		q.reactions[0], q.reactions = nil, q.reactions[1:]
	} else {
		q.reactions = append(q.reactions, reaction)
	}
	q.bytes, t.waiting = q.bytes+size, load{t.waiting.reactions + count, t.waiting.bytes + size}
}

// eventSeen stores, in the event's own commit, that each rule which matches owes it a reaction.
func (t *Triggers) eventSeen(tx *store.Tx, event events.Event) {
	var key string
	var data []byte
	for _, rule := range t.current.Load().Rules {
		if !glob.Match(rule.Pattern, event.Tag) || isOwnJob(event) || t.Ignores != nil && t.Ignores(tx, event) {
			continue
		} else if key == "" {
			key = rand.Text()
			data, _ = wire.Marshal(event.Data()) // as for a listener, data that nests too deeply is left out
		}
		place := queueKey{rule.Key(), nodeOf(event)}
		if q := t.queues[place]; t.waiting.reactions >= allReactions || t.waiting.bytes >= allBytes ||
			q != nil && (len(q.reactions) >= queueReactions || q.bytes >= queueBytes) {
			t.dropped++
			continue
		}
		tx.Record(&proto.Record{Kind: &proto.Record_Reaction{Reaction: &proto.Reaction{
			Rule: place.rule, Node: place.node, Key: key, Tag: event.Tag, TimeMs: event.Time.UnixMilli(), Data: data,
		}}})
		// It need not wait for the disk, since whatever it starts comes later in the log.
		t.wake(tx, t.queues[place])
	}
}

// isOwnJob reports whether an event is the start of a reaction's job, to which Salt does not react either.
func isOwnJob(event events.Event) bool {
	user, _ := event.Data().At("user").(string)
	return strings.HasPrefix(event.Tag, "salt/job/") && strings.HasPrefix(user, reactorName)
}

// nodeOf returns the node that an event is about, or "". The master wrote these keys.
func nodeOf(event events.Event) string {
	for _, key := range []string{"id", "new", "lost"} {
		v := event.Data().At(key)
		if items, _ := value.Items(v); len(items) == 1 {
			v = items[0]
		}
		if id, isText := v.(string); isText {
			return id
		}
	}
	return ""
}

// wake sees that a queue has a worker.
func (t *Triggers) wake(_ *store.Tx, q *queue) {
	if ctx := t.lifetime; ctx != nil && !q.working && len(q.reactions) > 0 {
		q.working = true
		t.working.Go(func() { t.work(ctx, q) })
	}
}

func (t *Triggers) work(ctx context.Context, q *queue) {
	for ctx.Err() == nil {
		var next *proto.Reaction
		t.Store.View(func(*store.Tx) {
			if q.working = len(q.reactions) > 0; q.working {
				next = q.reactions[0]
			}
		})
		if next == nil {
			return
		} else if !t.take(ctx, q, next) || ctx.Err() != nil {
			continue
		}
		t.Store.Submit(func(tx *store.Tx) {
			tx.Record(&proto.Record{Kind: &proto.Record_Reaction{Reaction: &proto.Reaction{Rule: q.rule, Node: q.node, Done: true}}})
		})
	}
}

// take does a reaction if it is its time, and otherwise waits a while. It reports whether the reaction is over.
func (t *Triggers) take(ctx context.Context, q *queue, reaction *proto.Reaction) bool {
	e := t.current.Load()
	at := slices.IndexFunc(e.Rules, func(rule *trigger.Rule) bool { return rule.Key() == q.rule })
	if at < 0 && len(e.Faults)+len(e.unread) > 0 {
		idle.Pause(ctx, retryAfter) // the rule may only be broken
		return false
	} else if at < 0 {
		// Deleting a rule is how an operator ends a storm.
		t.Store.View(func(*store.Tx) { t.dropped++ })
		return true
	}
	rule := e.Rules[at]
	limit := rate.Limit(float64(rule.Rate.Count) / rule.Rate.Period.Seconds())
	if q.pace == nil || q.pace.Limit() != limit || q.pace.Burst() != rule.Rate.Count {
		q.pace = rate.NewLimiter(limit, rule.Rate.Count)
	}
	if owed := 1 - q.pace.Tokens(); owed > 0 {
		idle.Pause(ctx, time.Duration(min(owed/float64(limit), retryAfter.Seconds())*float64(time.Second)))
		return false
	}
	select {
	case t.slots <- struct{}{}:
		defer func() { <-t.slots }()
	case <-ctx.Done():
		return false
	}
	snapshot, err := t.pins.since(ctx, t.Content, time.UnixMilli(reaction.TimeMs+1))
	if err != nil {
		if ctx.Err() == nil && t.warning.Allow() {
			t.Log.Error().Err(err).Msg("reactions wait until the tree can be read")
		}
		idle.Pause(ctx, retryAfter)
		return false
	}
	// A reaction that decides to do nothing is free, or a busy tag would use up the turns of the events that matter.
	if t.react(ctx, snapshot, rule, reaction) {
		q.pace.Allow()
	}
	return true
}

// tendQueues forgets those that are empty and rested, and tells of dropped events.
func (t *Triggers) tendQueues(tx *store.Tx) {
	for key, q := range t.queues {
		if !q.working && len(q.reactions) == 0 && (q.pace == nil || q.pace.Tokens() >= float64(q.pace.Burst())) {
			delete(t.queues, key)
		}
	}
	if count := t.dropped; count > 0 && t.warning.Allow() {
		t.dropped = 0
		longest := &queue{}
		for _, q := range t.queues {
			if len(q.reactions) > len(longest.reactions) {
				longest = q
			}
		}
		t.Log.Warn().Int("events", count).Str("rule", longest.rule).Str("node", longest.node).Msg("some events get no reaction, as too many wait or their rule is gone")
		t.Feed.Publish(tx, "orch/reactor/dropped", value.NewDict("count", count, "rule", longest.rule, "node", longest.node))
	}
}
