package bus

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
)

func TestJetStreamAppliesNothingMoreOnceAWriteHasFailed(t *testing.T) {
	log := serverLog{log: zerolog.Nop(), fatal: make(chan error, 1), unwritable: &atomic.Bool{}}
	goesOn := func() (reached bool) {
		var applying sync.WaitGroup
		applying.Go(func() {
			log.Errorf("Error applying stream entries to '%s > %s': %v", "store", "LOG", "last sequence mismatch")
			reached = true
		})
		applying.Wait()
		return reached
	}
	assert.True(t, goesOn())
	log.Errorf("Filestore [LOG] Critical write error: no space left on device")
	assert.ErrorContains(t, <-log.fatal, "the log cannot be written")
	assert.False(t, goesOn())
}
