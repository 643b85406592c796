package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"orch/internal/salt/function"
	"orch/internal/salt/sls"
	"orch/internal/salt/value"
)

type status int

const (
	succeeded status = iota
	failed
	// pending is a change that was only predicted.
	pending
)

// salt returns the status as Salt's true, false or null.
func (s status) salt() any {
	if s == pending {
		return nil
	}
	return s == succeeded
}

// result is how one state went.
type result struct {
	status   status
	comment  string
	changes  *value.Dict
	warnings []string
	// notRun is set when requisites kept it from running, and guarded when a guard did.
	notRun, guarded bool
	// stillWatch is set when its changes do not stand in for the reaction to a watch.
	stillWatch bool
	// declined is set when it failed because a test would not make a call.
	declined bool
	started  time.Time
	duration time.Duration
}

// changed counts a predicted change even if the function cannot describe it, so
// that a test shows all that would follow from it.
func (r result) changed() bool { return r.status == pending || r.changes.Len() > 0 }

func failure(err error) result {
	return result{status: failed, comment: err.Error(), declined: errors.Is(err, function.ErrDeclined), started: time.Now()}
}

func notRun(s status, why string) *result {
	return &result{status: s, comment: why, notRun: true, started: time.Now()}
}

func deniedWarnings(denials *function.Denials) []string {
	var warnings []string
	for _, note := range denials.Notes() {
		warnings = append(warnings, "the test "+note+", so a real run may differ")
	}
	return warnings
}

func joinLines(lines ...string) string {
	return strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "\n")
}

// entry returns r in Salt's shape, as the result of the run's state of that number.
func (r result) entry(chunk *sls.Chunk, number int) *value.Dict {
	if r.changes == nil {
		r.changes = value.NewDict()
	}
	entry := value.NewDict(
		"name", chunk.Name, "result", r.status.salt(), "changes", r.changes, "comment", r.comment,
		"__id__", chunk.ID, "__sls__", chunk.SLS, "__run_num__", number,
		"start_time", r.started.Format("15:04:05.000000"), "duration", float64(r.duration.Microseconds())/1000,
	)
	if r.notRun {
		entry.Set("__state_ran__", false)
	}
	return entry
}

// report returns the turns in Salt's shape, inside a [function.Failed] if any failed.
// The program's own warnings go with the first.
func report(turns []*turn, warnings []string) (any, error) {
	states, failures := value.NewDictFor(len(turns)), 0
	for number, t := range turns {
		r, chunk := t.result, t.chunk
		entry := r.entry(chunk, number)
		if all := slices.Concat(warnings, r.warnings); len(all) > 0 {
			entry.Set("warnings", value.ListOf(all))
			warnings = nil
		}
		if r.status == failed {
			failures++
		}
		states.Set(strings.Join([]string{chunk.Module, chunk.ID, chunk.Name, chunk.Function}, "_|-"), entry)
	}
	if failures > 0 {
		return nil, &function.Failed{Value: states, Reason: fmt.Sprintf("%d of %d states failed", failures, len(turns))}
	}
	return states, nil
}
