// Package runs drives runs: it records each fact in the master's log, and then does
// what package orchestrate asks for.
//
// A method that takes a *store.Tx is called inside it. Any other takes the
// store's lock itself.
package runs

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rs/zerolog"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/plan"
	"orch/internal/plan/migration"
	"orch/master/internal/content"
	"orch/master/internal/events"
	"orch/master/internal/fleet"
	"orch/master/internal/jobs"
	"orch/master/internal/step"
	"orch/master/internal/store"
	"orch/orchestrate"
	"orch/proto"
)

// Finished runs are kept until one of these is passed.
const (
	keptRuns    = 200
	keptEntries = 500_000
	keptFor     = 90 * 24 * time.Hour
)

// Config is the parts of the master that runs use.
type Config struct {
	Store      *store.Store
	Sealer     *store.Sealer
	Clock      *store.Clock
	Fleet      *fleet.Fleet
	Feed       *events.Feed
	Jobs       *jobs.Board
	Content    *content.Library
	Extensions []step.Extension
	// CutOff ends the connection of a node whose key is gone.
	CutOff func(node string)
	// OtherHosts returns the nodes that the other masters of a cluster run on.
	OtherHosts func(*store.Tx) []string
	// Patience is how long a node may take to answer a job.
	Patience time.Duration
	Log      zerolog.Logger
}

// Driver is every run that the master knows, and the ledger. It is a store.Part.
type Driver struct {
	Config
	lifetime   context.Context
	vocabulary *plan.Vocabulary
	shared     sync.Map // a *step.Shared for each cluster
	// admitting has a *sync.Mutex for each cluster, held from the look at the fleet until a
	// run has started or resumed, so that no other run can come and go between the two.
	admitting sync.Map

	runs    map[string]*run
	history []*run // oldest first
	active  map[string]*run
	byKey   map[string]*run
	locks   map[string]*run // by node
	ledger  migration.Ledger

	// The rest is not stored, and starts afresh with the master.
	facts    []fact // those that arrived while another was being taken
	taking   bool
	keepers  map[string]bool // the nodes whose minions keep their own record of hooks
	alarms   map[*alarm]bool
	awaiting map[string]map[*alarm]bool // by node

	operations map[string]context.CancelCauseFunc // those under way, by ask
	calls      map[string]chan<- *proto.Outcome   // the jobs that they wait for
}

type run struct {
	id        string
	entries   [][]byte // encrypted
	summary   *proto.RunSummary
	locks     map[string]bool
	snapshots []string
	keys      []string
	held      bool // it came from a backup, and nothing is done for it until it is resumed or aborted

	// The rest is not stored. machine is nil until needed, and is never nil while the run is active.
	machine *orchestrate.Run
	news    chan struct{} // closed at the next fact; nil while nobody waits
	setting func() (*setting, error)
}

func (r *run) isActive() bool { return r.summary.GetEndedMs() == 0 }

// New returns a driver with no runs, for the store to load. Its work in the background ends with lifetime.
func New(lifetime context.Context, config Config) *Driver {
	d := &Driver{
		Config: config, lifetime: lifetime, vocabulary: vocabularyOf(config.Extensions),
		runs: map[string]*run{}, active: map[string]*run{}, byKey: map[string]*run{},
		keepers: map[string]bool{}, locks: map[string]*run{}, alarms: map[*alarm]bool{}, awaiting: map[string]map[*alarm]bool{},
		operations: map[string]context.CancelCauseFunc{}, calls: map[string]chan<- *proto.Outcome{},
	}
	d.Jobs.Observe(d.callEnded)
	d.Jobs.Observe(d.jobEnded)
	d.Feed.Observe(d.eventSeen)
	d.Fleet.Observe(fleet.Observer{Changed: d.nodeChanged, Held: d.nodeHeld})
	d.Fleet.Observe(fleet.Observer{Changed: d.noteRelease, Removed: func(_ *store.Tx, id string) { delete(d.keepers, id) }})
	return d
}

// Apply implements store.Part.
func (d *Driver) Apply(tx *store.Tx, record *proto.Record, _ store.Ref) {
	if record.GetRestored() {
		d.holdRunning(tx)
		d.doubtNodes(tx)
	}
	change := record.GetRun()
	for _, entry := range change.GetLedger() {
		d.ledger.Record(entry)
	}
	if change.GetRun() == "" {
		return
	}
	r := d.runs[change.Run]
	if change.Forget {
		d.remove(r)
		return
	}
	if r == nil {
		r = &run{id: change.Run, locks: map[string]bool{}}
		d.runs[r.id], d.history = r, append(d.history, r)
	}
	r.entries = append(r.entries, change.Entries...)
	r.snapshots = append(r.snapshots, change.Snapshots...)
	for _, key := range change.Keys {
		r.keys, d.byKey[key] = append(r.keys, key), r
	}
	if change.Summary != nil {
		r.summary = change.Summary
	}
	if change.Held != nil || !r.isActive() {
		d.hold(tx, r, change.GetHeld())
	}
	d.settleLocks(r, change.Locks)
}

// settleLocks has a run hold its nodes for as long as it is active.
func (d *Driver) settleLocks(r *run, added []string) {
	for _, node := range added {
		r.locks[node] = true
	}
	switch was := d.active[r.id] != nil; {
	case r.isActive() && !was:
		d.active[r.id], added = r, slices.Collect(maps.Keys(r.locks))
	case !r.isActive():
		delete(d.active, r.id)
		maps.DeleteFunc(d.locks, func(_ string, holder *run) bool { return holder == r })
		return
	}
	for _, node := range added {
		if d.locks[node] == nil {
			d.locks[node] = r
		}
	}
}

func (d *Driver) remove(r *run) {
	for _, key := range r.keys {
		delete(d.byKey, key)
	}
	delete(d.runs, r.id)
	d.history = slices.DeleteFunc(d.history, func(other *run) bool { return other == r })
}

// Checkpoint implements store.Part.
func (d *Driver) Checkpoint(_ *store.Tx, emit func(*proto.Record)) uint64 {
	for _, r := range d.history {
		// A node that an active run once changed may be another's by now.
		locks := slices.DeleteFunc(slices.Collect(maps.Keys(r.locks)), func(node string) bool { return r.isActive() && d.locks[node] != r })
		emit(wrap(&proto.RunRecord{Run: r.id, Entries: r.entries, Summary: r.summary, Locks: locks, Snapshots: r.snapshots, Keys: r.keys, Held: new(r.held)}))
	}
	emit(wrap(&proto.RunRecord{Ledger: slices.Collect(d.ledger.All())}))
	return 0
}

func wrap(record *proto.RunRecord) *proto.Record {
	return &proto.Record{Kind: &proto.Record_Run{Run: record}}
}

// Recover takes up the runs that were active when the master stopped. It follows the store's Load.
func (d *Driver) Recover(tx *store.Tx) {
	for _, r := range slices.Clone(d.history) {
		if !r.isActive() {
			continue
		}
		if err := d.load(tx, r); err != nil {
			d.Log.Error().Err(err).Str("run", r.id).Msg("the run cannot be taken up again, and has failed")
			summary := protobuf.CloneOf(r.summary)
			summary.Status, summary.EndedMs = proto.RunStatus_RUN_STATUS_FAILED, time.Now().UnixMilli()
			tx.Record(wrap(&proto.RunRecord{Run: r.id, Summary: summary}))
			d.announce(tx, r)
		}
	}
	for _, r := range slices.Collect(maps.Values(d.active)) {
		if r.held {
			d.pauseHeld(tx, r)
			continue
		}
		d.Log.Info().Str("run", r.id).Msg("taking up the run again")
		for _, ask := range r.machine.Open() {
			d.serve(tx, r, ask)
		}
	}
}

// load replays a run's journal, unless that has been done.
func (d *Driver) load(_ *store.Tx, r *run) (err error) {
	if r.machine == nil {
		r.machine, err = d.replay(r.entries)
	}
	if err != nil {
		return fmt.Errorf("run %s: %w", r.id, err)
	}
	return nil
}

// warm loads a finished run ahead of need. That of a large fleet takes seconds, which is too long to hold the lock.
func (d *Driver) warm(id string) {
	var r *run
	var entries [][]byte
	d.Store.View(func(*store.Tx) {
		if r = d.runs[strings.ToUpper(id)]; r != nil && r.machine == nil {
			entries = r.entries
		}
	})
	if entries == nil {
		return
	}
	machine, _ := d.replay(entries) // load tries again, and reports why not
	d.Store.View(func(*store.Tx) {
		if r.machine == nil && len(r.entries) == len(entries) {
			r.machine = machine
		}
	})
}

func (d *Driver) replay(entries [][]byte) (*orchestrate.Run, error) {
	journal := make([]*proto.RunEntry, len(entries))
	for i, sealed := range entries {
		plain, err := d.Sealer.Unseal(sealed)
		if journal[i] = new(proto.RunEntry); err == nil {
			err = protobuf.Unmarshal(plain, journal[i])
		}
		if err != nil {
			return nil, err
		}
	}
	return orchestrate.Replay(d.vocabulary, journal)
}

// find returns a run with its machine loaded.
func (d *Driver) find(tx *store.Tx, id string) (*run, error) {
	r := d.runs[strings.ToUpper(id)]
	if r == nil {
		return nil, store.NotFound(fmt.Sprintf("there is no run %q; `orchctl runs list` shows those that are kept", id))
	}
	return r, d.load(tx, r)
}

// forgetOld drops the finished runs that are past retention, and the machines of the others.
func (d *Driver) forgetOld(tx *store.Tx) {
	for _, r := range expired(d.history, time.Now()) {
		if !d.Jobs.ReviewKeeps(tx, r.id) {
			tx.Record(wrap(&proto.RunRecord{Run: r.id, Forget: true}))
		}
	}
	for _, r := range d.history {
		if !r.isActive() {
			r.machine, r.setting = nil, nil
		}
	}
}

// expired returns the runs that are past retention. The latest finished one never is.
func expired(history []*run, now time.Time) []*run {
	var old []*run
	kept, entries := 0, 0
	for _, r := range slices.Backward(history) {
		if r.isActive() {
			continue
		}
		kept, entries = kept+1, entries+len(r.entries)
		if kept > 1 && (kept > keptRuns || entries > keptEntries || now.Sub(time.UnixMilli(r.summary.EndedMs)) > keptFor) {
			old = append(old, r)
		}
	}
	return old
}

// Snapshots returns those that runs hold which may yet go on.
func (d *Driver) Snapshots(*store.Tx) []string {
	var held []string
	for _, r := range d.history {
		if r.isActive() || r.summary.Status == proto.RunStatus_RUN_STATUS_FAILED {
			held = append(held, r.snapshots...)
		}
	}
	return held
}
