package machine

import (
	"time"

	"orch/internal/plan"
	"orch/proto"
)

// A soak has about so many rounds of checks, within these bounds on the time between two.
const (
	soakRounds                = 20
	shortestRest, longestRest = time.Second, 10 * time.Second
)

// soak keeps a canary's turn open while its checks go on. So one that fails has not
// been marked as updated, and is still there to be rolled back.
type soak struct {
	step   *step
	spec   *plan.Soak
	window *window
	length time.Duration
	// timed is set once the clock runs, and expired once it has run out.
	timed, expired bool
	calledOff      bool
	probing        bool
	rest           *open // the delay between two rounds, while it lasts
}

func (s *step) soak(spec *plan.Soak) {
	rolling := s.frame.parent
	length := time.Duration(0)
	if rolling != nil && rolling.window != nil && rolling.window.stages[0].Canary {
		length = rolling.Spec.(*plan.Rolling).Soak
	}
	switch {
	case length == 0:
		s.finish(skipped, "it need not soak")
	case s.machine.test():
		s.forgo("soak for " + length.String())
	default:
		s.seat([]string{s.frame.node})
		s.order[0].status = running
		k := &soak{step: s, spec: spec, window: rolling.window, length: length}
		k.window.park(k)
		k.round()
	}
}

// park frees a canary's place in the window, since it is back in service.
func (w *window) park(k *soak) {
	w.soaking[k.step.frame.node] = k
	w.busy--
	w.refill()
}

// startSoaks starts the clocks of the canaries, once none is at work.
func (w *window) startSoaks() {
	for _, place := range w.step.order {
		if k := w.soaking[place.node]; k != nil && !k.timed {
			k.start()
		}
	}
}

func (k *soak) start() {
	s := k.step
	if k.timed = true; s.stopping() {
		k.wake()
		return
	}
	s.machine.say(s, "", false, "soaking for %s", k.length)
	s.ask(&Sleep{For: k.length}, false, func(entry *proto.RunEntry) {
		k.expired, k.calledOff = true, entry == nil
		k.wake()
	})
}

// wake cuts the rest between two rounds short.
func (k *soak) wake() {
	if k.rest != nil {
		k.rest.close()
	}
	if !k.probing {
		k.round()
	}
}

// round ends the soak well only if it began after the time had run out.
func (k *soak) round() {
	s, last := k.step, k.expired
	if k.rest = nil; k.calledOff || s.stopping() {
		k.end(ending{status: interrupted, comment: "the run stopped first"})
		return
	}
	k.probing = true
	s.probe(k.spec.Checks, []string{s.frame.node}, k.spec.Timeout, func(unwell map[string]ending) {
		k.probing = false
		switch verdict, failing := unwell[s.frame.node]; {
		case failing:
			k.end(verdict)
		case last:
			k.end(ending{status: ok})
		case k.expired || s.stopping():
			k.round()
		case len(k.spec.Checks) > 0:
			rest := min(max(k.length/soakRounds, shortestRest), longestRest)
			k.rest = s.ask(&Sleep{For: rest}, false, func(*proto.RunEntry) { k.round() })
		}
	})
}

func (k *soak) end(result ending) {
	s := k.step
	delete(k.window.soaking, s.frame.node)
	k.window.busy++
	s.settle(s.order[0], result.status, result.comment)
	switch result.status {
	case ok:
		s.conclude(ok, "", false)
	case interrupted:
		s.conclude(interrupted, result.comment, true)
	default:
		// A soak that has failed is not tried again, whatever the step says.
		s.conclude(failed, result.comment, true)
	}
}
