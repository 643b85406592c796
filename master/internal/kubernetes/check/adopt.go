package check

import (
	"errors"
	"fmt"
	"slices"
)

// Adopts returns the reasons not to record a release on some minions, or nil.
func (c *Cluster) Adopts(release string, ids []string) error {
	members, wanted := c.members(), c.VersionOf(release)
	if parse(wanted) == nil {
		return fmt.Errorf("the release %s names no version of Kubernetes; set the pillar releases:%[1]s:kubernetes", release)
	}
	taken := func(m member) bool { return slices.Contains(ids, m.ID) }
	faults := []error{missingNodes(members, taken), wrongRoles(members, taken), c.surplusMasters(members)}
	if silent := named(members, func(m member) bool { return taken(m) && m.Silent }); silent != "" {
		faults = append(faults, fmt.Errorf("not connected, and so not checked: %s; start orch-minion there, or leave them out with --limit", silent))
	}
	if recorded := named(members, func(m member) bool { return taken(m) && m.Release != "" && m.Release != release }); recorded != "" {
		faults = append(faults, fmt.Errorf("another release than %s is recorded for %s; leave them out with --limit", release, recorded))
	}
	differs := func(text string) bool { return parse(text) != nil && !parse(text).EqualTo(parse(wanted)) }
	others := those(members, func(m member) string {
		switch {
		case !taken(m) || m.node == nil:
		case differs(m.kubelet):
			return fmt.Sprintf("the kubelet of %s is %s", m.ID, m.kubelet)
		case differs(m.apiServer):
			return fmt.Sprintf("the API server of %s is %s", m.ID, m.apiServer)
		}
		return ""
	})
	if others != "" {
		faults = append(faults, fmt.Errorf("the release %s has Kubernetes %s, but %s; name a release with that version, as in --pillar release=NAME, and part nodes that differ with --limit",
			release, wanted, others))
	}
	return errors.Join(faults...)
}

// Warnings returns what the operator should know of a cluster, though it stops no run.
func (c *Cluster) Warnings() []string {
	if strangers := named(c.members(), func(m member) bool { return m.ID == "" }); strangers != "" {
		return []string{"no minion with the role master or pool runs on " + strangers + ", which no plan will update"}
	}
	return nil
}
