//go:build chaos

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// A window opens on the minute, so this waits for up to one.
func TestStressARunGoesOnWhenItsWindowOpens(t *testing.T) {
	f := fleetAtV1(t, "", "w1")
	opens := time.Now().UTC().Add(70 * time.Second).Truncate(time.Minute)
	setUpdate(f, fmt.Sprintf("window: {from: '%s', to: '%s', zone: UTC}", opens.Format("15:04"), opens.Add(time.Hour).Format("15:04")))
	watcher := f.StartCtl("run", "update")
	watcher.AwaitOutput("the run goes on at " + opens.Format("2006-01-02 15:04"))
	f.Master.Kill()
	f.StartMaster()

	watcher.WaitFor(2 * time.Minute).Exits(0)

	assert.False(t, time.Now().Before(opens))
	assert.Equal(t, []string{"w1 migration v1", "w1 highstate v2"}, runLog(f))
}
