//go:build lab && k8s

package lab

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestKubernetesManual(t *testing.T) {
	t.Parallel()
	l := Start(t, "orch")
	c := cluster{&Fleet{Lab: l, Master: l.Node("orch")}, oldVersion, newVersion}
	c.build(t, "kubernetes.sh", c.before, c.after)
	require.NoError(t, c.Add(t.Context(), "m1", "w1"))
	c.preload(t, "m1", "w1")
	n := newNewcomer(t, l, "orch", "m1", "w1")
	c.Master.Install(t, c.Package("orchctl", Version), c.Package("orch-master", Version))
	c.Master.Run(t, "install", assets+oldVersion+"/kubectl", "/usr/local/bin")

	// The page's pillar goes between what any cluster in the lab needs, and the lab's repository in place of the internet's.
	c.State(t, "addons/web.yaml", webAddon)
	c.Pillar(t, "lab.sls", clusterPillar+c.images(t))
	c.Pillar(t, "mirror.sls", c.fromRepository(t))
	n.Replace = []string{"[cluster, releases]", "[lab, cluster, releases, mirror]"}

	n.follow(t, "building-a-cluster.md")
	c.servesAt(t, oldVersion, "m1 w1")
	n.follow(t, "updating-a-cluster.md")
	c.servesAt(t, newVersion, "m1 w1")
}
