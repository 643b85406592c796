package runs

import (
	"fmt"
	"runtime/debug"

	"github.com/sourcegraph/conc/panics"
)

// survive is deferred, and makes a panic the failure of one step. Otherwise each start of the master would repeat it.
// A step starts its goroutines with conc, which hands their panics on.
func (d *Driver) survive(run, what string, fail func(error)) {
	cause := recover()
	if cause == nil {
		return
	}
	stack := debug.Stack()
	if handed, isHanded := cause.(*panics.Recovered); isHanded {
		cause, stack = handed.Value, handed.Stack
	}
	d.Log.Error().Str("run", run).Bytes("stack", stack).Msgf("%s panicked", what)
	fail(fmt.Errorf("%s crashed, which is a fault in orch: %v; the master's log says where", what, cause))
}
