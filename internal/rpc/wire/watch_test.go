package wire

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestWhenAPeerPingsAndWhenItGivesUp(t *testing.T) {
	// A letter is an interval: h if a byte was heard, and s if it was silent. A capital ends with a call open.
	for name, c := range map[string]struct {
		roundTrip time.Duration
		intervals string
		want      []verdict
	}{
		"idle":                        {0, "hhshsh", []verdict{ping, rest, ping, rest, ping, rest}},
		"busy":                        {0, "HHHH", []verdict{ping, ping, ping, ping}},
		"orders do not replace pings": {0, "hhhh", []verdict{ping, rest, ping, rest}},
		"the master hangs when idle":  {0, "hhsss", []verdict{ping, rest, ping, ping, dead}},
		"it hangs during a call":      {0, "HHSS", []verdict{ping, ping, ping, dead}},
		"a call finds it hanging":     {0, "hhSSS", []verdict{ping, rest, ping, ping, dead}},
		"a pong is late":              {0, "hshs", []verdict{ping, ping, rest, ping}},
		"a far link may stall longer": {Far, "HSSS", []verdict{ping, ping, ping, dead}},
	} {
		w := &watch{told: c.roundTrip}
		var got []verdict
		for _, interval := range c.intervals {
			got = append(got, w.judge(interval == 'h' || interval == 'H', interval == 'H' || interval == 'S'))
		}
		assert.Equal(t, c.want, got, name)
	}
}
