package check

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// healthy returns a cluster at v1, all of which is to be upgraded. A node's first letter gives its role.
func healthy(ids string) *Cluster {
	c := &Cluster{Releases: []Release{{"v1", "1.33.4"}, {"v2", "1.34.3"}, {"v3", "1.35.0"}}}
	for i, id := range strings.Fields(ids) {
		address := fmt.Sprintf("10.0.0.%d", i+1)
		minion := Minion{ID: id, Role: map[byte]Role{'m': ControlPlane, 'w': Worker, 'e': EtcdHost}[id[0]], Release: "v1", Upgraded: true}
		if minion.Role != EtcdHost {
			minion.NodeName, minion.Drained = id+".example", true
			node := corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: minion.NodeName}}
			node.Status.NodeInfo.KubeletVersion = "v1.33.4"
			node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}}
			if minion.Role == ControlPlane {
				node.Labels = map[string]string{controlPlaneLabel: ""}
				c.Pods = append(c.Pods, corev1.Pod{
					ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "kube-apiserver-" + id, Labels: map[string]string{"component": "kube-apiserver"},
						Annotations: map[string]string{corev1.MirrorPodAnnotationKey: "hash"}},
					Spec: corev1.PodSpec{NodeName: node.Name, Containers: []corev1.Container{{Image: "images.example:5000/kube-apiserver:v1.33.4"}}},
				})
			}
			c.Nodes = append(c.Nodes, node)
		}
		c.Minions = append(c.Minions, minion)
	}
	return c
}

func (c *Cluster) minion(id string) *Minion {
	return &c.Minions[slices.IndexFunc(c.Minions, func(m Minion) bool { return m.ID == id })]
}

func (c *Cluster) node(id string) *corev1.Node {
	return &c.Nodes[slices.IndexFunc(c.Nodes, func(n corev1.Node) bool { return n.Name == id+".example" })]
}

func (c *Cluster) spare(ids ...string) {
	for _, id := range ids {
		c.minion(id).Upgraded, c.minion(id).Drained = false, false
	}
}

func (c *Cluster) setAPIServer(id, version string) {
	at := slices.IndexFunc(c.Pods, func(p corev1.Pod) bool { return p.Name == "kube-apiserver-"+id })
	c.Pods[at].Spec.Containers[0].Image = "kube-apiserver:v" + version + "@sha256:00"
}

// finish makes it so that an earlier run has upgraded these nodes.
func (c *Cluster) finish(version string, ids ...string) {
	for _, id := range ids {
		if c.node(id).Status.NodeInfo.KubeletVersion = "v" + version; id[0] == 'm' {
			c.setAPIServer(id, version)
		}
	}
	c.spare(ids...)
}

func (c *Cluster) dropMinion(id string) {
	c.Minions = slices.DeleteFunc(c.Minions, func(m Minion) bool { return m.ID == id })
}

func (c *Cluster) dropNode(id string) {
	c.Nodes = slices.DeleteFunc(c.Nodes, func(n corev1.Node) bool { return n.Name == id+".example" })
}

// assertRefusals wants one line of err for each text, in order.
func assertRefusals(t *testing.T, err error, texts ...string) {
	t.Helper()
	if len(texts) == 0 {
		require.NoError(t, err)
		return
	}
	require.Error(t, err)
	lines := strings.Split(err.Error(), "\n")
	require.Len(t, lines, len(texts), err.Error())
	for i, text := range texts {
		assert.Contains(t, lines[i], text)
	}
}

func TestAllows(t *testing.T) {
	for name, test := range map[string]struct {
		version string
		arrange func(*Cluster)
		refused []string
	}{
		"the next minor":   {version: "1.34.3"},
		"a patch":          {version: "1.33.5"},
		"the same version": {version: "1.33.4", arrange: func(c *Cluster) { c.spare("m1", "m2", "m3") }},
		"no version":       {arrange: func(c *Cluster) { c.spare("m2") }},
		"a bad version":    {version: "latest", refused: []string{`"latest" is not a version`}},
		"a vendor's build": {version: "1.33.4", arrange: func(c *Cluster) { c.node("w1").Status.NodeInfo.KubeletVersion = "v1.33.4+vendor.2" }},

		"a replaced machine whose Node is gone": {version: "1.34.3", arrange: func(c *Cluster) { c.minion("w1").Replaced = true; c.dropNode("w1") }},

		"a skipped minor": {version: "1.35.0",
			refused: []string{"skip a minor version on e1 (1.33.4), m1 (1.33.4), m2 (1.33.4), m3 (1.33.4), w1 (1.33.4), w2 (1.33.4); update to 1.34.3 first, with: --pillar release=v2"}},
		"a skipped minor with no release between": {version: "1.35.0", arrange: func(c *Cluster) { c.Releases = c.Releases[:1] },
			refused: []string{"add a release with 1.34 to the pillar releases"}},
		"a spared API server two minors behind": {version: "1.35.0", arrange: func(c *Cluster) {
			c.finish("1.34.3", "m1", "m2")
			c.spare("e1", "m3", "w1", "w2")
			c.minion("m1").Upgraded = true
		}, refused: []string{"skip a minor version on m3 (1.33.4);"}},
		"a downgrade of the patch": {version: "1.33.3", refused: []string{"1.33.3 would be a downgrade for e1 (1.33.4), m1 (1.33.4)"}},
		"a downgrade of one API server": {version: "1.33.5", arrange: func(c *Cluster) { c.setAPIServer("m2", "1.34.3") },
			refused: []string{"downgrade for m2 (1.34.3);"}},
		"a worker that catches up by one of two minors": {version: "1.34.3", arrange: func(c *Cluster) { c.finish("1.35.0", "m1", "m2", "m3") }},

		"workers alone": {version: "1.34.3", arrange: func(c *Cluster) { c.spare("m1", "m2", "m3", "w2") },
			refused: []string{"the kubelet of w1 would get to 1.34.3 ahead of the API server of m1 (1.33.4), m2 (1.33.4), m3 (1.33.4)"}},
		"one control-plane node left out": {version: "1.33.5", arrange: func(c *Cluster) { c.spare("m3") },
			refused: []string{"the kubelet of w1, w2 would get to 1.33.5 ahead of the API server of m3 (1.33.4),"}},
		"a silent one left out": {version: "1.34.3", arrange: func(c *Cluster) {
			c.spare("m3")
			c.minion("m3").Silent = true
		}, refused: []string{"ahead of the API server of m3 (1.33.4),"}},
		"a silent one that the run waits for": {version: "1.34.3", arrange: func(c *Cluster) { c.minion("m3").Silent = true }},
		"one with no minion": {version: "1.34.3", arrange: func(c *Cluster) { c.dropMinion("m3") },
			refused: []string{"ahead of the API server of the Node m3.example (1.33.4),"}},
		"one whose pod is missing": {version: "1.34.3", arrange: func(c *Cluster) { c.spare("m3"); c.Pods = nil },
			refused: []string{"ahead of the API server of m3 (1.33.4),"}},
		"one control-plane node first": {version: "1.34.3", arrange: func(c *Cluster) { c.spare("m2", "m3", "w1", "w2") }},
		"a kubelet left too far behind": {version: "1.34.3", arrange: func(c *Cluster) { c.finish("1.31.0", "w1"); c.finish("1.30.9", "w2") },
			refused: []string{"more than 3 minor versions ahead of the kubelet of w2 (1.30.9);"}},

		"half finished among the control plane": {version: "1.34.3", arrange: func(c *Cluster) { c.finish("1.34.3", "m1"); c.setAPIServer("m2", "1.34.3") }},
		"half finished among the workers": {version: "1.34.3", arrange: func(c *Cluster) {
			c.finish("1.34.3", "m1", "m2", "m3", "w1")
			c.minion("w1").Upgraded, c.node("w1").Spec.Unschedulable = true, true
		}},
		"half renamed": {version: "1.34.3", arrange: func(c *Cluster) {
			twin := c.node("m2").DeepCopy()
			twin.Name = "old-name"
			c.Nodes, c.Masters = append(c.Nodes, *twin), 3
		}},

		"unhealthy etcd":                 {arrange: func(c *Cluster) { c.Etcd = errors.New("m2 does not answer") }, refused: []string{"m2 does not answer"}},
		"fewer masters than expected":    {arrange: func(c *Cluster) { c.Masters = 5 }},
		"more masters than expected":     {arrange: func(c *Cluster) { c.Masters = 2 }, refused: []string{"3 control-plane nodes (m1, m2, m3), and the pillar kubernetes:masters expects 2"}},
		"an extra master with no minion": {arrange: func(c *Cluster) { c.Masters = 2; c.dropMinion("m1") }, refused: []string{"(m2, m3, the Node m1.example)"}},
		"a deleted Node":                 {arrange: func(c *Cluster) { c.dropNode("w1") }, refused: []string{"w1 has no Node: its kubelet is w1.example,"}},
		"a deleted Node that is spared":  {arrange: func(c *Cluster) { c.dropNode("w1"); c.spare("w1") }},
		"a minion that never joined": {arrange: func(c *Cluster) { c.minion("w2").NodeName, c.minion("w2").Unnamed = "", errors.New("it has no Node") },
			refused: []string{"w2: it has no Node; or leave it out with --limit"}},
		"wrong roles": {arrange: func(c *Cluster) { c.minion("m1").Role, c.minion("w1").Role = Worker, ControlPlane },
			refused: []string{"m1 is a control-plane node, and lacks the role master", "w1 has the role master, and runs no API server"}},
		"every reason at once": {version: "1.32.0", arrange: func(c *Cluster) { c.dropNode("w1"); c.Masters, c.Etcd = 1, errors.New("etcd is down") },
			refused: []string{"no Node", "kubernetes:masters", "downgrade", "etcd"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := healthy("e1 m1 m2 m3 w1 w2")
			if test.arrange != nil {
				test.arrange(c)
			}
			assertRefusals(t, c.Allows(Change{Version: test.version}), test.refused...)
		})
	}
}

func TestLongListsAreCut(t *testing.T) {
	c := healthy("m1 wa wb wc wd we wf wg wh wi wj wk wl")
	assert.ErrorContains(t, c.Allows(Change{Version: "1.32.0"}), "wi (1.33.4) and 3 more;")
	c.Nodes = c.Nodes[:1]
	assert.ErrorContains(t, c.Allows(Change{}), "--limit\nand 2 more like these")
}

func TestPreviewShowsEachNodesVersions(t *testing.T) {
	c := healthy("e1 m1 w1 w2 w3")
	c.finish("1.34.3", "m1")
	c.spare("w2")
	c.dropMinion("w3")
	var lines []string
	for _, versions := range c.Preview(Change{Version: "1.34.3"}).Versions {
		lines = append(lines, versions.Node+" "+versions.Current+" "+versions.Wanted)
	}
	assert.Equal(t, []string{"e1 1.33.4 1.34.3", "m1 1.34.3 1.34.3", "w1 1.33.4 1.34.3", "w2 1.33.4 1.33.4"}, lines)
}
