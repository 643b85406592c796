package machine

import (
	"cmp"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"maps"
	"slices"
	"time"

	"orch/internal/salt/value"
	"orch/proto"
)

// Ask is something that a run needs done. Its answer is a journal entry that bears
// its ID. An ask may be made again after a crash, always with the same ID.
type Ask struct {
	ID string
	// What is one of *Job, *Render, *Resolve, *Sleep, *Await, *Opening, *Query, *Action and *Operation.
	What any
}

// Job asks for a call on nodes, as the job with the ask's ID. Each node answers with a result.
type Job struct {
	Nodes []string
	Call  *proto.Call
	// Timeout is how long a node may take; 0 for the default.
	Timeout time.Duration
	// Patience is how much longer than usual a node may take to answer at all.
	Patience time.Duration
	// Sealed is set where the arguments and returns are secret.
	Sealed bool
	// Changes is set unless it only looks. The run must then hold the nodes' locks.
	Changes bool
	// Once names the work in the ledger, if it is a migration's. It is not sent to a node
	// where an earlier job for it has succeeded late, or may still be running.
	Once *proto.HookRun
	// SetsRelease is set if it marks its node as updated.
	SetsRelease bool
}

// Render asks for a plan, with the grains of Node if that is set.
type Render struct {
	SLS, Node string
	Variables *value.Dict
}

// Resolve asks which nodes match a target, and for the grain Domain of each if that is set.
type Resolve struct{ Target, Domain string }

// Sleep asks to be told when a time has elapsed.
type Sleep struct{ For time.Duration }

// Await asks to be told when a node has returned with a boot ID other than BootID,
// or else when Timeout has elapsed.
type Await struct {
	Node, BootID string
	Timeout      time.Duration
}

// Action asks for a function to be run on the master, and is answered with a result.
// A crash can repeat it.
type Action struct {
	Name       string
	Positional []any
	Keywords   *value.Dict
}

// open is an ask that waits for its answer.
type open struct {
	Ask
	step  *step
	order int
	// waiting holds the nodes of a job that have not answered.
	waiting map[string]bool
	// answer is given nil if the ask is called off.
	answer func(*proto.RunEntry)
	// told is given each line of progress.
	told func(line string)
	// idle is set where nothing is in flight: the step waits for an event or for the operator.
	idle bool
}

// ask opens an ask for s. With what nil, only the machine itself can answer it.
func (s *step) ask(what any, idle bool, answer func(*proto.RunEntry)) *open {
	m := s.machine
	s.asked++
	m.asked++
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %d", s.path, m.resumes, s.asked))
	id := m.scope.Started.Run + "-" + base32.StdEncoding.EncodeToString(sum[:])[:12]
	o := &open{Ask: Ask{ID: id, What: what}, step: s, order: m.asked, answer: answer, idle: idle}
	if job, isJob := what.(*Job); isJob {
		o.waiting = make(map[string]bool, len(job.Nodes))
		for _, node := range job.Nodes {
			o.waiting[node] = true
		}
	}
	m.open[id], s.open[id] = o, o
	if !idle {
		m.inFlight++
	}
	if what != nil {
		m.output.Asks = append(m.output.Asks, o.Ask)
	}
	return o
}

// close forgets an ask, so that a later answer to it is ignored.
func (o *open) close() {
	m := o.step.machine
	if m.open[o.ID] == nil {
		return
	}
	delete(m.open, o.ID)
	delete(o.step.open, o.ID)
	if !o.idle {
		m.inFlight--
	}
}

// expects reports whether entry is the kind of answer that o waits for.
func (o *open) expects(entry *proto.RunEntry) bool {
	switch o.What.(type) {
	case *Job:
		return o.waiting[entry.GetResult().GetNode()]
	case *Render:
		return entry.GetRendered() != nil
	case *Resolve:
		return entry.GetResolved() != nil
	case *Action, *Query:
		return entry.GetResult() != nil
	case *Opening:
		// A master that restarts says again what the last one said.
		return entry.GetElapsed() || entry.GetProgress() != "" && entry.GetProgress() != o.step.comment
	case *Operation:
		return entry.GetResult() != nil || entry.GetProgress() != ""
	}
	return entry.GetElapsed() || entry.GetReturned()
}

func (o *open) deliver(entry *proto.RunEntry) {
	if delete(o.waiting, entry.GetResult().GetNode()); len(o.waiting) == 0 {
		o.close()
	}
	o.answer(entry)
}

// callOff ends the waits among asks whose steps should no longer go on. A node on
// its way back from a reboot is in flight, so only an abort gives up on it.
func callOff(asks map[string]*open, aborted bool) {
	for _, o := range inOrder(asks) {
		_, sleeps := o.What.(*Sleep)
		_, awaits := o.What.(*Await)
		if asks[o.ID] != nil && (o.idle || sleeps || awaits && aborted) {
			o.close()
			o.answer(nil)
		}
	}
}

func inOrder(asks map[string]*open) []*open {
	return slices.SortedFunc(maps.Values(asks), func(a, b *open) int { return cmp.Compare(a.order, b.order) })
}
