package check

import (
	"errors"
	"fmt"
	"slices"

	"orch/proto"
)

// Change is what a run is to do to the minions that are Upgraded or Drained.
type Change struct {
	// Version is the one that they are upgraded to, or empty.
	Version string
	// Force is set if drains override disruption budgets.
	Force bool
	// Leaving is set if they go for good. They may then be dead, half gone or too many.
	Leaving bool
}

// Allows returns every reason to refuse a change, each with its remedy, or nil.
func (c *Cluster) Allows(change Change) error {
	members := c.members()
	taken := func(m member) bool { return m.Upgraded || m.Drained }
	// A replacement that was cut short may have deleted the Node already.
	kept := func(m member) bool { return taken(m) && !m.Replaced }
	faults := []error{missingNodes(members, kept), wrongRoles(members, taken), c.surplusMasters(members), c.AllowsVersion(change.Version), c.Etcd}
	if change.Leaving {
		// One that is taken for a worker would leave its member in etcd.
		faults = []error{wrongRoles(members, func(m member) bool { return taken(m) && m.Role != ControlPlane })}
	}
	if !change.Force {
		faults = append(faults, c.hopelessEvictions(members))
	}
	return errors.Join(faults...)
}

// Preview returns what a change would do, without the add-ons.
func (c *Cluster) Preview(change Change) *proto.KubernetesPreview {
	members := c.members()
	preview := &proto.KubernetesPreview{UnmanagedPods: c.unmanagedPods(members)}
	for _, m := range members {
		if m.ID == "" || m.kubelet == "" {
			continue
		}
		versions := &proto.NodeVersion{Node: m.ID, Current: m.kubelet, Wanted: m.kubelet}
		if (m.Upgraded || m.Replaced) && change.Version != "" {
			versions.Wanted = change.Version
		}
		preview.Versions = append(preview.Versions, versions)
	}
	return preview
}

func missingNodes(members []member, matters func(member) bool) error {
	var faults []error
	for _, m := range members {
		switch {
		case m.node != nil || m.Role == EtcdHost || !matters(m):
		case m.NodeName == "":
			faults = append(faults, fmt.Errorf("%s: %w; or leave it out with --limit", m.ID, m.Unnamed))
		default:
			faults = append(faults, fmt.Errorf("%s has no Node: its kubelet is %s, which the cluster does not have; restart that kubelet to register it again, or leave it out with --limit", m.ID, m.NodeName))
		}
	}
	return firstOf(faults)
}

// wrongRoles refuses a control-plane node that would be taken in the workers' window, and the reverse.
func wrongRoles(members []member, matters func(member) bool) error {
	var faults []error
	for _, m := range members {
		switch {
		case m.node == nil || !matters(m):
		case m.Role != ControlPlane && m.apiServer != "":
			faults = append(faults, fmt.Errorf("%s is a control-plane node, and lacks the role master; give it with: orchctl nodes set %[1]s --role master", m.ID))
		case m.Role == ControlPlane && m.apiServer == "":
			faults = append(faults, fmt.Errorf("%s has the role master, and runs no API server; if it is a worker, say so with: orchctl nodes set %[1]s --role pool", m.ID))
		}
	}
	return firstOf(faults)
}

func (c *Cluster) surplusMasters(members []member) error {
	masters := slices.DeleteFunc(slices.Clone(members), func(m member) bool { return !m.isControlPlane() })
	if c.Masters == 0 || len(masters) <= c.Masters {
		return nil
	}
	return fmt.Errorf("there are %d control-plane nodes (%s), and the pillar kubernetes:masters expects %d; take the extra ones out with `orchctl run remove`, or raise the pillar",
		len(masters), those(masters, member.name), c.Masters)
}
