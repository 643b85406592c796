package engine

import (
	"fmt"
	"runtime/debug"
)

// survive is deferred, and makes a panic the failure of this one state.
func (c *call) survive(report func(result)) {
	if cause := recover(); cause != nil {
		report(failure(fmt.Errorf("%s crashed, which is a fault in orch: %v\n%s", c.function.Name, cause, debug.Stack())))
	}
}
