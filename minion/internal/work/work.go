// Package work takes a minion's jobs from the offer to the stored result.
package work

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/daemon/version"
	"orch/internal/rpc/wire"
	"orch/internal/salt/mark/secret"
	"orch/minion/internal/beacon"
	"orch/minion/internal/cache"
	"orch/minion/internal/grains"
	"orch/minion/internal/hooks"
	"orch/minion/internal/journal"
	"orch/minion/internal/runner"
	"orch/minion/internal/undo"
	"orch/proto"
)

// How long a minion that is stopping, or about to reboot, waits for the master to store a result that is in its journal.
const deliveryWait = 3 * time.Second

// Machine is what all minions in one process may share.
type Machine struct {
	Grains *grains.Machine
	Runner *runner.Runner
}

// NewMachine returns the machine that this process runs on.
func NewMachine() *Machine { return &Machine{Grains: grains.NewMachine(), Runner: runner.New()} }

// Master is the way to the master, as an uplink.Uplink gives it.
type Master interface {
	Call(ctx context.Context, method wire.Method, request, response protobuf.Message) error
	Tell(method wire.Method, request protobuf.Message) error
	AwaitOnline(ctx context.Context) bool
	Redial(ctx context.Context) bool
}

// Config is what a Worker works with.
type Config struct {
	ID            string
	Uplink        Master
	Journal       *journal.Journal
	Hooks         *hooks.File
	Undo          *undo.Store
	Cache         *cache.Cache
	Grains        *grains.Store
	BeaconsFile   string
	Runner        *runner.Runner
	DownloadDir   string
	RebootCommand string
	// StopTimeout is how long a running job may go on once the minion has been told to stop.
	StopTimeout time.Duration
	Log         zerolog.Logger
}

// Worker is an uplink.Minion.
type Worker struct {
	Config
	session string
	facts   facts
	upkeep  upkeep
	beacons *beacon.Set
	// ctx outlasts Run's, so that a job can finish while the minion stops.
	ctx    context.Context
	cancel context.CancelFunc
	// It holds at most one signal.
	queued chan struct{}
	// Each is held by one at a time: turn by a job that changes things, or by a call of states.
	turn, sendingEvent chan struct{}
	// stopping ends with Run's context.
	stopping context.Context
	stop     context.CancelFunc
	// first is what the last start has left to be done before any job. It has the turn until then.
	first []func()

	mu         sync.Mutex
	held       map[string]*job // until the master has its result
	queue      []*job          // of jobs that change things
	beat       *time.Timer
	beatIsSoon bool
}

type job struct {
	offer     *proto.Offer
	ctx       context.Context
	kill      context.CancelFunc
	running   bool // guarded by Worker.mu
	delivered chan struct{}
	secrets   secret.Set
	// lookAge is how old a look at the node may be, once the job has run.
	lookAge time.Duration
	// keptHook is set if it has added to the record of hooks.
	keptHook bool
	// reviewed is set if it applies a review.
	reviewed bool
	// recorder is nil for a job that only reads.
	recorder *undo.Recorder
}

// New returns a worker that owes the master these results.
func New(config Config, owed []*proto.Result) (*Worker, error) {
	w := &Worker{
		Config: config, session: rand.Text(),
		queued: make(chan struct{}, 1), held: map[string]*job{},
		turn: make(chan struct{}, 1), sendingEvent: make(chan struct{}, 1),
	}
	w.upkeep.due = make(chan struct{}, 1)
	if _, _, err := w.gather(sharedLook); err != nil {
		return nil, err
	}
	w.ctx, w.cancel = context.WithCancel(context.Background())
	w.stopping, w.stop = context.WithCancel(w.ctx)
	w.beat = time.AfterFunc(time.Hour, w.sendHeartbeat)
	w.beacons = w.newBeacons()
	w.beacons.Reload(w.ctx)
	w.first = w.takeUp(owed)
	w.turn <- struct{}{}
	return w, nil
}

// Run does jobs until ctx ends, and then finishes the one that it has begun.
func (w *Worker) Run(ctx context.Context) {
	defer w.cancel()
	defer context.AfterFunc(ctx, w.stop)()
	w.beatSoon()
	go w.watchGrains()
	for _, do := range w.first {
		do()
	}
	w.first = nil
	<-w.turn
	var last *job
	for j := w.dequeue(ctx); j != nil && w.awaitTurn(ctx, true) == nil; j = w.dequeue(ctx) {
		w.takeTurn(ctx, j)
		<-w.turn
		last = j
	}
	// States that were called for get as long to finish as a job does.
	select {
	case w.turn <- struct{}{}:
	case <-time.After(w.StopTimeout):
	}
	if last != nil {
		last.awaitDelivery()
	}
}

func (j *job) awaitDelivery() {
	select {
	case <-j.delivered:
	case <-time.After(deliveryWait):
	}
}

// Hello implements uplink.Minion.
func (w *Worker) Hello() *proto.Hello {
	hello := &proto.Hello{Session: w.session, Version: version.Version, Grains: w.grainsForHello()}
	w.mu.Lock()
	defer w.mu.Unlock()
	hello.Hooks = w.Hooks.Record()
	hello.Jobs = slices.Collect(maps.Keys(w.held))
	return hello
}

// Order implements uplink.Minion.
func (w *Worker) Order(order *proto.Order) {
	if told := order.GetHooks(); told != nil {
		go w.learnHooks(told)
		return
	}
	// Only once the job is held: a heartbeat that finds nothing to say is the last.
	defer w.beatSoon()
	if offer := order.GetOffer(); offer != nil {
		if j := w.hold(offer); j != nil && offer.Call != nil {
			w.admit(j)
		} else if j != nil {
			go w.fetchOffer(j)
		}
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if j := w.held[order.GetKill()]; j != nil {
		j.kill()
	}
}

func signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// hold returns nil for a job that the minion already has.
func (w *Worker) hold(offer *proto.Offer) *job {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.held[offer.Job] != nil {
		return nil
	}
	j := &job{offer: offer, delivered: make(chan struct{})}
	j.ctx, j.kill = context.WithCancel(w.ctx)
	w.held[offer.Job] = j
	return j
}

func (w *Worker) release(j *job) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if delete(w.held, j.offer.Job); len(w.held) == 0 {
		w.beatIsSoon = false
		w.beat.Stop()
	}
	j.kill()
	close(j.delivered)
}

func (w *Worker) fetchOffer(j *job) {
	var whole proto.Offer
	if err := w.Uplink.Call(j.ctx, wire.JobOffer, &proto.JobRef{Job: j.offer.Job}, &whole); err != nil {
		w.deliver(failure(j, err))
		w.release(j)
		return
	}
	j.offer.Call = whole.Call
	w.admit(j)
}

func (w *Worker) admit(j *job) {
	j.noteReviewed()
	if w.Runner.ReadOnly(j.offer.Call.GetFunction()) {
		go w.read(j)
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue = append(w.queue, j)
	signal(w.queued)
}

// dequeue returns nil once ctx has ended.
func (w *Worker) dequeue(ctx context.Context) *job {
	for ctx.Err() == nil {
		w.mu.Lock()
		if len(w.queue) > 0 {
			j := w.queue[0]
			w.queue = slices.Delete(w.queue, 0, 1)
			w.mu.Unlock()
			return j
		}
		w.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-w.queued:
		}
	}
	return nil
}
