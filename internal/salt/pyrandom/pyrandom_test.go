package pyrandom_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/internal/salt/pyrandom"
)

// The numbers are what random.randrange gave in Python 3.11.
func TestDrawsAreThoseOfPython(t *testing.T) {
	for i, c := range []struct {
		source        *pyrandom.Source
		below, passed int
		want          []int
	}{
		{pyrandom.FromText("web1.example.org"), 60, 0, []int{18, 55, 54}},
		{pyrandom.FromText(""), 24, 0, []int{14, 19, 6}},
		{pyrandom.FromText("zoë"), 1099511627776, 0, []int{857733394067, 220184143169, 495666785588}},
		{pyrandom.FromText(strings.Repeat("x", 3000)), 1000, 0, []int{485, 843, 623}},
		{pyrandom.FromNumber(0), 10, 0, []int{6, 6, 0}},
		{pyrandom.FromNumber(-7), 1, 0, []int{0, 0, 0}},
		{pyrandom.FromNumber(1099511627776), 4294967296, 0, []int{445128065, 2880015531, 1832466665}},
		{pyrandom.FromNumber(1234567), 1000, 700, []int{266, 674, 791}},
	} {
		var drawn []int
		for range c.passed + len(c.want) {
			drawn = append(drawn, c.source.IntN(c.below))
		}
		assert.Equal(t, c.want, drawn[c.passed:], "case %d", i)
	}
}
