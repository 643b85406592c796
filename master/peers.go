package master

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/daemon/datadir"
	"orch/internal/daemon/idle"
	"orch/internal/daemon/version"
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
	member  *member
	replica *bus.Replica
	trees   *content.Digester

	lastHeard sync.Map // a *proto.MasterStatus by name
}

func meetPeers(m *member, replica *bus.Replica) (*peers, error) {
	p := &peers{config: m.config, member: m, replica: replica, trees: &content.Digester{Config: m.config.trees()}}
	_, err := replica.Conn.Subscribe(statusSubject+p.config.Name, func(request *nats.Msg) {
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

func (c Config) describe(address string, active bool, trees *content.Digester) *proto.MasterInfo {
	// A tree that cannot be read is one that differs, and a job says why.
	digest, _ := trees.Digest()
	return &proto.MasterInfo{
		Name: c.Name, Address: address, Reachable: true, Active: active, Version: version.Version, Tree: digest,
		TimeMs: time.Now().UnixMilli(), Disk: datadir.Disk(c.DataDir),
	}
}

func (p *peers) status() *proto.MasterStatus {
	status := &proto.MasterStatus{
		Info:     p.config.describe(p.config.addressOf(p.config.Name), p.member.active.Load(), p.trees),
		HostNode: p.config.HostNode, MachineId: machineID(), AdminFiles: map[string][]byte{}, Acknowledged: p.member.files.Acknowledged(),
		Carries: p.member.gate.IsOpen(),
	}
	status.Info.Behind = !status.Info.Active && p.behind()
	if damage := p.member.damage.Load(); damage != nil {
		status.Info.Damage = damage.text
	}
	for _, name := range []string{adminKey, adminContext} {
		if data, err := os.ReadFile(p.config.path(name)); err == nil && status.Info.Active {
			status.AdminFiles[name] = data
		}
	}
	return status
}

func (p *peers) behind() bool {
	return !p.replica.Current(store.LogStream) || !p.replica.Current(store.BlobStream)
}

func (p *peers) ask(ctx context.Context, name string) *proto.MasterStatus {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	status := &proto.MasterStatus{}
	answer, err := p.replica.Conn.RequestWithContext(ctx, statusSubject+name, nil)
	if err != nil || protobuf.Unmarshal(answer.Data, status) != nil || status.Info.GetName() != name {
		return &proto.MasterStatus{Info: &proto.MasterInfo{Name: name, Address: p.config.addressOf(name)}}
	}
	p.lastHeard.Store(name, status)
	return status
}

// survey asks every master, in the order of their names.
func (p *peers) survey(ctx context.Context) []*proto.MasterStatus {
	all := make([]*proto.MasterStatus, len(p.config.Peers))
	var asking sync.WaitGroup
	for i, name := range slices.Sorted(maps.Keys(p.config.Peers)) {
		asking.Go(func() { all[i] = p.ask(ctx, name) })
	}
	asking.Wait()
	return all
}

// acknowledged returns the last sequence that this master, or one that it has heard from, knows to have been acknowledged.
func (p *peers) acknowledged() uint64 {
	last := p.member.files.Acknowledged()
	for _, heard := range p.lastHeard.Range {
		last = max(last, heard.(*proto.MasterStatus).Acknowledged)
	}
	return last
}

// watch has a standby follow the active master's admin.yaml, and say when its tree differs.
func (p *peers) watch(ctx context.Context) error {
	differed := false
	for wait := retryPause; idle.Pause(ctx, wait); {
		all := p.survey(ctx)
		at := slices.IndexFunc(all, isActive)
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
	// The active master reports a key that is damaged.
	if seed, sent := active.AdminFiles[adminKey]; sent && !isKey(seed) {
		return nil
	}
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
		only := d.config.describe(d.bus.Address().String(), true, &content.Digester{Config: d.config.trees()})
		for _, node := range d.Fleet.Census().Nodes {
			if node.Connected() {
				only.Nodes++
			}
		}
		list.Masters = append(list.Masters, only)
		return list, nil
	}
	all, carried := d.member.peers.Load().survey(ctx), d.hub.Carried()
	for _, status := range all {
		status = protobuf.CloneOf(status) // lastHeard has it too
		status.Info.Nodes = uint32(carried[status.Info.Name])
		list.Masters = append(list.Masters, status.Info)
	}
	return list, nil
}

// otherHosts returns the nodes that the cluster's masters run on.
func (d *daemon) otherHosts(tx *store.Tx) (nodes []string) {
	if d.member != nil {
		for _, heard := range d.member.peers.Load().lastHeard.Range {
			status := heard.(*proto.MasterStatus)
			nodes = append(nodes, d.Fleet.HostOf(tx, status.HostNode, status.MachineId))
		}
	}
	return nodes
}
