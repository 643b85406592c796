package web

import (
	"fmt"
	"strings"
	"sync"

	"orch/internal/salt/function/catalog"
	"orch/internal/salt/value"
	"orch/internal/view/display"
	"orch/proto"
)

// Clients such as Jenkins' plugin look through plain returns for a `result` that is false, and pass all else: the
// false of a node that is silent or held, and the messages of an SLS that did not compile. So an answer that would
// hide a failure ends with an entry that tells of it. At the end, it moves no other from its place.

const namedFailures = 20

var knownFunctions = sync.OnceValue(func() map[string]catalog.Entry {
	known, _ := catalog.Load() // without it, no function is known only to read
	return known.Functions
})

// verdict gathers the nodes on which one job did not succeed.
type verdict struct {
	function string
	failures []string
	// evident is set once a return says so itself.
	evident bool
}

func (v *verdict) addFailure(outcome *proto.Outcome, returned any, answered bool) {
	// To a question such as test.ping, false is the answer.
	if !answered && knownFunctions()[v.function].ReadOnly {
		return
	}
	v.failures = append(v.failures, fmt.Sprintf("%s (%s)", outcome.Node, outcome.Status.Word()))
	v.evident = v.evident || showsFailedState(returned)
}

// showsFailedState is false for a test that also predicts a change, since the plugin reads no further than a result of null.
func showsFailedState(returned any) (failed bool) {
	if !display.IsStateRun(returned) {
		return false
	}
	for _, state := range returned.(*value.Dict).All() {
		result := state.(*value.Dict).At("result")
		if result == nil {
			return false
		}
		failed = failed || result == false
	}
	return failed
}

// hidden returns what the job's returns do not tell, or nothing.
func (v *verdict) hidden(job string) []string {
	if v.evident || len(v.failures) == 0 {
		return nil
	}
	nodes := strings.Join(v.failures[:min(len(v.failures), namedFailures)], ", ")
	if more := len(v.failures) - namedFailures; more > 0 {
		nodes += fmt.Sprintf(" and %d more", more)
	}
	return []string{fmt.Sprintf("job %s did not succeed on %s", job, nodes)}
}

func failureEntry(hidden []string) *value.Dict {
	return value.NewDict("Error", value.NewDict("result", false, "retcode", 1, "comment", strings.Join(hidden, "; ")))
}
