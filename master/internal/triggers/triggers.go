// Package triggers has the master act unasked: on events, by the reactor, and on the time, by the schedule.
//
// What is to be done is stored first, with a random key. Whatever it starts has
// an idempotency key made from that, so doing it again after a crash starts nothing twice.
package triggers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/daemon/idle"
	"orch/internal/plan/trigger"
	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/internal/salt/source"
	"orch/master/internal/content"
	"orch/master/internal/events"
	"orch/master/internal/jobs"
	"orch/master/internal/store"
	"orch/proto"
)

const (
	tickInterval = 250 * time.Millisecond
	retryAfter   = 2 * time.Second
	mostRereads  = 10
)

// Config is the parts of the master that triggers use.
type Config struct {
	Store   *store.Store
	Feed    *events.Feed
	Jobs    *jobs.Board
	Content *content.Library
	Trees   *content.Trees
	Log     zerolog.Logger
	// Ignores, if set, reports whether an event is to start no reaction.
	Ignores func(*store.Tx, events.Event) bool
}

// Actor is who makes a call.
type Actor struct {
	// Name holds a space, so that it is no operator's.
	Name string
	// Operator, if set, makes the call instead, under its own rules.
	Operator string
}

// Act makes an operator's call.
type Act func(ctx context.Context, actor Actor, method wire.Method, request protobuf.Message) (protobuf.Message, error)

// Triggers is a store.Part.
type Triggers struct {
	Config
	act     Act
	working sync.WaitGroup

	loading sync.Mutex
	current atomic.Pointer[entries]
	pins    sharedPins

	slots   chan struct{}
	overall *rate.Limiter
	warning *rate.Limiter // of dropped events

	// The rest is guarded by the store's lock.
	lifetime  context.Context // nil until Run, and again once that has ended
	queues    map[queueKey]*queue
	waiting   load
	dropped   int // since the last warning
	schedules map[string]*proto.Schedule
	starting  map[string]bool // the schedules that a goroutine is working on
}

// entries is the files of entries as they were at one time. Nobody changes it.
type entries struct {
	*trigger.Set
	files  trigger.Files
	unread []error
}

// New returns triggers with nothing waiting, for the store to load.
func New(config Config) *Triggers {
	t := &Triggers{
		Config: config, slots: make(chan struct{}, concurrentReactions),
		overall: rate.NewLimiter(overallPerSecond, overallBurst), warning: rate.NewLimiter(rate.Every(warningInterval), 1),
		queues: map[queueKey]*queue{}, schedules: map[string]*proto.Schedule{}, starting: map[string]bool{},
	}
	t.current.Store(&entries{Set: &trigger.Set{}})
	t.Reload()
	t.Feed.Observe(t.eventSeen)
	return t
}

// Reload reads the entries again. It takes an edit only once that has stayed, since half an entry may lack its window or its test.
func (t *Triggers) Reload() {
	t.loading.Lock()
	defer t.loading.Unlock()
	last := t.current.Load()
	next := t.read(last)
	for range mostRereads {
		if next.equal(last) {
			return
		}
		time.Sleep(content.Quiet)
		earlier := next
		if next = t.read(last); next.equal(earlier) {
			next.Set = trigger.Parse(next.files, last.Taken)
			t.current.Store(next)
			return
		}
	}
}

func (e *entries) equal(other *entries) bool {
	return maps.Equal(e.files, other.files) && fmt.Sprint(e.unread) == fmt.Sprint(other.unread)
}

// read keeps the last text of a file that cannot be read, which must not count as the deletion of its rules.
func (t *Triggers) read(last *entries) *entries {
	layers, err := t.Trees.StateLayers()
	if err != nil {
		return &entries{files: last.files, unread: []error{err}}
	}
	files, unread := trigger.Read(layers...)
	for _, err := range unread {
		fault, _ := errors.AsType[*source.Error](err)
		for name, text := range last.files {
			if _, found := files[name]; !found && slices.Contains([]string{name, trigger.Dir}, fault.Position.File) {
				files[name] = text
			}
		}
	}
	return &entries{files: files, unread: unread}
}

// faults returns what is wrong with the entries, in the tree as it is now.
func (t *Triggers) faults(ctx context.Context) []error {
	e := t.current.Load()
	faults := slices.Concat(e.unread, e.Faults)
	layers, err := t.Trees.StateLayers()
	if err != nil {
		return faults // it is among them
	}
	for _, layer := range layers {
		faults = append(faults, trigger.Misplaced(layer)...)
	}
	if len(e.Rules)+len(e.Schedules) == 0 {
		return faults
	}
	snapshot, err := t.Content.PinFor(ctx, content.Highstate)
	if err != nil {
		return append(faults, err)
	}
	_, found := e.Check(snapshot.States)
	return append(faults, found...)
}

// inPillar names the schedules and rules that are where Salt has them.
func (t *Triggers) inPillar(ctx context.Context) (faults []error) {
	snapshot, err := t.Content.Glance(ctx)
	if err != nil {
		return []error{err}
	}
	for _, fault := range trigger.InPillar(snapshot.Pillar, snapshot.States, "schedule", "reactor") {
		faults = append(faults, fmt.Errorf("pillar: %w", fault))
	}
	return faults
}

// Report logs what is wrong with the entries.
func (t *Triggers) Report(ctx context.Context) {
	for _, fault := range t.faults(ctx) {
		t.Log.Error().Msg(firstLine(fault))
	}
	if e := t.current.Load(); len(e.files) > 0 {
		t.Log.Info().Int("rules", len(e.Rules)).Int("schedules", len(e.Schedules)).Msg("read " + trigger.Dir)
	}
}

// firstLine leaves out the line of the file that an error quotes.
func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return strings.ToValidUTF8(fmt.Sprintf("%.1000s", line), "?")
}

// Apply implements store.Part.
func (t *Triggers) Apply(_ *store.Tx, record *proto.Record, _ store.Ref) {
	switch kind := record.Kind.(type) {
	case *proto.Record_Reaction:
		t.applyReaction(kind.Reaction)
	case *proto.Record_Schedule:
		if t.schedules[kind.Schedule.Name] = kind.Schedule; kind.Schedule.Timing == "" {
			delete(t.schedules, kind.Schedule.Name)
		}
	case *proto.Record_Restored:
		// What was to be done when the backup was taken has probably been done since.
		clear(t.queues)
		t.waiting = load{}
		for _, schedule := range t.schedules {
			schedule.DueMs = 0
		}
	}
}

// Checkpoint implements store.Part.
func (t *Triggers) Checkpoint(_ *store.Tx, emit func(*proto.Record)) uint64 {
	for _, q := range t.queues {
		for _, reaction := range q.reactions {
			emit(&proto.Record{Kind: &proto.Record_Reaction{Reaction: reaction}})
		}
	}
	for _, schedule := range t.schedules {
		emit(&proto.Record{Kind: &proto.Record_Schedule{Schedule: schedule}})
	}
	return 0
}

// Run acts until ctx ends.
func (t *Triggers) Run(ctx context.Context, act Act) {
	t.Store.View(func(tx *store.Tx) {
		t.act, t.lifetime = act, ctx
		for _, q := range t.queues {
			t.wake(tx, q)
		}
	})
	for reported := t.current.Load(); ctx.Err() == nil; idle.Pause(ctx, tickInterval) {
		if t.Reload(); t.current.Load() != reported {
			reported = t.current.Load()
			t.working.Go(func() { t.Report(ctx) })
		}
		t.Store.Submit(func(tx *store.Tx) {
			t.tendQueues(tx)
			t.tendSchedules(ctx, tx, time.Now())
		})
	}
	t.Store.View(func(*store.Tx) { t.lifetime = nil })
	t.working.Wait()
}

// as makes an actor's calls. It asks until it is answered or refused, or ctx has ended.
func (t *Triggers) as(actor Actor) calls.Caller {
	return func(ctx context.Context, method wire.Method, request, answer protobuf.Message) error {
		response, err := t.act(ctx, actor, method, request)
		for errors.Is(err, wire.ErrUnavailable) && idle.Pause(ctx, retryAfter) {
			response, err = t.act(ctx, actor, method, request)
		}
		if err == nil {
			protobuf.Merge(answer, response)
		}
		return err
	}
}

// perform does an action, once for each key. It returns the job or the run that it started, if any.
func (t *Triggers) perform(ctx context.Context, actor Actor, action trigger.Action, key string) (job, run string, err error) {
	var startedJob *proto.JobRef
	var startedRun *proto.RunStartResponse
	switch {
	case action.Job != nil:
		request := protobuf.CloneOf(action.Job)
		request.IdempotencyKey = key
		startedJob, err = calls.JobsStart.Ask(ctx, t.as(actor), request)
	case action.Run != nil:
		request := protobuf.CloneOf(action.Run)
		request.IdempotencyKey = key
		startedRun, err = calls.RunsStart.Ask(ctx, t.as(actor), request)
	case action.KeyMethod == calls.KeysAccept.Method:
		err = t.accept(ctx, actor, action.Key)
	default:
		err = t.as(actor)(ctx, action.KeyMethod, &proto.Name{Name: action.Key.Id}, &proto.Key{})
	}
	if err != nil {
		return "", "", action.At.Errorf("%w", err)
	}
	return startedJob.GetJob(), startedRun.GetRun(), nil
}

// accept takes only a key that waits. For another, it would replace a node's roles or undo a rejection.
func (t *Triggers) accept(ctx context.Context, actor Actor, assignment *proto.Assignment) error {
	list, err := calls.KeysList.Ask(ctx, t.as(Actor{Name: actor.Name}), &proto.Empty{})
	decided := func(key *proto.Key) bool {
		return key.Id == assignment.Id && key.State != proto.KeyState_KEY_STATE_WAITING
	}
	if err == nil && !slices.ContainsFunc(list.Keys, decided) {
		_, err = calls.KeysAccept.Ask(ctx, t.as(actor), assignment)
	}
	return err
}
