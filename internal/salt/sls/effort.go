package sls

import (
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// Jinja counts a call of a function as a few steps, whatever it costs. So a template's calls are
// also held to an amount of processor time, which neither waiting nor a busy machine uses up.
const (
	maxEffort = 1500 * time.Millisecond
	// One call counts for no more than this, so that a few long ones, such as hashes of large files, pass.
	mostPerCall = 50 * time.Millisecond
	// Reading the processor's clock costs more than most calls, so it starts only after they have taken this long.
	unmeasured = 100 * time.Millisecond
)

// effort is what the calls of one template have cost.
type effort struct{ elapsed, used time.Duration }

func (e *effort) spend(name string, call func() (any, error)) (any, error) {
	if e.used > maxEffort {
		return nil, fmt.Errorf("the template's calls of functions take more than the limit of %s of processor time; call %s once, outside the loop", maxEffort, name)
	} else if e.elapsed < unmeasured {
		defer func(began time.Time) { e.elapsed += time.Since(began) }(time.Now())
		return call()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer func(began time.Duration) { e.used += min(threadTime()-began, mostPerCall) }(threadTime())
	return call()
}

func threadTime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now) // it fails only for an unknown clock
	return time.Duration(now.Nano())
}
