package machine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"orch/internal/plan"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/proto"
)

const (
	httpFunction = "http.query"
	// A check gets this long to answer even from a step that allows less.
	shortestCheck = 5 * time.Second
	// A server that takes longer has not answered.
	longestRequest = 10 * time.Second
)

// Query asks the master to put a query to a Prometheus. It is answered with a result, which is ok if there was a sample.
type Query struct {
	Server, Text string
	Timeout      time.Duration
}

// probe is one round of checks. A node is asked no further once it has failed one.
type probe struct {
	step    *step
	timeout time.Duration
	unwell  map[string]ending
	done    func(unwell map[string]ending)
}

func (s *step) probe(checks []plan.Check, nodes []string, timeout time.Duration, done func(unwell map[string]ending)) {
	p := &probe{step: s, timeout: max(timeout, shortestCheck), unwell: map[string]ending{}, done: done}
	p.next(checks, nodes)
}

func (p *probe) next(checks []plan.Check, nodes []string) {
	if len(checks) == 0 || len(nodes) == 0 {
		p.done(p.unwell)
		return
	}
	check, waiting := checks[0], len(nodes)
	p.ask(check, nodes, func(node string, result *proto.StepResult) {
		if verdict := judge(check, result); verdict.status != ok {
			p.unwell[node] = verdict
		}
		if waiting--; waiting == 0 {
			p.next(checks[1:], slices.DeleteFunc(slices.Clone(nodes), p.hasFailed))
		}
	})
}

func (p *probe) hasFailed(node string) bool {
	_, unwell := p.unwell[node]
	return unwell
}

func (p *probe) ask(check plan.Check, nodes []string, each func(node string, result *proto.StepResult)) {
	patience := min(p.timeout, longestRequest)
	c := call{function: check.Function, positional: plan.Positional(check.Arg), keywords: check.Kwarg, timeout: p.timeout, looks: true}
	switch {
	case check.Prometheus != "":
		if owner := p.step.frame.owner(); owner != nil {
			owner.job = "" // An earlier job would say nothing of this.
		}
		p.step.ask(&Query{Server: check.Prometheus, Text: check.Query, Timeout: patience}, false, func(entry *proto.RunEntry) {
			for _, node := range nodes {
				each(node, entry.GetResult())
			}
		})
		return
	case check.HTTP != "":
		c.function, c.timeout = httpFunction, patience+shortestCheck
		c.keywords = value.NewDict("url", check.HTTP, "timeout", patience.Seconds())
	}
	p.step.send(c, nodes, func(place *seat, result *proto.StepResult) { each(place.node, result) })
}

func judge(check plan.Check, result *proto.StepResult) ending {
	returned := wire.Decode(result.Return)
	switch {
	case result.Status != ok && check.Function == "":
		return ending{status: result.Status, comment: join(check.String(), result.Comment)}
	case result.Status == failed && strings.TrimSpace(result.Comment) == "":
		return ending{status: failed, comment: check.Function + " failed, and printed nothing"}
	case result.Status != ok:
		return ending{status: result.Status, comment: result.Comment}
	case check.Expect == nil && returned == false:
		return ending{status: failed, comment: check.Function + " returned False"}
	case check.Expect != nil && !value.Equal(returned, *check.Expect) && value.Str(returned) != value.Str(*check.Expect):
		return ending{status: failed, comment: fmt.Sprintf("%s returned %s, not %s", check.Function, value.Repr(returned), value.Repr(*check.Expect))}
	}
	return ending{status: ok}
}

func describeChecks(checks []plan.Check) string {
	named := make([]string, len(checks))
	for i, check := range checks {
		named[i] = check.String()
	}
	return strings.Join(named, ", ")
}

// forgo passes over a step under test. In a node's plan that would go unsaid.
func (s *step) forgo(what string) {
	if s.frame.parent != nil {
		s.machine.say(s, "", false, "would %s", what)
	}
	s.finish(skipped, "would "+what)
}
