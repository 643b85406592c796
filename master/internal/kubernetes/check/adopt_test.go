package check

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAdopts(t *testing.T) {
	for name, test := range map[string]struct {
		release string
		arrange func(*Cluster)
		refused []string
	}{
		"its own version":            {release: "v1"},
		"again":                      {release: "v1", arrange: func(c *Cluster) { c.minion("m1").Release = "v1" }},
		"beside a node that differs": {release: "v1", arrange: func(c *Cluster) { c.finish("1.32.3", "w2") }},
		"another version":            {release: "v2", refused: []string{"v2 has Kubernetes 1.34.3, but the kubelet of m1 is 1.33.4, the kubelet of w1 is 1.33.4;"}},
		"a half-upgraded node":       {release: "v1", arrange: func(c *Cluster) { c.setAPIServer("m1", "1.33.5") }, refused: []string{"the API server of m1 is 1.33.5"}},
		"a release with no version":  {release: "v0", refused: []string{"set the pillar releases:v0:kubernetes"}},
		"over another release":       {release: "v1", arrange: func(c *Cluster) { c.minion("w1").Release = "v0" }, refused: []string{"another release than v1 is recorded for w1;"}},
		"a silent node":              {release: "v1", arrange: func(c *Cluster) { c.minion("w1").Silent = true }, refused: []string{"not checked: w1;"}},
		"a node of another cluster":  {release: "v1", arrange: func(c *Cluster) { c.dropNode("w1") }, refused: []string{"w1 has no Node"}},
		"a wrong role":               {release: "v1", arrange: func(c *Cluster) { c.minion("w1").Role = ControlPlane }, refused: []string{"runs no API server"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := healthy("e1 m1 w1 w2")
			for i := range c.Minions {
				c.Minions[i].Release = ""
			}
			if test.arrange != nil {
				test.arrange(c)
			}
			assertRefusals(t, c.Adopts(test.release, []string{"e1", "m1", "w1"}), test.refused...)
		})
	}
}

func TestWarnsOfNodesWithNoMinion(t *testing.T) {
	c := healthy("m1 w1")
	assert.Empty(t, c.Warnings())
	c.dropMinion("w1")
	assert.Equal(t, []string{"no minion with the role master or pool runs on the Node w1.example, which no plan will update"}, c.Warnings())
}
