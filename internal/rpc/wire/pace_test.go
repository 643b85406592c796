package wire

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// model is a link in a test's own time: one queue with a rate, and a delay.
type model struct {
	bytesPerSecond int64
	roundTrip      time.Duration

	mu           sync.Mutex
	free         time.Time
	longestQueue time.Duration
}

// carry paces size bytes over the link, and returns once they have all arrived.
func (m *model) carry(t *testing.T, p *pacer, size int64) {
	var parts sync.WaitGroup
	for size > 0 {
		part, err := p.admit(t.Context(), &p.down, size)
		assert.NoError(t, err)
		size -= part.size
		m.mu.Lock()
		queue := max(m.free.Sub(part.sent), 0) + time.Duration(part.size)*time.Second/time.Duration(m.bytesPerSecond)
		m.free, m.longestQueue = part.sent.Add(queue), max(m.longestQueue, queue)
		m.mu.Unlock()
		parts.Go(func() {
			time.Sleep(queue + m.roundTrip)
			p.arrive(&p.down, part, true)
		})
	}
	parts.Wait()
}

func TestTransfersFillALinkAndKeepItsQueueShort(t *testing.T) {
	for _, link := range []struct {
		kbit, nodes int64
		roundTrip   time.Duration
	}{
		{64, 1, 0}, {64, 1, 2 * time.Second}, {1000, 1, 2 * time.Second}, {1000, 12, 0}, {1000, 12, 2 * time.Second},
		{20_000, 1, 2 * time.Second}, {100_000, 1, 100 * time.Millisecond},
	} {
		t.Run(fmt.Sprint(link), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				const seconds = 60
				m, began := &model{bytesPerSecond: link.kbit * 1000 / 8, roundTrip: link.roundTrip}, time.Now()
				var nodes sync.WaitGroup
				for range link.nodes {
					nodes.Go(func() { m.carry(t, newPacer(link.roundTrip), seconds*m.bytesPerSecond/link.nodes) })
					time.Sleep(time.Millisecond) // or chance would decide who is first
				}
				// By then the first windows, which are a guess, have passed.
				time.Sleep(15 * time.Second)
				m.mu.Lock()
				m.longestQueue = 0
				m.mu.Unlock()
				nodes.Wait()
				assert.Greater(t, seconds/time.Since(began).Seconds(), 0.85, "the share of the link")
				assert.Less(t, m.longestQueue, 1500*time.Millisecond)
			})
		})
	}
}

func TestALinkThatWasIdleIsMeasuredAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newPacer(0)
		(&model{bytesPerSecond: 100 << 20}).carry(t, p, 50<<20)
		require.GreaterOrEqual(t, p.window(&p.down), int64(nearWindow))
		time.Sleep(forgetAfter + time.Second)
		assert.EqualValues(t, firstWindow, p.window(&p.down))
	})
}
