//go:build chaos

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/test/harness"
)

func TestClusterKeepsHoldsAndNotificationsInATakeover(t *testing.T) {
	t.Parallel()
	r := newReceiver(t)
	f := harness.New(t, notifiedTree)
	f.WriteFile("webhooks.yaml", r.settings)
	c := f.PlanCluster(3)
	for _, m := range c.Members {
		m.Args = []string{"--webhooks", f.Path("webhooks.yaml")}
	}
	f.Join("pool", "w1")
	c.Grow()
	f.AwaitConnected(true, "w1")
	f.Ctl("nodes", "hold", "w1", "--reason", "forensics").Exits(0)

	r.checkRetryAcross(f, c.Active().Kill)

	assert.Equal(t, "held", f.JSON("apply", "w1").Exits(1).Job().Nodes["w1"].Status)
}
