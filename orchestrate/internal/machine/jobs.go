package machine

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"orch/internal/plan"
	"orch/internal/review"
	"orch/internal/rpc/wire"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/value"
	"orch/orchestrate/internal/scope"
	"orch/proto"
)

// How much longer a node that has answered in this run may take to answer again. An
// earlier step may have restarted its minion.
const restartPatience = 10 * time.Second

// call is a job before it is encoded.
type call struct {
	function    string
	positional  []any
	keywords    *value.Dict
	grains      *value.Dict
	timeout     time.Duration
	confirm     time.Duration
	sealed      bool
	looks       bool // it changes nothing
	hook        *proto.HookRun
	setsRelease bool
	forgets     []*proto.HookRun
}

// send runs a call on nodes as one job, and hands over each node's result.
func (s *step) send(c call, nodes []string, each func(*seat, *proto.StepResult)) {
	m := s.machine
	job := &Job{Nodes: nodes, Timeout: c.timeout, Sealed: c.sealed, Changes: !c.looks && !m.test(), SetsRelease: c.setsRelease}
	var err error
	if job.Call, err = wire.NewCall(c.function, c.positional, c.keywords); err == nil && c.grains != nil {
		job.Call.Grains, err = wire.Encode(c.grains)
	}
	if err != nil {
		for _, node := range nodes {
			m.later(func() { each(s.seats[node], &proto.StepResult{Status: failed, Comment: err.Error()}) })
		}
		return
	}
	arguments := value.NewList(value.NewList(c.positional...), c.keywords)
	job.Call.Secrets, job.Call.Reported = m.secrets.Within(arguments), m.reported.Within(arguments)
	if job.Changes {
		job.Call.Undoable, job.Call.Forgets = slices.ContainsFunc(nodes, s.isUndoable), c.forgets
		job.Call.ConfirmMs = c.confirm.Milliseconds()
	}
	if job.Changes && !job.Sealed {
		job.Call.Hook, job.Once = c.hook, cmp.Or(c.hook, s.partOfHook())
	}
	if slices.ContainsFunc(nodes, func(node string) bool { return m.answered[node] }) {
		job.Patience = restartPatience
	}
	o := s.ask(job, false, func(entry *proto.RunEntry) {
		result := entry.GetResult()
		m.answered[result.Node] = result.Status != unreachable
		if job.Once != nil && c.hook == nil && result.Status == timeout {
			m.recordFailure(scope.Debt{Node: result.Node, Migration: job.Once.Migration, Hook: job.Once.Hook}, entry.Ask)
		}
		if job.Changes && !differs(result) {
			s.noteJob(entry.Ask, c, result)
		}
		each(s.seats[result.Node], result)
	})
	for _, node := range nodes {
		s.seats[node].job = o.ID
	}
	if owner := s.frame.owner(); owner != nil {
		owner.job = o.ID
	}
}

// differs reports whether a node has declined a job of a reviewed run. It then has nothing to undo.
func differs(result *proto.StepResult) bool { return strings.HasPrefix(result.Comment, review.Differs) }

// texts returns the strings in v, without its keys.
func texts(v any) []string {
	items, _ := value.Items(v)
	switch v := v.(type) {
	case string:
		return []string{v}
	case *value.Dict:
		for _, item := range v.All() {
			items = append(items, item)
		}
	}
	var found []string
	for _, item := range items {
		found = append(found, texts(item)...)
	}
	return found
}

// jobWindow is the window of a salt.state or salt.function step.
func (s *step) jobWindow(options plan.Job, nodes []string, work func(*window, []string)) *window {
	return &window{step: s, stages: oneStage(nodes, options.Batch.Of(len(nodes))), work: work, budget: options.AllowFail, then: s.finishUnlessHeld,
		excused: func(place *seat) bool {
			return slices.Contains(options.FailMinions, place.node) || !options.ExpectMinions && place.status == unreachable
		}}
}

func (s *step) applyState(spec *plan.State, nodes []string) {
	c := call{function: "state.apply", keywords: value.NewDict(), timeout: spec.Timeout, confirm: spec.Confirm}
	if len(spec.SLS) > 0 {
		c.positional = []any{strings.Join(spec.SLS, ",")}
	}
	if spec.Exclude != nil {
		c.keywords.Set("exclude", spec.Exclude)
	}
	if spec.Test {
		c.keywords.Set("test", true)
	}
	s.jobWindow(spec.Job, nodes, func(w *window, nodes []string) {
		s.sendStates(c, spec.Pillar, nodes, func(place *seat, result *proto.StepResult) {
			s.noteChanges(place, result.Changes...)
			w.release(place.node, result.Status, result.Comment)
		})
	}).fill()
}

// sendStates sends a state job. In an update its states see the release that each node
// is going to, so nodes that come from different releases get different jobs.
func (s *step) sendStates(c call, pillar *value.Dict, nodes []string, each func(*seat, *proto.StepResult)) {
	m := s.machine
	var origins []string
	groups := map[string][]string{}
	_, isHook := s.Spec.(*plan.Migrations)
	for _, node := range nodes {
		origin := m.scope.Origin(node, isHook)
		if groups[origin] == nil {
			origins = append(origins, origin)
		}
		groups[origin] = append(groups[origin], node)
	}
	for _, origin := range origins {
		c := c
		c.keywords = c.keywords.Clone()
		var laid *value.Dict
		c.grains, laid = m.scope.Overlay(origin)
		if s.frame.rollback() != nil && origin != "" {
			c.grains = nil
			laid.Set("release", origin)
		}
		s.layPillar(laid, pillar)
		if laid.Len() > 0 {
			c.keywords.Set("pillar", laid)
		}
		if m.test() {
			c.keywords.Set("test", true)
		}
		s.send(c, groups[origin], each)
	}
}

// layPillar adds to laid the secrets of earlier steps, and then the step's own pillar.
func (s *step) layPillar(laid, own *value.Dict) {
	var layers []*value.Dict
	for user := s; user != nil; user = user.frame.parent {
		for _, earlier := range slices.Backward(user.frame.steps) {
			if function, is := earlier.Spec.(*plan.Function); is && function.SecretPillar != "" && earlier.returned != nil {
				layers = append(layers, nest(function.SecretPillar, wire.Decode(earlier.returned)))
			}
		}
	}
	for _, layer := range slices.Backward(layers) {
		value.Merge(laid, layer, false)
	}
	value.Merge(laid, value.DeepCopy(own), false)
}

// nest returns a dict with v at a path such as "a:b".
func nest(path string, v any) *value.Dict {
	key, rest, deeper := strings.Cut(path, ":")
	if deeper {
		v = nest(rest, v)
	}
	return value.NewDict(key, v)
}

func (s *step) callFunction(spec *plan.Function, nodes []string) {
	m := s.machine
	c := call{function: spec.Name, positional: plan.Positional(spec.Arg), keywords: spec.Kwarg, timeout: spec.Timeout,
		confirm: spec.Confirm, sealed: spec.SecretPillar != ""}
	if c.sealed && len(nodes) > 1 {
		s.finish(failed, fmt.Sprintf("secret_pillar takes the return of one node, and %d match; add first: true", len(nodes)))
		return
	}
	s.changed = true
	s.jobWindow(spec.Job, nodes, func(w *window, nodes []string) {
		if m.test() {
			s.predict(w, nodes, "run "+m.spellOut(c))
			if c.sealed {
				s.returned = &proto.Value{Kind: &proto.Value_Text{Text: []byte(secret.Masked)}}
			}
			return
		}
		s.send(c, nodes, func(place *seat, result *proto.StepResult) {
			if c.sealed {
				s.returned = result.Return
				m.secrets.Add(texts(wire.Decode(result.Return))...)
				m.reported.Add(value.Texts(wire.Decode(result.Return))...)
			} else {
				place.returned = result.Return
			}
			if result.Status == ok && wire.Decode(result.Return) == false {
				w.release(place.node, failed, spec.Name+" returned False")
				return
			}
			if result.Status == ok {
				s.noteChanges(place, "ran "+spec.Name)
			}
			w.release(place.node, result.Status, result.Comment)
		})
	}).fill()
}

// spellOut returns a call with its arguments, which are all that a review can show of it. Those of a sealed one are secret.
func (m *Machine) spellOut(c call) string {
	if c.sealed {
		return c.function
	}
	words := []string{c.function}
	for _, v := range c.positional {
		words = append(words, value.Repr(m.secrets.MaskValue(v)))
	}
	for key, v := range c.keywords.All() {
		words = append(words, value.Str(key)+"="+value.Repr(m.secrets.MaskValue(v)))
	}
	return shorten(m.mask(strings.Join(words, " ")), maxComment)
}

// predict stands in for work that a test leaves undone.
func (s *step) predict(w *window, nodes []string, change string) {
	for _, node := range nodes {
		s.noteChanges(s.seats[node], change)
		w.release(node, ok, "")
	}
}

func (s *step) setRelease(nodes []string) {
	m := s.machine
	release := wire.Decode(m.scope.Started.Release)
	(&window{step: s, stages: oneStage(nodes, len(nodes)), work: func(w *window, nodes []string) {
		for _, node := range nodes {
			due := m.scope.Due(node)
			change := fmt.Sprintf("%s -> %s", due.GetRelease(), value.Str(release))
			switch {
			case !due.GetBehind():
				w.release(node, skipped, "it is not behind")
			case m.test():
				s.predict(w, []string{node}, change)
			default:
				set := call{function: "grains.setval", positional: []any{"release", release}, setsRelease: true}
				s.send(set, []string{node}, func(place *seat, result *proto.StepResult) {
					if result.Status == ok {
						s.noteChanges(place, change)
					}
					w.release(node, result.Status, result.Comment)
				})
			}
		}
	}}).fill()
}
