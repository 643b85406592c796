package master

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/version"
	"orch/master/internal/bus"
	"orch/master/internal/content"
	"orch/master/internal/store"
	"orch/proto"
)

const (
	statusSubject  = "master.status."
	statusTimeout  = 3 * time.Second
	statusInterval = 5 * time.Second
)

// peers is what the masters of a cluster tell each other outside the log. Nothing that must hold depends on it.
type peers struct {
	config  Config
	replica *bus.Replica
	active  *atomic.Bool
	trees   *content.Digester

	lastHeard sync.Map // a *proto.MasterStatus by name
}

func meetPeers(config Config, replica *bus.Replica, active *atomic.Bool) (*peers, error) {
	p := &peers{config: config, replica: replica, active: active, trees: &content.Digester{Config: config.trees()}}
	_, err := replica.Conn.Subscribe(statusSubject+config.Name, func(request *nats.Msg) {
		// Whoever gets no answer lists this master as unreachable.
		if answer, err := protobuf.Marshal(p.status()); err == nil {
			_ = request.Respond(answer)
		}
	})
	return p, err
}

func machineID() string {
	// A machine without one hosts no node that could be told by it.
	id, _ := os.ReadFile("/etc/machine-id")
	return strings.TrimSpace(string(id))
}

func describe(name, address string, active bool, trees *content.Digester) *proto.MasterInfo {
	// A tree that cannot be read is one that differs, and a job says why.
	digest, _ := trees.Digest()
	return &proto.MasterInfo{Name: name, Address: address, Reachable: true, Active: active, Version: version.Version, Tree: digest}
}

func (p *peers) status() *proto.MasterStatus {
	status := &proto.MasterStatus{
		Info:     describe(p.config.Name, p.config.addressOf(p.config.Name), p.active.Load(), p.trees),
		HostNode: p.config.HostNode, MachineId: machineID(), AdminFiles: map[string][]byte{},
	}
	status.Info.Behind = !status.Info.Active && (!p.replica.Current(store.LogStream) || !p.replica.Current(store.BlobStream))
	for _, name := range []string{adminKey, adminContext} {
		if data, err := os.ReadFile(p.config.path(name)); err == nil && status.Info.Active {
			status.AdminFiles[name] = data
		}
	}
	return status
}

// survey asks every master, in the order of their names.
func (p *peers) survey(ctx context.Context) []*proto.MasterStatus {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	var all []*proto.MasterStatus
	var asking sync.WaitGroup
	for _, name := range slices.Sorted(maps.Keys(p.config.Peers)) {
		status := &proto.MasterStatus{}
		all = append(all, status)
		asking.Go(func() {
			if answer, err := p.replica.Conn.RequestWithContext(ctx, statusSubject+name, nil); err != nil || protobuf.Unmarshal(answer.Data, status) != nil || status.Info.GetName() != name {
				status.Info = &proto.MasterInfo{Name: name, Address: p.config.addressOf(name)}
				return
			}
			p.lastHeard.Store(name, status)
		})
	}
	asking.Wait()
	return all
}

// watch has a standby follow the active master's admin.yaml, and say when its tree differs.
func (p *peers) watch(ctx context.Context) error {
	differed := false
	for wait := retryPause; pause(ctx, wait); {
		all := p.survey(ctx)
		at := slices.IndexFunc(all, func(status *proto.MasterStatus) bool { return status.GetInfo().GetActive() })
		if at < 0 {
			continue
		}
		active, own := all[at], p.status().Info
		if wait = statusInterval; own.Active {
			continue
		}
		if err := p.copyAdminFiles(active); err != nil {
			p.config.Log.Warn().Err(err).Msg("the active master's admin.yaml was not copied")
		}
		differs := own.Tree != active.Info.Tree
		if differs && !differed {
			p.config.Log.Warn().Str("active", active.Info.Name).Msg("this master's states or pillar differ from the active one's; after a takeover, new jobs would use these")
		} else if differed && !differs {
			p.config.Log.Info().Msg("this master's states and pillar match the active one's again")
		}
		differed = differs
	}
	return nil
}

func (p *peers) copyAdminFiles(active *proto.MasterStatus) (err error) {
	for _, name := range []string{adminKey, adminContext} {
		if data := active.AdminFiles[name]; data != nil {
			err = errors.Join(err, writeIfChanged(p.config.path(name), data))
		}
	}
	return err
}

// masters answers `orchctl masters`.
func (d *daemon) masters(ctx context.Context, _ *proto.Empty) (*proto.MasterList, error) {
	list := &proto.MasterList{}
	if d.member == nil {
		list.Masters = append(list.Masters, describe(d.config.Name, d.Bus.Address().String(), true, &content.Digester{Config: d.config.trees()}))
		return list, nil
	}
	for _, status := range d.member.peers.survey(ctx) {
		list.Masters = append(list.Masters, status.Info)
	}
	return list, nil
}

// otherHosts returns the nodes that the cluster's masters run on. The store's lock must be held.
func (d *daemon) otherHosts() (nodes []string) {
	if d.member != nil {
		for _, heard := range d.member.peers.lastHeard.Range {
			status := heard.(*proto.MasterStatus)
			nodes = append(nodes, d.Fleet.HostOf(status.HostNode, status.MachineId))
		}
	}
	return nodes
}
