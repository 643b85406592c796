package replace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"orch/internal/plan/migration"
	"orch/internal/rpc/wire"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
	"orch/orchestrate"
	"orch/proto"
)

// Survey asks the operator's cloud and the cluster how they stand, and puts in the run's preview what is
// left to replace on the way to its release. The nodes of spared keep their machines.
func Survey(ctx context.Context, env *step.Env, spared []string) error {
	// The commands run as root on a node that the operator may have no right to.
	if _, given := value.Lookup(wire.DecodeDict(env.Run.Request.Pillar), "update:replace", ":"); given {
		return errors.New("update:replace cannot be given with --pillar; put it in the pillar's files")
	}
	preview := env.Run.Preview
	c, err := openCloud(env)
	if err != nil {
		return err
	}
	s := survey{settings: c.settings, pillar: env.Pillar, cluster: env.Cluster, release: preview.Release, spared: spared, nodes: map[string]orchestrate.Node{}}
	for _, node := range env.Fleet.Nodes() {
		s.nodes[node.ID] = node
	}
	if s.machines, err = c.list(ctx); err != nil {
		return err
	} else if s.begun, err = client.ReadRecords[handover](ctx, client.Of(env), handovers); err != nil {
		return err
	}
	return s.decide(preview)
}

// survey is all that the replacement is decided from.
type survey struct {
	settings
	pillar           *value.Dict
	cluster, release string
	spared           []string
	// nodes are those of every cluster, by ID.
	nodes    map[string]orchestrate.Node
	machines []machine
	// begun holds the places whose replacement has begun and not ended.
	begun map[string]handover
}

func (s survey) decide(preview *proto.RunPreview) (err error) {
	replacement := &proto.Replacement{}
	if preview.Warnings, err = s.unlisted(); err != nil {
		return err
	}
	behind := ""
	for _, role := range []string{master, pool} {
		slots, left, err := s.slots(role, replacement)
		if err != nil {
			return err
		} else if behind != "" && len(slots) > 0 {
			return fmt.Errorf("new workers would be ahead of the control-plane node %s, which the run leaves out; take the control plane first, with --limit master", behind)
		}
		replacement.Slots, behind = append(replacement.Slots, slots...), left
	}
	preview.Replacement = replacement
	return nil
}

// unlisted refuses a control-plane node that the cloud does not report, and warns of any other node that stays behind.
func (s survey) unlisted() (warnings []string, err error) {
	for _, id := range slices.Sorted(maps.Keys(s.nodes)) {
		node := s.nodes[id]
		switch {
		case node.Grains.At("cluster") != s.cluster || s.isListed(id):
		case client.IsControlPlane(node):
			return nil, fmt.Errorf("the command list does not report the control-plane node %s. If its machine is gone, first run: orchctl run remove --pillar remove:nodes=%[1]s", id)
		case (hasRole(node, pool) || hasRole(node, "etcd")) && migration.Release(node.Grains) != s.release:
			warnings = append(warnings, "the command list does not report "+id+", so it stays at its release")
		}
	}
	return warnings, nil
}

func (s survey) isListed(name string) bool {
	return slices.ContainsFunc(s.machines, func(m machine) bool { return m.name == name })
}

// slots returns the places of a role that need work: first those with no working machine, and then the old ones.
// It adds the role's tally to replacement, and names an old machine that is spared, if there is one.
func (s survey) slots(role string, replacement *proto.Replacement) (slots []*proto.Slot, left string, err error) {
	listed := slices.DeleteFunc(slices.Clone(s.machines), func(m machine) bool { return m.role != role })
	slices.SortFunc(listed, func(a, b machine) int { return a.index - b.index })
	missing, err := s.missing(role, listed)
	if err != nil {
		return nil, "", err
	}
	for _, at := range missing {
		slots = append(slots, s.slot(at))
	}
	var old []*proto.Slot
	done := 0
	for _, m := range listed {
		slot, err := s.judge(m)
		switch _, begun := s.begun[m.String()]; {
		case err != nil:
			return nil, "", err
		case slot == nil:
			done++
		case slot.Old != "" && slices.Contains(s.spared, m.name):
			left = m.name
		case slot.Old == "" || begun:
			slots = append(slots, slot)
		default:
			old = append(old, slot)
		}
	}
	slots, total := append(slots, old...), len(listed)+len(missing)
	replacement.Tallies = append(replacement.Tallies, tally(role, done, total, len(missing), len(slots)))
	for _, slot := range slots {
		if err := s.checkSlot(slot, total); err != nil {
			return nil, "", err
		}
	}
	return slots, left, nil
}

func tally(role string, done, total, missing, taken int) string {
	line := fmt.Sprintf("%s: %d of %d done, %d left", map[string]string{master: "control-plane nodes", pool: "workers"}[role], done, total, total-done)
	if missing > 0 {
		line += fmt.Sprintf(", %d of them missing", missing)
	}
	if spared := total - done - taken; spared > 0 {
		line += fmt.Sprintf(", %d of them not in this run", spared)
	}
	return line
}

// missing returns the places that have no machine and should: those that a run has emptied and, until
// there are as many control-plane nodes as the pillar expects, the lowest free ones.
func (s survey) missing(role string, listed []machine) (missing []place, err error) {
	isFree := func(at place) bool {
		return !slices.Contains(missing, at) && !slices.ContainsFunc(listed, func(m machine) bool { return m.place == at })
	}
	for key := range s.begun {
		keyRole, index, _ := strings.Cut(key, "-")
		if at, valid := parsePlace(keyRole, index); valid && at.role == role && isFree(at) {
			missing = append(missing, at)
		}
	}
	slices.SortFunc(missing, func(a, b place) int { return a.index - b.index })
	if role != master {
		return missing, nil
	}
	written, _ := value.Lookup(s.pillar, "kubernetes:masters", ":")
	expected, _ := written.(int)
	switch {
	case expected < 1 || expected > maxMasters:
		return nil, fmt.Errorf("the pillar kubernetes:masters must say how many control-plane nodes there should be, from 1 to %d, so that a missing one can be told", maxMasters)
	case len(listed) > expected:
		return nil, fmt.Errorf("the command list reports %d control-plane machines, and the pillar kubernetes:masters expects %d; delete those that are too many, or raise the number", len(listed), expected)
	}
	for at := (place{role, s.FirstIndex}); len(listed)+len(missing) < expected; at.index++ {
		if isFree(at) {
			missing = append(missing, at)
		}
	}
	return missing[:expected-len(listed)], nil
}

// maxMasters keeps a slip in the pillar from creating machines by the hundred.
const maxMasters = 15

// slot returns the work of creating a machine in a place.
func (s survey) slot(at place) *proto.Slot {
	name := strings.NewReplacer("{cluster}", s.cluster, "{role}", at.role, "{index}", strconv.Itoa(at.index), "{release}", s.release).Replace(s.Name)
	handed := s.begun[at.String()]
	slot := &proto.Slot{Role: at.role, Index: uint32(at.index), Name: name, Roles: handed.Roles, Origin: handed.Release}
	if len(slot.Roles) == 0 {
		slot.Roles = []string{at.role}
	}
	return slot
}

// judge returns what is left to do about a machine, or nil. One that is silent, or has not enrolled, is still there.
func (s survey) judge(m machine) (*proto.Slot, error) {
	node, enrolled := s.nodes[m.name]
	joined := enrolled && client.ClaimedName(node) != "" && node.Grains.At("kubernetes_joined") != false
	switch {
	case enrolled && node.Grains.At("cluster") != s.cluster:
		return nil, fmt.Errorf("the command list reports %s, which is not in the cluster %s; have it report only the machines of $MACHINE_CLUSTER", m.name, s.cluster)
	case enrolled && (client.IsControlPlane(node) != (m.role == master) || !hasRole(node, m.role)):
		return nil, fmt.Errorf("the command list reports %s as %s, and its node has the roles %s; make the two agree", m.name, m.role, strings.Join(roles(node), ", "))
	case joined:
		// It may have been updated in place since it was created.
		m.release = cmp.Or(migration.Release(node.Grains), m.release)
	}
	handed, begun := s.begun[m.String()]
	slot := s.slot(m.place)
	if enrolled {
		slot.Roles = roles(node)
	}
	switch {
	case m.release == s.release && joined && !begun:
		return nil, nil
	case m.release == s.release:
		slot.Name = m.name
		return slot, nil
	case !enrolled && handed.Old != m.name:
		return nil, fmt.Errorf("the command list reports %s, which is not a node, so it cannot be drained; enrol it, or delete its machine yourself", m.name)
	}
	slot.Old, slot.OldIsNode, slot.Origin = m.name, enrolled, m.release
	return slot, s.checkLeap(m)
}

// checkLeap refuses a downgrade, and a control-plane node that would skip a minor version.
func (s survey) checkLeap(m machine) error {
	releases, err := migration.ReadReleases(s.pillar)
	switch {
	case err != nil:
		return err
	case releases.Index(m.release) < 0:
		return fmt.Errorf(`%s is at the release %q, which is not in the pillar "releases" (%s); add it there`, m.name, m.release, releases)
	}
	from, fromErr := s.kubernetesOf(m.release)
	to, toErr := s.kubernetesOf(s.release)
	switch {
	case fromErr != nil || toErr != nil:
		return errors.Join(fromErr, toErr)
	case releases.Index(m.release) > releases.Index(s.release) || to.LessThan(from):
		return fmt.Errorf(`%s is at %s, and going to %s would be a downgrade; raise the pillar "release"`, m.name, m.release, s.release)
	case m.role == master && to.Minor() > from.Minor()+1:
		return fmt.Errorf("%s would go from Kubernetes %s to %s, which skips a minor version; first update to a release with 1.%d", m.name, from, to, from.Minor()+1)
	}
	return nil
}

func (s survey) kubernetesOf(release string) (*version.Version, error) {
	key := "releases:" + release + ":kubernetes"
	written, _ := value.Lookup(s.pillar, key, ":")
	parsed, err := version.ParseSemantic(value.Str(written))
	if err != nil {
		return nil, fmt.Errorf("the pillar %s must be a version like 1.33.4", key)
	}
	return parsed, nil
}

// checkSlot refuses what could not be finished once the old machine is gone.
func (s survey) checkSlot(slot *proto.Slot, ofRole int) error {
	const inPlace = "update it in place: orchctl run update --pillar update:strategy=upgrade --limit "
	_, enrolled := s.nodes[slot.Name]
	isOwn := slices.ContainsFunc(s.machines, func(m machine) bool { return m.name == slot.Name && m.place == placeOf(slot) })
	switch err := target.ValidateNewID(slot.Name); {
	case err != nil:
		return fmt.Errorf("the pillar update:replace:name: %w", err)
	case !isOwn && (enrolled || s.isListed(slot.Name)):
		return fmt.Errorf("a new machine would be named %s, and that name is taken; change the pillar update:replace:name or, if that node is gone, run: orchctl run remove --pillar remove:nodes=%[1]s", slot.Name)
	case slot.Old == "":
	case s.nodes[slot.Old].HostsMaster:
		return fmt.Errorf("%s is a host of orch-master, and is never replaced; %s%[1]s", slot.Old, inPlace)
	case slot.Old == s.Runner:
		return fmt.Errorf("%s runs the commands of update:replace, and is never replaced; %s%[1]s", slot.Old, inPlace)
	case slot.Role == master && ofRole < 2:
		return fmt.Errorf("%s is the only control-plane node, so the cluster would go with it; raise the pillar kubernetes:masters, or %s%[1]s", slot.Old, inPlace)
	}
	return nil
}

func placeOf(slot *proto.Slot) place { return place{slot.Role, int(slot.Index)} }

func roles(node orchestrate.Node) (names []string) {
	items, _ := value.Items(node.Grains.At("roles"))
	for _, role := range items {
		names = append(names, value.Str(role))
	}
	return names
}

func hasRole(node orchestrate.Node, role string) bool { return slices.Contains(roles(node), role) }
