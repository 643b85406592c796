package undo

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/internal/view/display"
)

// Gone stands for the function in the report of a job that the node no longer keeps.
const Gone = display.UndoGone

// A state of a whole tree is reported with this many of its paths.
const shownPaths = 100

// report is what an undo did, as a run of states.
type report struct {
	test, partial bool
	lines         []*line
}

// line is how one state was undone.
type line struct {
	state State
	// idle is its comment if nothing else is to be said.
	idle                          string
	done, failures, lost, notices []string
	started                       time.Time
}

func (r *report) ofState(s State) *line {
	l := &line{state: s, started: time.Now()}
	r.lines = append(r.lines, l)
	return l
}

func (r *report) ofJob(job, function string) *line {
	return r.ofState(State{Module: "job", Function: function, ID: job, Name: job})
}

func (l *line) did(what string)    { l.done = append(l.done, what) }
func (l *line) fail(why ...string) { l.failures = append(l.failures, why...) }
func (l *line) lose(why string)    { l.lost = append(l.lost, "This cannot be undone: "+why) }

func (l *line) warn(notice string) {
	if !slices.Contains(l.notices, notice) {
		l.notices = append(l.notices, notice)
	}
}

func shortened(texts []string) []string {
	if len(texts) <= shownPaths {
		return texts
	}
	return append(texts[:shownPaths:shownPaths], fmt.Sprintf("and %d more", len(texts)-shownPaths))
}

func (r *report) entry(l *line, number int) *value.Dict {
	failures, warnings := shortened(l.failures), l.notices
	if r.partial {
		warnings = slices.Concat(l.lost, warnings)
	} else {
		failures = slices.Concat(failures, l.lost)
	}
	var verdict any = true
	comment, changes := cmp.Or(l.idle, "Nothing is left to undo"), value.NewDict()
	switch {
	case len(l.done) > 0 && r.test:
		verdict, comment = nil, "Would undo it"
	case len(l.done) > 0:
		comment = "Undone"
	case len(l.lost) > 0:
		comment = "Left as it is"
	}
	if len(l.done) > 0 {
		changes.Set("undo", value.ListOf(shortened(l.done)))
	}
	if len(failures) > 0 {
		verdict, comment = false, strings.Join(failures, "\n")
	}
	ended := time.Now()
	if number+1 < len(r.lines) {
		ended = r.lines[number+1].started
	}
	entry := value.NewDict(
		"name", l.state.Name, "result", verdict, "changes", changes, "comment", comment, "__id__", l.state.ID, "__run_num__", number,
		"start_time", l.started.Format("15:04:05.000000"), "duration", float64(ended.Sub(l.started).Microseconds())/1000,
	)
	if len(warnings) > 0 {
		entry.Set("warnings", value.ListOf(warnings))
	}
	return entry
}

// result returns the report in Salt's shape, inside a [function.Failed] if anything failed.
func (r *report) result() (any, error) {
	states, failures := value.NewDict(), 0
	for number, l := range r.lines {
		entry := r.entry(l, number)
		if entry.At("result") == false {
			failures++
		}
		key := strings.Join([]string{l.state.Module, l.state.ID, l.state.Name, l.state.Function}, "_|-")
		if states.Has(key) { // It changed things more than once.
			key = strings.Join([]string{l.state.Module, fmt.Sprintf("%s (%d)", l.state.ID, number), l.state.Name, l.state.Function}, "_|-")
		}
		states.Set(key, entry)
	}
	if failures > 0 {
		return nil, &function.Failed{Value: states, Reason: fmt.Sprintf("%d of %d states were not undone", failures, len(r.lines))}
	}
	return states, nil
}
