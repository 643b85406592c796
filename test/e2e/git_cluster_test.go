//go:build chaos

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/test/harness"
)

func TestClusterNeedsNoCopyOfATreeInGit(t *testing.T) {
	c, server := clusterAtV1(t, 3, "w1"), harness.NewGitServer(t)
	server.Commit("ops", "main", "-- word --\none")
	for _, m := range c.Members {
		m.Args = []string{"--states", "git+file://" + server.Path("ops")}
	}
	c.Grow()
	word := func() any {
		c.AwaitConnected(true, "w1")
		return c.JSON("exec", "w1", "cp.get_file_str", "salt://word").Exits(0).Job().Nodes["w1"].Return
	}
	server.Commit("ops", "main", "-- word --\ntwo")
	assert.Equal(t, "two\n", word())
	for _, master := range c.Masters() {
		assert.Equal(t, "same", master.Tree, master.Name)
	}
	first := c.Active()
	first.Kill()
	server.Commit("ops", "main", "-- word --\nthree")
	c.Active(first)
	assert.Equal(t, "three\n", word())
}
