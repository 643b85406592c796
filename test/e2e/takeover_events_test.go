//go:build chaos

package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestClusterReactsOnceAndLosesNoEventInATakeover(t *testing.T) {
	c := clusterAtV1(t, 3, "w1")
	f := c.Fleet
	f.Write(countingReactor + countAt("1000/1s"))
	c.Grow()
	f.AwaitConnected(true, "w1")
	follower := f.StartCtl("-o", "json", "events", "count", "--count", "60")
	follower.AwaitOutput("Listening")
	active := c.Active()
	burst := f.StartCtl("apply", "w1", "burst", "--pillar", "count=60")
	follower.AwaitOutput(`"n":10}`)
	active.Kill()
	burst.Wait().Exits(0)
	followed := follower.Wait().Exits(0)
	assert.NotContains(t, followed.Stderr, "missing")
	for n, event := range decodeEvents(t, followed.Stdout) {
		assert.Equal(t, map[string]any{"n": float64(n)}, event.Data["data"])
	}
	assertCountedOnce(t, f, 60)
}
