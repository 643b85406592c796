package work

import (
	"context"
	"fmt"
	"sync"
	"time"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/minion/internal/undo"
	"orch/proto"
)

// node is the minion as one job sees it: a function.Node.
type node struct {
	worker   *Worker
	offer    *proto.Offer
	recorder *undo.Recorder
	// reloadTree, if set, runs the tree's _grains again.
	reloadTree func() error
	// upkeepBegan is zero for a job.
	upkeepBegan time.Time
	// treeTold is upkeep.treeTold from before its grains and pillar were taken.
	treeTold int

	mu    sync.Mutex
	after []func(context.Context) error
}

func checkOwnGrain(key string) error {
	if key == "id" || key == "roles" || key == "cluster" {
		return fmt.Errorf("the grain %s is assigned by the master; see `orchctl nodes set`", key)
	}
	return nil
}

func (n *node) SetGrain(key string, v any) error {
	if err := checkOwnGrain(key); err != nil {
		return err
	}
	grains, _, err := n.worker.gather(0)
	if err != nil {
		return err
	}
	grains = grains.Clone()
	grains.Set(key, v)
	// The master would refuse every later hello, and then no job could take the grain away.
	if encoded, err := wire.Marshal(grains); err != nil {
		return err
	} else if len(encoded) > wire.MaxGrains {
		return fmt.Errorf("with %s the grains would take %d bytes, and the limit is %d; keep large data in a file", key, len(encoded), wire.MaxGrains)
	}
	return n.worker.Grains.Set(key, v)
}

func (n *node) DeleteGrain(key string) error {
	if err := checkOwnGrain(key); err != nil {
		return err
	}
	return n.worker.Grains.Delete(key)
}

// ReloadGrains is what reload_grains needs.
func (n *node) ReloadGrains() (*value.Dict, error) {
	if n.reloadTree != nil {
		if err := n.reloadTree(); err != nil {
			return nil, err
		}
	}
	grains, _, err := n.worker.gather(0)
	if err != nil {
		return nil, err
	}
	return n.forJob(grains), nil
}

// forJob returns a copy of grains, with what the master has assigned over it.
func (n *node) forJob(grains *value.Dict) *value.Dict {
	grains = value.DeepCopy(grains)
	grains.Update(value.NewDict("id", n.worker.ID, "roles", value.ListOf(n.offer.Roles), "cluster", n.offer.Cluster))
	grains.Update(wire.DecodeDict(n.offer.Call.GetGrains()))
	return grains
}

func (n *node) CacheDir() string      { return n.worker.DownloadDir }
func (n *node) RebootCommand() string { return n.worker.RebootCommand }

func (n *node) UndoStore() *undo.Store       { return n.worker.Undo }
func (n *node) UndoRecorder() *undo.Recorder { return n.recorder }

func (n *node) AfterJob(action func(context.Context) error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.after = append(n.after, action)
}

// ending returns what was left to AfterJob, or nil.
func (n *node) ending() *ending {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.after) == 0 {
		return nil
	}
	return &ending{actions: n.after, bootID: n.worker.lastGrains().At("boot_id")}
}

// SendEvent is what event.send needs.
func (n *node) SendEvent(ctx context.Context, tag string, data *value.Dict) error {
	return n.worker.sendEvent(ctx, tag, data)
}

// Sign is what x509.certificate_managed needs.
func (n *node) Sign(ctx context.Context, request *proto.SignRequest) (*proto.SignResponse, error) {
	response := &proto.SignResponse{}
	return response, n.worker.Uplink.Call(ctx, wire.Sign, request, response)
}

// mine is a function.Mine.
type mine struct{ master Master }

func (m mine) Get(ctx context.Context, expression, name string) (*value.Dict, error) {
	var response proto.MineResponse
	err := m.master.Call(ctx, wire.MineGet, &proto.MineRequest{Target: expression, Name: name}, &response)
	return wire.DecodeDict(response.Data), err
}

func (m mine) Send(ctx context.Context, name string, data any) error {
	encoded, err := wire.Marshal(data)
	if err != nil {
		return err
	}
	// None encodes as no bytes, which must not read as a withdrawal.
	return m.master.Call(ctx, wire.MineSend, &proto.MineRequest{Name: name, Data: append([]byte{}, encoded...)}, &proto.Empty{})
}

func (m mine) Delete(ctx context.Context, name string) error {
	return m.master.Call(ctx, wire.MineSend, &proto.MineRequest{Name: name}, &proto.Empty{})
}
