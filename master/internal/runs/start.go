package runs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/internal/salt/mark/secret"
	"orch/master/internal/fleet"
	"orch/master/internal/jobs"
	"orch/master/internal/store"
	"orch/orchestrate"
	"orch/proto"
)

const idLength = 6

// Preview says what a run would do, and changes nothing.
func (d *Driver) Preview(ctx context.Context, request *proto.RunRequest, permits ...Permit) (*proto.RunPreview, error) {
	_, started, _, err := d.prepare(ctx, request, permits)
	return started.GetPreview(), err
}

func (d *Driver) prepare(ctx context.Context, request *proto.RunRequest, permits []Permit) (*survey, *proto.RunStarted, []string, error) {
	cluster, err := d.onlyCluster(request.Cluster)
	if err != nil {
		return nil, nil, nil, err
	}
	d.awaitMinions(ctx)
	s, err := d.survey(ctx, cluster, request, nil)
	if err != nil {
		return nil, nil, nil, err
	}
	reached := map[string]bool{}
	s.Reaches = func(nodes []string) {
		for _, id := range nodes {
			reached[id] = true
		}
	}
	if request.Review {
		s.noteRenders()
	}
	started, locks, err := orchestrate.Prepare(s.World, request)
	if err != nil {
		return nil, nil, nil, s.setting.mask(err)
	}
	started.Trees = s.setting.snapshot.Pinned()
	if started.StandIn, err = wire.Encode(s.setting.grains); err != nil {
		return nil, nil, nil, err
	}
	if request.Review {
		s.noteForReview(started, reached)
	}
	for _, permit := range permits {
		if err := permit(d.answerable(started), d.nodesAmong(reached)); err != nil {
			return nil, nil, nil, err
		}
	}
	if err := checkEnvironment(request, s.setting.snapshot, d.nodesAmong(reached)); err != nil {
		return nil, nil, nil, err
	}
	if err := d.noteHolds(started, reached); err != nil {
		return nil, nil, nil, err
	}
	if err := conflict(s.locks, locks, nil); err != nil {
		return nil, nil, nil, err
	}
	return s, started, locks, d.checkStart(ctx, s.setting, started)
}

// onlyCluster returns the cluster that is named, or else the only one.
func (d *Driver) onlyCluster(named string) (string, error) {
	clusters, err := d.clusters(named)
	if err != nil {
		return "", err
	} else if len(clusters) > 1 {
		return "", fmt.Errorf("a run is about one cluster; name one of %s with --cluster", strings.Join(clusters, ", "))
	}
	return clusters[0], nil
}

func (s *setting) mask(err error) error {
	if err == nil {
		return nil
	}
	var secrets secret.Set
	secrets.Add(s.secrets...)
	return fmt.Errorf("%s", secrets.Mask(err.Error()))
}

// awaitMinions waits for the minions that have not found the master in its first seconds, or are moving to another.
func (d *Driver) awaitMinions(ctx context.Context) {
	began := d.Clock.Now()
	expected := func(node *fleet.Node) bool {
		if node.Moving {
			return d.Clock.Now() < min(node.LeftAt, began)+fleet.MoveGrace
		}
		return node.Session == "" && d.Clock.Now() < d.Clock.Grace()
	}
	for ctx.Err() == nil && slices.ContainsFunc(d.Fleet.Census().Nodes, expected) {
		time.Sleep(store.Tick / 4)
	}
}

// conflict refuses nodes that a run other than own holds.
func conflict(locks map[string]*run, nodes []string, own *run) error {
	for _, node := range nodes {
		if holder := locks[node]; holder != nil && holder != own {
			return fmt.Errorf("%s is being changed by run %s; wait for it with `orchctl runs watch %[2]s`, or end it with `orchctl runs abort %[2]s`", node, holder.id)
		}
	}
	return nil
}

// Start starts a run, unless the request's idempotency key has started one.
func (d *Driver) Start(ctx context.Context, operator string, request *proto.RunRequest, permits ...Permit) (response *proto.RunStartResponse, err error) {
	cluster, _ := d.onlyCluster(request.Cluster) // prepare reports it
	defer d.holdAdmission(cluster)()
	err = d.Store.Update(func(tx *store.Tx) error {
		known := d.byKey[request.IdempotencyKey]
		if known == nil {
			return nil
		} else if known.summary.Operator != operator {
			return jobs.ErrOthersKey
		} else if err := d.load(tx, known); err != nil {
			return err
		}
		response = &proto.RunStartResponse{Run: known.id, Preview: known.machine.Started().Preview}
		return nil
	})
	if err != nil || response != nil {
		return response, err
	}
	if err := d.Store.RoomForJob(); err != nil {
		return nil, err
	}
	s, started, locks, err := d.prepareReviewed(ctx, request, permits)
	if err != nil {
		return nil, err
	} else if err := orchestrate.CheckConsent(started); err != nil {
		return nil, err
	} else if _, err := protobuf.Marshal(started); err != nil {
		return nil, fmt.Errorf("the run cannot be recorded: %w", err)
	}
	err = d.Store.Update(func(tx *store.Tx) error {
		if err := d.admit(s, locks, nil); err != nil {
			return err
		}
		d.forgetOld(tx)
		d.endDoubts(tx, started)
		for started.Run == "" || d.runs[started.Run] != nil {
			started.Run = jobs.NewID(idLength)
		}
		r := &run{id: started.Run, locks: map[string]bool{}, machine: orchestrate.New(d.vocabulary), setting: func() (*setting, error) { return s.setting, nil }}
		d.runs[r.id], d.history = r, append(d.history, r)
		d.recordReview(tx, operator, started)
		d.take(tx, fact{run: r, entry: &proto.RunEntry{Operator: operator, Fact: &proto.RunEntry_Started{Started: started}},
			record: &proto.RunRecord{Locks: locks, Snapshots: []string{started.Snapshot}, Keys: keys(request.IdempotencyKey)}})
		return nil
	})
	return &proto.RunStartResponse{Run: started.Run, Preview: started.Preview}, err
}

// holdAdmission keeps other runs of a cluster from starting or resuming until it is released.
func (d *Driver) holdAdmission(cluster string) (release func()) {
	held, _ := d.admitting.LoadOrStore(cluster, &sync.Mutex{})
	held.(*sync.Mutex).Lock()
	return held.(*sync.Mutex).Unlock
}

func (d *Driver) admit(s *survey, nodes []string, own *run) error {
	if err := conflict(d.locks, nodes, own); err != nil {
		return err
	}
	return conflict(s.locks, nodes, own)
}

func keys(key string) []string {
	if key == "" {
		return nil
	}
	return []string{key}
}
