package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"orch/internal/salt/value"
)

// pickRelease keeps a node that has joined at its own release.
func (n *node) pickRelease(ctx context.Context) error {
	n.release = value.Str(n.env.Pillar.At("release"))
	own, recorded := n.env.Grains.Get("release")
	adopting := value.Truthy(n.env.Pillar.At("kubernetes_adopting"))
	switch {
	case !n.joined && adopting:
		return fmt.Errorf("this node has no %s, so kubeadm did not set it up; take its role away, or leave it out with --limit", proofOf(n.Role))
	case !n.joined:
		return n.pickFirstRelease(ctx)
	case recorded:
		n.release = value.Str(own)
	case !adopting:
		return errors.New("this node is in a cluster that orch did not build, or has lost its grain release; record that with: orchctl run adopt")
	}
	return nil
}

// pickFirstRelease gives a new node the oldest release that the control plane runs, unless it is a replacement.
func (n *node) pickFirstRelease(ctx context.Context) error {
	masters, err := n.joinedMasters(ctx)
	if err != nil {
		return err
	}
	var running []any
	for _, facts := range masters {
		if facts.Has("adopted") {
			return fmt.Errorf("orch adds no node to a cluster that it adopted; join this one with kubeadm, and then run: orchctl run adopt --limit %s", n.env.ID)
		}
		running = append(running, facts.At("release"))
	}
	joinsAt := textOf(dictOf(n.env.Pillar.At("update")).At("joins_at"))
	names := n.Releases.Keys()
	oldest := slices.IndexFunc(names, func(name any) bool { return slices.Contains(running, name) })
	switch {
	case joinsAt != "":
		n.release = joinsAt
	case oldest >= 0:
		n.release = value.Str(names[oldest])
	case len(masters) > 0:
		return errors.New("the pillar releases no longer has the release that the control plane runs")
	}
	return nil
}

// joinedMasters returns what this cluster's control-plane nodes have published.
func (n *node) joinedMasters(ctx context.Context) (joined []*value.Dict, _ error) {
	found, err := n.mine(ctx, "(master) and G@cluster:"+cmp.Or(textOf(n.env.Grains.At("cluster")), "default"))
	if err != nil {
		return nil, err
	}
	byID := map[string]*value.Dict{}
	for id, facts := range found.All() {
		byID[value.Str(id)] = dictOf(facts)
	}
	for _, id := range slices.Sorted(maps.Keys(byID)) {
		address, _ := netip.ParseAddr(textOf(byID[id].At("address")))
		if !address.Is4() {
			return nil, fmt.Errorf(`%s has published no address under "kubernetes" in the mine; apply kubernetes.facts to it`, id)
		}
		if value.Truthy(byID[id].At("joined")) {
			joined = append(joined, byID[id])
		}
	}
	return joined, nil
}

func (n *node) versionOf(release string) string {
	return textOf(dictOf(n.Releases.At(release)).At("kubernetes"))
}

// pickVersion lets only an update change the version of a node that has joined.
func (n *node) pickVersion(ctx context.Context) error {
	n.version = n.versionOf(n.release)
	if n.version == "" {
		return fmt.Errorf("the pillar releases:%s:kubernetes is missing, and this node needs that release", n.release)
	} else if !n.joined {
		return nil
	}
	// In an update the grain names the release that the node is going to, and update:from the one that it leaves.
	origin := n.release
	if from, found := dictOf(n.env.Pillar.At("update")).Get("from"); found {
		origin = value.Str(from)
	}
	running := cmp.Or(textOf(n.published.At("version")), n.versionOf(origin), n.version)
	begun, err := n.has(ctx, upgradeMarker)
	switch {
	case err != nil:
		return err
	case origin == n.release && begun:
		return errors.New("an upgrade of this node has begun; finish it with: orchctl run update")
	case origin == n.release && running != n.version:
		return fmt.Errorf("this node runs Kubernetes %s, but the pillar releases:%s:kubernetes says %s; "+
			"a new version needs a new release, and a run of update that finishes", running, n.release, n.version)
	}
	n.behind = n.Role != "etcd" && (begun || running != n.version)
	return nil
}

// findPrograms sets the folder of kubeadm, kubelet and kubectl.
func (n *node) findPrograms(ctx context.Context) error {
	fromFiles := dictOf(n.Settings.At("files")).Has(n.version)
	switch {
	case fromFiles:
		n.bin = "/usr/local/bin"
	case value.Truthy(n.Settings.At("repository")):
		n.bin = "/usr/bin"
	default:
		return fmt.Errorf("the pillar kubernetes:files:%s is missing, and there is no kubernetes:repository", n.version)
	}
	if !n.adopted {
		return nil
	}
	kubelet, err := n.env.Call(ctx, "cmd.which", []any{"kubelet"}, nil)
	if err != nil {
		return err
	} else if !value.Truthy(kubelet) {
		return errors.New("there is no kubelet on the minion's PATH")
	}
	n.bin = beforeLast(value.Str(kubelet), "/")
	if !fromFiles && n.bin != "/usr/bin" && n.bin != "/bin" {
		return fmt.Errorf("the kubelet is in %s, where no package would replace it; give the programs in the pillar kubernetes:files:%s", n.bin, n.version)
	}
	return nil
}
