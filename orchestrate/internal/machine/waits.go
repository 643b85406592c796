package machine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"orch/internal/plan"
	"orch/internal/rpc/wire"
	"orch/internal/salt/glob"
	"orch/internal/salt/value"
	"orch/proto"
)

// A run keeps this many events for each of its nodes, so that one noisy node cannot
// grow the journal without end, or crowd out the others.
const maxEventsPerSender = 256

func (s *step) approve(spec *plan.Approve) {
	m := s.machine
	if m.test() {
		s.finish(skipped, "would wait for approval")
		return
	}
	var deadline any
	if spec.Timeout > 0 {
		deadline = &Sleep{For: spec.Timeout}
	}
	s.comment = m.mask(join("waiting for approval", spec.Message))
	m.say(s, "", false, "%s", s.comment)
	m.approval = append(m.approval, s.ask(deadline, true, func(entry *proto.RunEntry) {
		switch {
		case entry == nil:
			s.conclude(interrupted, "it was not approved", false)
		case entry.GetApproved():
			s.finish(ok, "approved"+by(entry.Operator))
		default:
			s.finish(failed, fmt.Sprintf("it was not approved within %s", spec.Timeout))
		}
	}))
	m.firstGate = cmp.Or(m.firstGate, m.approval[len(m.approval)-1])
}

// eventLog holds the events since the run began that some step may wait for.
type eventLog struct {
	exact   map[string]bool
	globs   []string
	events  []*seenEvent
	senders map[string]int
	waiters []*waiter
}

type seenEvent struct {
	tag  string
	data *value.Dict
	// used holds the plans in which a step has had it, so that a later step waits for a new one.
	used map[*frame]bool
}

type waiter struct {
	step    *step
	spec    *plan.WaitForEvent
	missing map[string]bool
	ask     *open
}

func (l *eventLog) watch(tags []string) {
	if l.exact == nil {
		l.exact, l.senders = map[string]bool{}, map[string]int{}
	}
	for _, tag := range tags {
		if !l.exact[tag] && glob.IsPattern(tag) {
			l.globs = append(l.globs, tag)
		}
		l.exact[tag] = true
	}
}

// Watches reports whether a step may wait for an event with this tag.
func (m *Machine) Watches(tag string) bool { return m.seen.watches(tag) }

func (l *eventLog) watches(tag string) bool {
	return l.exact[tag] || slices.ContainsFunc(l.globs, func(pattern string) bool { return glob.Match(pattern, tag) })
}

func (l *eventLog) wants(event *proto.SeenEvent) bool {
	return l.watches(event.Tag) && l.senders[sender(wire.DecodeDict(event.Data))] < maxEventsPerSender
}

func sender(data *value.Dict) string { return value.Str(data.At("id")) }

func (l *eventLog) add(event *proto.SeenEvent) {
	seen := &seenEvent{tag: event.Tag, data: wire.DecodeDict(event.Data), used: map[*frame]bool{}}
	l.events = append(l.events, seen)
	l.senders[sender(seen.data)]++
	l.waiters = slices.DeleteFunc(l.waiters, func(w *waiter) bool { return w.step.open[w.ask.ID] == nil || w.offer(seen) })
}

// offer shows an event to a waiter, and reports whether its wait is over.
func (w *waiter) offer(event *seenEvent) bool {
	s := w.step
	if event.used[s.frame] || !glob.Match(w.spec.Name, event.tag) {
		return false
	}
	named := event.data.At(w.spec.EventID)
	if inner, isDict := event.data.At("data").(*value.Dict); named == nil && isDict {
		named = inner.At(w.spec.EventID)
	}
	ids, isList := value.Items(named)
	if !isList {
		ids = []any{named}
	}
	for _, item := range ids {
		if id := value.Str(item); w.missing[id] {
			delete(w.missing, id)
			event.used[s.frame], s.changed = true, true
			s.settle(s.seats[id], ok, "")
		}
	}
	if len(w.missing) == 0 {
		s.finish(ok, "")
	}
	return len(w.missing) == 0
}

func (s *step) waitForEvent(spec *plan.WaitForEvent) {
	m := s.machine
	if m.test() {
		s.finish(skipped, "would wait for "+spec.Name)
		return
	}
	s.seat(spec.IDs)
	w := &waiter{step: s, spec: spec, missing: map[string]bool{}}
	for _, place := range s.order {
		if !place.finished() {
			place.status, w.missing[place.node] = running, true
		}
	}
	if len(w.missing) == 0 {
		s.finish(ok, "")
		return
	}
	if slices.ContainsFunc(m.seen.events, w.offer) {
		return
	}
	m.seen.watch([]string{spec.Name})
	s.comment = m.mask("waiting for " + spec.Name)
	m.say(s, "", false, "%s", s.comment)
	w.ask = s.ask(&Sleep{For: spec.Timeout}, true, func(entry *proto.RunEntry) {
		status, comment := timeout, fmt.Sprintf("no event %s within %s", spec.Name, spec.Timeout)
		if entry == nil {
			status, comment = interrupted, "the run stopped first"
		}
		for _, place := range s.order {
			if w.missing[place.node] {
				s.settle(place, status, comment)
			}
		}
		if entry == nil {
			s.conclude(interrupted, comment, false)
		} else {
			s.finish(failed, s.failures())
		}
	})
	m.seen.waiters = append(m.seen.waiters, w)
}

func (s *step) callRunner(spec *plan.Runner) {
	s.ask(&Action{Name: spec.Name, Positional: plan.Positional(spec.Arg), Keywords: spec.Kwargs}, false, func(entry *proto.RunEntry) {
		result := entry.GetResult()
		s.returned, s.changed = result.Return, true
		s.finish(result.Status, result.Comment)
	})
}

func (s *step) verdict(spec *plan.Verdict) {
	if s.changed = strings.HasSuffix(s.Kind, "_with_changes"); strings.HasPrefix(s.Kind, "test.fail") {
		s.finish(failed, cmp.Or(spec.Comment, spec.Name))
		return
	}
	s.finish(ok, spec.Comment)
}
