package bench

import (
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

const oneState = "-- states/one.sls --\nnothing: test.nop\n"

// The job does not use the file, which the master is still reading.
func BenchmarkTreeWithANewFileOf2GiB(b *testing.B) {
	f := smallFleet(b, 1, oneState)
	apply := f.orchctl("1 ok", "apply", "*", "one")
	f.repeat(b, runs, apply).report(b, "before-")
	f.WriteFile("states/image", "")
	require.NoError(b, os.Truncate(f.Path("states/image"), 2<<30))
	f.measure(b, 1, nil, apply).report(b, "first-")
	f.measure(b, 5, nil, apply).report(b, "next-")
}

func BenchmarkTreeOf50000Files(b *testing.B) {
	f := smallFleet(b, 1, oneState)
	for n := range 50_000 {
		f.WriteFile(fmt.Sprint("states/many/", n/500, "/", n), fmt.Sprint(n))
	}
	apply := f.orchctl("1 ok", "apply", "*", "one")
	f.measure(b, 1, nil, apply).report(b, "first-")
	f.measure(b, 5, nil, apply).report(b, "next-")
}
