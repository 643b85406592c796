// Package notify posts to webhooks when something needs an operator.
//
// A notification is recorded in the commit of what it tells of, and stays in the log until its
// webhook has taken it. It holds only what any operator may see: names and statuses. Whatever a
// node or a template has written may quote pillar, and is left out.
package notify

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
	"orch/master/internal/drift"
	"orch/master/internal/events"
	"orch/master/internal/fleet"
	"orch/master/internal/jobs"
	"orch/master/internal/store"
	"orch/proto"
)

const (
	runSucceeded  = "run.succeeded"
	runFailed     = "run.failed"
	runAborted    = "run.aborted"
	runWaiting    = "run.waiting"
	reviewWaiting = "review.waiting"
	nodeDrifted   = "node.drifted"
	nodeLost      = "node.lost"
	nodeReturned  = "node.returned"
)

// types returns what a webhook may ask for.
func types() []string {
	return []string{runSucceeded, runFailed, runAborted, runWaiting, reviewWaiting, nodeDrifted, nodeLost, nodeReturned}
}

// A text names this many nodes, and counts the rest.
const namedNodes = 10

// Runs is what a notifier asks of the driver.
type Runs interface {
	Brief(tx *store.Tx, run string) *proto.RunView
	AwaitsReboot(tx *store.Tx, node string) bool
}

// Config is the webhooks, and the parts of the master that are watched.
type Config struct {
	Webhooks []Webhook
	// LostAfter is how long a node may be away before it is lost.
	LostAfter time.Duration
	Store     *store.Store
	Clock     *store.Clock
	Feed      *events.Feed
	Fleet     *fleet.Fleet
	Jobs      *jobs.Board
	Drift     *drift.Survey
	Runs      Runs
	Log       zerolog.Logger
}

// Notifier is a store.Part.
type Notifier struct {
	Config
	queues map[string]*queue          // by webhook, also for one that the settings no longer have
	alerts map[string]map[string]bool // by type: the nodes that the webhooks have been told of

	// The rest is not in checkpoints.
	rebootedMs map[string]int64 // when each node last took a job to reboot
	strayed    map[string]bool  // the nodes that have drifted since the last look, even if they are clean again
	lookedAt   time.Duration
}

// New returns a notifier with nothing pending, for the store to load.
func New(config Config) *Notifier {
	n := &Notifier{
		Config: config, queues: map[string]*queue{}, alerts: map[string]map[string]bool{nodeLost: {}, nodeDrifted: {}},
		rebootedMs: map[string]int64{}, strayed: map[string]bool{},
	}
	if len(n.Webhooks) > 0 {
		n.Feed.Observe(n.eventSeen)
		n.Jobs.Observe(n.jobEnded)
	}
	return n
}

// Apply implements store.Part.
func (n *Notifier) Apply(tx *store.Tx, record *proto.Record, _ store.Ref) {
	switch kind := record.Kind.(type) {
	case *proto.Record_Notice:
		n.queueOf(tx, kind.Notice.Webhook).apply(kind.Notice)
	case *proto.Record_Restored:
		// They may have gone out after the backup was taken.
		clear(n.queues)
	default:
		n.applyToNodes(record)
	}
}

// Checkpoint implements store.Part.
func (n *Notifier) Checkpoint(_ *store.Tx, emit func(*proto.Record)) uint64 {
	for _, q := range n.queues {
		for _, d := range q.pending {
			emit(&proto.Record{Kind: &proto.Record_Notice{Notice: d.notice}})
		}
	}
	for kind, nodes := range n.alerts {
		if len(nodes) > 0 {
			emit(alertRecord(&proto.NodeAlert{Type: kind, Raised: slices.Collect(maps.Keys(nodes))}))
		}
	}
	return 0
}

// Run posts until ctx ends. Each webhook has a goroutine, so a slow one holds up nothing else.
func (n *Notifier) Run(ctx context.Context) {
	n.Store.Submit(n.tendOrphans)
	var posting sync.WaitGroup
	for _, webhook := range n.Webhooks {
		posting.Go(func() { n.deliver(ctx, webhook) })
	}
	posting.Wait()
}

func newNotice(webhook, kind, text string, data *value.Dict) *proto.Notice {
	encoded, _ := value.JSON(data) // names and numbers cannot fail
	return &proto.Notice{
		Id: "msg_" + rand.Text(), Webhook: webhook, Type: kind, TimeMs: time.Now().UnixMilli(),
		Text: strings.ToValidUTF8(text, "?"), Data: encoded,
	}
}

// tell records a notification for each webhook that wants it.
func (n *Notifier) tell(tx *store.Tx, kind, text string, data *value.Dict) {
	for _, webhook := range n.Webhooks {
		if slices.Contains(webhook.events, kind) {
			n.enqueue(tx, newNotice(webhook.name, kind, text, data))
		}
	}
}

// some names the first few nodes of a list.
func some(nodes []string) string {
	if len(nodes) > namedNodes {
		return fmt.Sprintf("%s and %d more", strings.Join(nodes[:namedNodes], ", "), len(nodes)-namedNodes)
	}
	return strings.Join(nodes, ", ")
}

// List returns how each webhook stands.
func (n *Notifier) List() (*proto.WebhookList, error) {
	list := &proto.WebhookList{}
	return list, n.Store.Update(func(tx *store.Tx) error {
		for _, webhook := range n.Webhooks {
			q, shown := n.queueOf(tx, webhook.name), webhook.shown()
			shown.Pending, shown.Failure = uint32(len(q.pending)), q.failure
			list.Webhooks = append(list.Webhooks, shown)
		}
		return nil
	})
}

func (w Webhook) shown() *proto.Webhook {
	return &proto.Webhook{Name: w.name, Format: w.format, Events: w.events}
}

// Test posts to a webhook once, and returns how that went.
func (n *Notifier) Test(ctx context.Context, operator string, name *proto.Name) (*proto.Webhook, error) {
	var names []string
	for _, webhook := range n.Webhooks {
		if names = append(names, webhook.name); webhook.name != name.Name {
			continue
		}
		shown := webhook.shown()
		text := fmt.Sprintf("%s is trying the webhook %s of orch.", operator, webhook.name)
		if _, err := webhook.post(ctx, newNotice(webhook.name, "webhook.test", text, value.NewDict("operator", operator))); err != nil {
			shown.Failure = err.Error()
		}
		return shown, ctx.Err()
	}
	hint := cmp.Or(suggest.Hint(name.Name, names), "; `orchctl webhooks list` shows those that the master read at its start")
	return nil, store.NotFound("there is no webhook of that name" + hint)
}
