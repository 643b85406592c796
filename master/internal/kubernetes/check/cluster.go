// Package check decides whether a run may go ahead on a Kubernetes cluster. The rules, which are the methods of [Cluster], do no I/O.
package check

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
)

const (
	controlPlaneLabel = "node-role.kubernetes.io/control-plane"
	// How many nodes or pods one message names.
	maxNames = 10
)

// The annotations in which a Node has the name and the UID of its old self, until its rename is over.
const (
	RenamedFrom    = "orch/renamed-from"
	RenamedFromUID = "orch/renamed-from-uid"
)

// Role is what a minion is to the cluster.
type Role string

// The roles, as the operator assigns them.
const (
	ControlPlane Role = "master"
	Worker       Role = "pool"
	EtcdHost     Role = "etcd"
)

// Minion is a minion that has a Role, and what the run would do to it.
type Minion struct {
	ID   string
	Role Role
	// Release is its grain, or empty.
	Release string
	// NodeName is the name in its kubelet's certificate. It is empty where Unnamed says why.
	NodeName string
	Unnamed  error
	// Silent is set if it is not connected.
	Silent bool
	// Unfinished is set if an update has begun to take it from its Release.
	Unfinished bool

	Upgraded, Drained bool
	// Replaced is set if a new machine is to take its place.
	Replaced bool
}

// Release is an entry of the pillar "releases".
type Release struct{ Name, Version string }

// Cluster is one cluster at one moment.
type Cluster struct {
	Minions []Minion
	Nodes   []corev1.Node
	Pods    []corev1.Pod
	Budgets []policyv1.PodDisruptionBudget
	// Etcd is what is wrong with etcd and its remedy, or nil.
	Etcd error

	Releases []Release
	// Masters is the pillar kubernetes:masters, or 0.
	Masters int
}

// member is a minion with its Node. One of the two may be missing.
type member struct {
	Minion
	node *corev1.Node
	// kubelet and apiServer are versions, or empty where it has none.
	kubelet, apiServer string
}

// name is the minion's ID, by which the operator knows it, unless there is only a Node.
func (m member) name() string {
	if m.ID == "" {
		return "the Node " + m.node.Name
	}
	return m.ID
}

func (m member) isControlPlane() bool { return m.Role == ControlPlane || m.apiServer != "" }

// members returns the minions, and then the Nodes that have none.
func (c *Cluster) members() []member {
	byName := map[string]*corev1.Node{}
	for i := range c.Nodes {
		byName[c.Nodes[i].Name] = &c.Nodes[i]
	}
	var members []member
	names, addresses := map[string]bool{}, map[string]bool{}
	apiServers := c.apiServers()
	for _, minion := range c.Minions {
		switch node := byName[minion.NodeName]; {
		case node != nil:
			members = append(members, newMember(minion, node, apiServers))
			names[node.Name], addresses[addressOf(node)] = true, true
		case minion.Role == EtcdHost:
			members = append(members, member{Minion: minion, kubelet: c.VersionOf(minion.Release)})
		default:
			members = append(members, member{Minion: minion})
		}
	}
	for i := range c.Nodes {
		// A machine that is being renamed has two Nodes for a while, and the new one has no address at first.
		node := &c.Nodes[i]
		if twin := addressOf(node) != "" && addresses[addressOf(node)] || names[node.Annotations[RenamedFrom]]; !names[node.Name] && !twin {
			members = append(members, newMember(Minion{}, node, apiServers))
		}
	}
	return members
}

func newMember(minion Minion, node *corev1.Node, apiServers map[string]string) member {
	m := member{Minion: minion, node: node, kubelet: strings.TrimPrefix(node.Status.NodeInfo.KubeletVersion, "v"), apiServer: apiServers[node.Name]}
	// An API server that has no pod just now is at least as new as its kubelet.
	if _, labelled := node.Labels[controlPlaneLabel]; labelled && m.apiServer == "" {
		m.apiServer = m.kubelet
	}
	return m
}

// apiServers returns the version of each API server by its Node's name. Unlike the server, its pod answers also while it is down.
func (c *Cluster) apiServers() map[string]string {
	versions := map[string]string{}
	for i := range c.Pods {
		pod := &c.Pods[i]
		if pod.Namespace != "kube-system" || pod.Labels["component"] != "kube-apiserver" || !isStatic(pod) || len(pod.Spec.Containers) == 0 {
			continue
		}
		image, _, _ := strings.Cut(pod.Spec.Containers[0].Image, "@")
		if tag := strings.TrimPrefix(image[strings.LastIndex(image, ":")+1:], "v"); parse(tag) != nil {
			versions[pod.Spec.NodeName] = tag
		}
	}
	return versions
}

func addressOf(node *corev1.Node) string {
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			return address.Address
		}
	}
	return ""
}

// VersionOf returns the version of Kubernetes in a release, or "".
func (c *Cluster) VersionOf(release string) string {
	if at := slices.IndexFunc(c.Releases, func(r Release) bool { return r.Name == release }); at >= 0 {
		return c.Releases[at].Version
	}
	return ""
}

// those lists the members that describe has words for.
func those(members []member, describe func(member) string) string {
	var texts []string
	for _, m := range members {
		if text := describe(m); text != "" {
			texts = append(texts, text)
		}
	}
	if len(texts) > maxNames {
		return fmt.Sprintf("%s and %d more", strings.Join(texts[:maxNames], ", "), len(texts)-maxNames)
	}
	return strings.Join(texts, ", ")
}

// named lists the names of the members for which something holds.
func named(members []member, holds func(member) bool) string {
	return those(members, func(m member) string {
		if holds(m) {
			return m.name()
		}
		return ""
	})
}

// firstOf joins the first errors, and counts the rest.
func firstOf(faults []error) error {
	if len(faults) > maxNames {
		faults = append(faults[:maxNames:maxNames], fmt.Errorf("and %d more like these", len(faults)-maxNames))
	}
	return errors.Join(faults...)
}
