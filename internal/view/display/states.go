package display

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"orch/internal/salt/value"
)

const keySeparator = "_|-"

// IsStateRun reports whether v is what state.apply returns when states ran.
func IsStateRun(v any) bool {
	run, _ := v.(*value.Dict)
	for key, member := range run.All() {
		if entry, _ := member.(*value.Dict); !entry.Has("result") || !strings.Contains(value.Str(key), keySeparator) {
			return false
		}
	}
	return run.Len() > 0
}

// IsQuiet reports whether v is a state run in which no state had anything to do, or to warn of.
func IsQuiet(v any) bool {
	if !IsStateRun(v) {
		return false
	}
	for _, member := range v.(*value.Dict).All() {
		if entry := member.(*value.Dict); outcomeOf(entry) != unchanged || value.Truthy(entry.At("warnings")) {
			return false
		}
	}
	return true
}

// States writes the states of a run that changed, would change, failed or have
// warnings, and then a summary. It writes anything else as [Value] does.
func States(w io.Writer, v any, o Options) {
	if IsStateRun(v) {
		printer{w, o}.states(v.(*value.Dict), 0)
	} else {
		printer{w, o}.value(v, 0)
	}
}

// outcome is how a state went.
type outcome string

const (
	failed      outcome = "failed"
	wouldChange outcome = "would change"
	changed     outcome = "changed"
	unchanged   outcome = "unchanged"
)

func (o outcome) color() color {
	return map[outcome]color{failed: red, wouldChange: yellow, changed: green, unchanged: faint}[o]
}

func outcomeOf(entry *value.Dict) outcome {
	switch result := entry.At("result"); {
	case result == nil:
		return wouldChange
	case result != true:
		return failed
	case value.Truthy(entry.At("changes")):
		return changed
	}
	return unchanged
}

func (p printer) states(run *value.Dict, depth int) {
	keys := run.Keys()
	number := func(key any) int {
		n, _ := run.At(key).(*value.Dict).At("__run_num__").(int)
		return n
	}
	slices.SortStableFunc(keys, func(a, b any) int { return cmp.Compare(number(a), number(b)) })
	counts, milliseconds := map[outcome]int{}, 0.0
	for _, key := range keys {
		entry := run.At(key).(*value.Dict)
		duration, _ := entry.At("duration").(float64)
		milliseconds += duration
		counts[outcomeOf(entry)]++
		p.state(value.Str(key), entry, depth)
	}
	var parts []string
	for _, o := range []outcome{failed, wouldChange, changed, unchanged} {
		if counts[o] > 0 {
			parts = append(parts, p.paint(o.color(), fmt.Sprintf("%d %s", counts[o], o)))
		}
	}
	noun := "states"
	if len(keys) == 1 {
		noun = "state"
	}
	took := time.Duration(milliseconds * float64(time.Millisecond)).Round(time.Millisecond)
	p.line(fmt.Sprintf("%d %s in %s: %s", len(keys), noun, took, strings.Join(parts, ", ")))
}

func (p printer) state(key string, entry *value.Dict, depth int) {
	o := outcomeOf(entry)
	warnings, _ := value.Items(entry.At("warnings"))
	if o == unchanged && !p.Verbose && len(warnings) == 0 {
		return
	}
	parts := strings.Split(key, keySeparator)
	id, name := parts[1], value.Str(entry.At("name"))
	heading := parts[0] + "." + parts[len(parts)-1] + "  " + id
	if entry.Has("name") && name != id {
		heading += fmt.Sprintf(" (%.100s)", name)
	}
	p.line(p.paint(o.color(), string(o)) + "  " + Text(oneLine(heading)))
	details := p.indented()
	detailed := !p.Terse || o == failed
	if comment := entry.At("comment"); detailed && value.Truthy(comment) {
		details.value(comment, depth+1)
	}
	if changes := entry.At("changes"); detailed && value.Truthy(changes) {
		details.value(changes, depth+1)
	}
	for _, warning := range warnings {
		details.block(yellow, "warning: "+value.Str(warning))
	}
}
