package jinja

import (
	"context"

	"orch/internal/salt/value"
)

// The limits of one rendering. Apart from regular expressions they count work and not
// time, so a template that renders on a fast machine renders on a busy one.
const (
	// MaxSteps bounds all work. A step is an expression, a turn of a loop, an item
	// that a filter visits, or a few bytes of text.
	MaxSteps = 10_000_000
	// MaxRange is the most numbers in a range, as in Salt.
	MaxRange = 100_000
	// MaxItems is the most items in a list that a template builds.
	MaxItems = 1_000_000
	// MaxText is the most bytes in a string, and in the output.
	MaxText = 32 << 20
	// MaxCallDepth is how deeply macros, imports and includes may call each other.
	MaxCallDepth = 250
	// MaxNesting is how deeply tags and expressions may nest as written.
	MaxNesting = 200
	// MaxIntBits is the size of the largest integer.
	MaxIntBits = 4096
)

// What things cost, relative to a step.
const (
	bytesCopiedPerStep  = 32
	bytesScannedPerStep = 4
	itemsCopiedPerStep  = 4
	stepsPerCall        = 8
	stepsPerFunction    = 50
	stepsPerLoad        = 200
	stepsBetweenChecks  = 4096
)

func (r *renderer) spend(steps int) {
	if r.steps += steps; r.steps >= r.nextCheck {
		r.checkBudget()
	}
}

func (r *renderer) checkBudget() {
	if r.steps > MaxSteps {
		fail("the template does more than the limit of %d steps of work; look for an endless loop or a value that keeps doubling", MaxSteps)
	}
	if r.ctx.Err() != nil {
		fail("rendering was stopped: %w", context.Cause(r.ctx))
	}
	r.nextCheck = r.steps + stepsBetweenChecks
}

// reserveText accounts for a string of count pieces of size bytes, before it is built.
func (r *renderer) reserveText(count, size int) {
	if count > 0 && size > 0 {
		checkText(min(count, MaxText+1) * min(size, MaxText+1))
		r.spend(count * size / bytesCopiedPerStep)
	}
}

func checkText(size int) {
	if size > MaxText {
		fail("the text grows past the limit of %d MiB", MaxText>>20)
	}
}

// reserveItems accounts for a list of count runs of size items, before it is built.
func (r *renderer) reserveItems(count, size int) {
	if count > 0 && size > 0 {
		checkItems(min(count, MaxItems+1) * min(size, MaxItems+1))
		r.spend(count * size / itemsCopiedPerStep)
	}
}

func checkItems(count int) {
	if count > MaxItems {
		fail("the list grows past the limit of %d items", MaxItems)
	}
}

func checkDepth(depth int) {
	if depth > value.MaxDepth {
		panic(failure{value.ErrTooDeep})
	}
}

// weigh accounts for writing v out in full, and returns about how many bytes that is.
// Lists are shared, so a value that is small in memory can be vast on paper.
func (r *renderer) weigh(v any, depth int) int {
	checkDepth(depth)
	size := 4
	switch v := v.(type) {
	case string:
		size += len(v)
	case value.Bytes:
		size += len(v)
	case bigInt:
		size += len(v)
	case *module:
		size += len(v.String())
	case *namespace:
		return r.weigh(v.names, depth+1)
	case *value.Dict:
		for key, item := range v.All() {
			size += r.weigh(key, depth+1) + r.weigh(item, depth+1)
			checkText(size)
		}
		r.spend(1)
		return size
	default:
		items, _ := sequence(v)
		for _, item := range items {
			size += r.weigh(item, depth+1)
			checkText(size)
		}
		r.spend(1)
		return size
	}
	r.spend(1 + size/bytesCopiedPerStep)
	return size
}

// enter starts a call into another macro or file. leave comes back from it.
func (r *renderer) enter(target *file) {
	if len(r.callers) >= MaxCallDepth {
		fail("macros, imports and includes call each other past the limit of %d levels; look for endless recursion", MaxCallDepth)
	}
	r.spend(stepsPerCall)
	r.callers = append(r.callers, r.place)
	r.file = target
}

func (r *renderer) leave() {
	last := len(r.callers) - 1
	r.place, r.callers = r.callers[last], r.callers[:last]
}
