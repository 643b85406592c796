package check

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"
)

// How many minor versions Kubernetes lets a kubelet be behind an API server.
const maxKubeletLag = 3

// parse returns nil for what is no version. A vendor's suffix does not count.
func parse(text string) *version.Version {
	parsed, _ := version.ParseGeneric(text)
	return parsed
}

// AllowsVersion returns the reasons not to take the Upgraded minions to a version, or nil.
// Parts that are there already pass, so that a half-finished update can be run again.
func (c *Cluster) AllowsVersion(wanted string) error {
	members := c.members()
	if wanted == "" || !slices.ContainsFunc(members, func(m member) bool { return m.Upgraded }) {
		return nil
	}
	u := upgrade{members: members, to: parse(wanted)}
	if u.to == nil {
		return fmt.Errorf("%q is not a version of Kubernetes, such as 1.34.3", wanted)
	}
	u.movesAPI = slices.ContainsFunc(members, func(m member) bool { return m.Upgraded && u.isBehind(m.apiServer) })
	return errors.Join(u.downgrade(), u.skippedMinor(c.Releases), u.kubeletsAhead(), u.kubeletsLeftBehind())
}

type upgrade struct {
	members []member
	to      *version.Version
	// movesAPI is set if it changes the version of some API server.
	movesAPI bool
}

func (u upgrade) isBehind(text string) bool {
	at := parse(text)
	return at != nil && at.LessThan(u.to)
}

func (u upgrade) isAhead(text string) bool {
	at := parse(text)
	return at != nil && at.GreaterThan(u.to)
}

func (u upgrade) minorsBehind(text string) int {
	if at := parse(text); at != nil {
		return int(u.to.Minor()) - int(at.Minor())
	}
	return 0
}

// running lists the members with one of the versions that pick returns for which something holds.
func (u upgrade) running(pick func(member) []string, holds func(version string) bool) string {
	return those(u.members, func(m member) string {
		versions := pick(m)
		if at := slices.IndexFunc(versions, holds); at >= 0 {
			return fmt.Sprintf("%s (%s)", m.name(), versions[at])
		}
		return ""
	})
}

// bound returns the versions of m that the upgrade must be within one step of. API servers share etcd, so each one counts once any moves.
func (u upgrade) bound(m member) []string {
	switch {
	case m.Upgraded:
		return []string{m.apiServer, m.kubelet}
	case u.movesAPI:
		return []string{m.apiServer}
	}
	return nil
}

func (u upgrade) downgrade() error {
	if ahead := u.running(u.bound, u.isAhead); ahead != "" {
		return fmt.Errorf("going to Kubernetes %s would be a downgrade for %s; name a release with that version or a later one", u.to, ahead)
	}
	return nil
}

func (u upgrade) skippedMinor(releases []Release) error {
	gap := 0
	for _, m := range u.members {
		for _, at := range u.bound(m) {
			gap = max(gap, u.minorsBehind(at))
		}
	}
	if gap < 2 {
		return nil
	}
	remedy := fmt.Sprintf("add a release with %d.%d to the pillar releases, and update to that first", u.to.Major(), int(u.to.Minor())-gap+1)
	for _, release := range releases {
		if u.minorsBehind(release.Version) == gap-1 {
			remedy = fmt.Sprintf("update to %s first, with: --pillar release=%s", release.Version, release.Name)
		}
	}
	return fmt.Errorf("going to Kubernetes %s would skip a minor version on %s; %s",
		u.to, u.running(u.bound, func(at string) bool { return u.minorsBehind(at) > 1 }), remedy)
}

// kubeletsAhead leaves out the kubelets of control-plane nodes, which kubeadm itself takes one by one, each with its own API server.
func (u upgrade) kubeletsAhead() error {
	workers := named(u.members, func(m member) bool { return m.Upgraded && m.Role == Worker && u.isBehind(m.kubelet) })
	left := u.running(func(m member) []string {
		if m.Upgraded {
			return nil
		}
		return []string{m.apiServer}
	}, u.isBehind)
	if workers == "" || left == "" {
		return nil
	}
	return fmt.Errorf("the kubelet of %s would get to %s ahead of the API server of %s, which this run does not upgrade; update every control-plane node first, or in the same run",
		workers, u.to, left)
}

func (u upgrade) kubeletsLeftBehind() error {
	old := u.running(func(m member) []string {
		if m.Upgraded || m.node == nil {
			return nil
		}
		return []string{m.kubelet}
	}, func(at string) bool { return u.minorsBehind(at) > maxKubeletLag })
	if !u.movesAPI || old == "" {
		return nil
	}
	return fmt.Errorf("an API server at %s would be more than %d minor versions ahead of the kubelet of %s; update those first", u.to, maxKubeletLag, old)
}
