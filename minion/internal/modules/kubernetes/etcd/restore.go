package etcd

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"orch/internal/kubernetes/quorum"
	"orch/internal/salt/function"
	"orch/minion/internal/process"
)

const (
	// etcd keeps everything in this folder of its data folder, and passes over others.
	// Those below are beside it, since the data folder is often a mount point.
	liveFolder     = "member"
	preparedFolder = "restored"
	asideFolder    = "before-restore-20060102T150405.000Z" // a time layout
	// revisionBump is for the writes since the snapshot, if no member can say how far they went.
	revisionBump = 1_000_000_000
)

type prepareArgs struct {
	Snapshot string `arg:"snapshot,required" doc:"The snapshot's path on this node."`
	Etcdutl  string `arg:"etcdutl" doc:"A program on the node to unpack it with. By default that of the member's image is run, through containerd."`
	host
}

func prepareRestore(ctx context.Context, env *function.Env, args prepareArgs) (any, error) {
	p, dir, g, err := args.restorable()
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(args.Snapshot)
	if err != nil || !filepath.IsAbs(args.Snapshot) {
		return nil, fmt.Errorf("this node has no snapshot %q; give a whole path, such as etcd.snapshots returns", args.Snapshot)
	} else if err := verify(args.Snapshot); err != nil || env.Test {
		return predicted, err
	}
	prepared := filepath.Join(dir, preparedFolder)
	if err := errors.Join(os.RemoveAll(prepared), os.MkdirAll(prepared, 0o700), needRoom(dir, uint64(info.Size()))); err != nil {
		return nil, err
	}
	// Watchers hold revisions from after the snapshot. With the new ones past those, and all before
	// them compacted, each is told to list afresh. An earlier restore may have raised them a lot.
	now, _ := g.status(ctx, g.endpoints...) // The member may well be down.
	bump := revisionBump + now.Header.Revision
	options := []string{
		"--name=" + p.flag("name"), "--initial-advertise-peer-urls=" + p.flag("initial-advertise-peer-urls"),
		"--initial-cluster=" + initialCluster(quorum.Report{self(p)}),
		// A new token makes a new cluster, which no member with the old data can talk to.
		"--initial-cluster-token=" + rand.Text(),
		"--bump-revision=" + strconv.FormatUint(bump, 10), "--mark-compacted",
	}
	if err := args.unpack(ctx, p.image().Value, prepared, options); err != nil {
		return nil, errors.Join(err, os.RemoveAll(prepared))
	}
	return "unpacked " + args.Snapshot + " in " + prepared, nil
}

func (a prepareArgs) unpack(ctx context.Context, image, into string, options []string) (err error) {
	if a.Etcdutl != "" {
		_, err = process.Output(ctx, append([]string{a.Etcdutl, "snapshot", "restore", a.Snapshot, "--data-dir=" + into}, options...)...)
		return err
	}
	if strings.ContainsAny(a.Snapshot+into, ",\"\n") {
		return fmt.Errorf("containerd cannot mount a path with a comma, a quote or a line break; rename %q", a.Snapshot)
	}
	// Kubernetes' images of etcd 3.5 have no etcdutl, and the etcdctl of 3.6 cannot restore.
	for _, program := range []string{"etcdutl", "etcdctl"} {
		_, err = process.Output(ctx, append([]string{"ctr", "--namespace", "k8s.io", "run", "--rm",
			"--mount", "type=bind,options=rbind:ro,dst=/snapshot.db,src=" + a.Snapshot,
			"--mount", "type=bind,options=rbind:rw,dst=/restored,src=" + into,
			"--", image, "orch-restore-" + rand.Text(), program, "snapshot", "restore", "/snapshot.db", "--data-dir=/restored"}, options...)...)
		if err == nil || !strings.Contains(err.Error(), "executable file") {
			break
		}
	}
	return err
}

// restorable returns what each part of a restore needs: the member, its data folder and the way to it.
func (h host) restorable() (p *pod, dir string, g *gateway, err error) {
	if p, err = h.member(); err == nil {
		dir, err = p.dataDir()
	}
	if err == nil {
		g, err = h.gateway()
	}
	return p, dir, g, err
}

// self is the member that a manifest describes.
func self(p *pod) quorum.Member {
	return quorum.Member{Name: p.flag("name"), PeerURLs: p.urls("initial-advertise-peer-urls")}
}

func initialCluster(members quorum.Report) string {
	var entries []string
	for _, m := range members {
		for _, peer := range m.PeerURLs {
			entries = append(entries, m.Name+"="+peer)
		}
	}
	return strings.Join(entries, ",")
}

// setAside keeps the old data of a member that has stopped.
func setAside(p *pod, dir string) error {
	if !p.stopped || len(p.processes()) > 0 {
		return errors.New("this node's etcd member is running, so its data is left alone; to restore a snapshot, use: orchctl run etcd.restore")
	}
	err := rename(filepath.Join(dir, liveFolder), filepath.Join(dir, time.Now().UTC().Format(asideFolder)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

type restoreArgs struct {
	LeftOut []string `arg:"left_out" doc:"The addresses of nodes that take no part. It refuses if a member answers at one."`
	patience
	host
}

// restore can be repeated: the prepared folder stays, empty, once its data is in place.
func restore(ctx context.Context, env *function.Env, args restoreArgs) (any, error) {
	p, dir, g, err := args.restorable()
	if err != nil || env.Test {
		return predicted, err
	}
	if err := g.needDead(ctx, args.LeftOut); err != nil {
		return nil, err
	}
	prepared := filepath.Join(dir, preparedFolder)
	waiting, err := os.ReadDir(prepared)
	if err != nil {
		return nil, fmt.Errorf("no snapshot has been prepared (%w); start with: orchctl run etcd.restore", err)
	}
	if len(waiting) > 0 {
		if err := setAside(p, dir); err != nil {
			return nil, err
		} else if err := rename(filepath.Join(prepared, liveFolder), filepath.Join(dir, liveFolder)); err != nil {
			return nil, err
		}
	}
	if err := p.move(args.running(p.name)); err != nil {
		return nil, err
	}
	return "restored etcd, and kept the old data in " + dir, args.until(ctx, func() error { return g.read(ctx, g.endpoints...) })
}

// needDead refuses members that have outlived their minions. With the old data they would be a second cluster.
func (g *gateway) needDead(ctx context.Context, addresses []string) error {
	own, err := url.Parse(g.endpoints[0])
	if err != nil {
		return err
	}
	for _, address := range addresses {
		if _, err := g.status(ctx, "https://"+net.JoinHostPort(address, own.Port())); err == nil {
			return fmt.Errorf("an etcd member still runs at %s, whose node the run leaves out; power that node off, and resume the run", address)
		}
	}
	return nil
}

type rejoinArgs struct {
	Endpoints []string `arg:"endpoints,required" doc:"The client URLs of the restored member."`
	patience
	host
}

// rejoin has etcd itself send the data, so the snapshot never leaves its node. It can be repeated.
func rejoin(ctx context.Context, env *function.Env, args rejoinArgs) (any, error) {
	p, dir, g, err := args.restorable()
	if err != nil || env.Test {
		return predicted, err
	}
	own := g.endpoints
	g.endpoints = args.Endpoints
	if p.stopped {
		// etcd takes no new member until the last one has been connected for some seconds.
		if err := args.until(ctx, func() error { return g.admit(ctx, p) }); err != nil {
			return nil, err
		} else if err := setAside(p, dir); err != nil {
			return nil, err
		} else if err := p.save(); err != nil {
			return nil, err
		} else if err := p.move(args.running(p.name)); err != nil {
			return nil, err
		}
	}
	return "joined the restored etcd, and kept the old data in " + dir, args.until(ctx, func() error {
		members, at, err := g.find(ctx, p)
		switch {
		case err != nil:
			return err
		case at < 0:
			return errors.New("this member runs, but not in the restored etcd; start again with: orchctl run etcd.restore")
		case members[at].Learner:
			if err := g.change(ctx, g.endpoints, "promote", members[at].ID); err != nil {
				return err
			}
		}
		return g.read(ctx, own...)
	})
}

// find returns the members, and the place among them of the one that a manifest describes, or -1.
func (g *gateway) find(ctx context.Context, p *pod) (quorum.Report, int, error) {
	members, err := g.members(ctx)
	return members, slices.IndexFunc(members, func(m quorum.Member) bool { return slices.Contains(m.PeerURLs, self(p).PeerURLs[0]) }), err
}

// admit makes a member a learner, which has no vote to lose if it fails to start, and tells its manifest whom it joins.
func (g *gateway) admit(ctx context.Context, p *pod) error {
	members, at, err := g.find(ctx, p)
	if err == nil && at < 0 {
		if _, err = call[struct{}](ctx, g, g.endpoints, "cluster/member/add", fields{"peerURLs": self(p).PeerURLs, "isLearner": true}); err == nil {
			members, at, err = g.find(ctx, p)
		}
	}
	switch {
	case err != nil:
		return err
	case at < 0:
		return errors.New("etcd does not list the member that it has just added")
	case members[at].Name != "":
		return errors.New("this member has been in that etcd already, and keeps its data; start it with etcd.start")
	}
	members[at] = self(p)
	p.setFlag("initial-cluster", initialCluster(members))
	p.setFlag("initial-cluster-state", "existing")
	return nil
}
