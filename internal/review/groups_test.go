package review

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/internal/view/display"
	"orch/proto"
)

// change is a state that would change a file. With no diff, it has nothing to do.
type change struct {
	path, diff        string
	effect, anonymous uint64
}

func outcomeOf(t testing.TB, node string, changes ...change) *proto.Outcome {
	states, prediction := value.NewDict(), &proto.Prediction{}
	for number, c := range changes {
		key := "file_|-" + c.path + "_|-" + c.path + "_|-managed"
		entry := value.NewDict("name", c.path, "result", true, "changes", value.NewDict(), "comment", c.path+" is in the correct state",
			"__id__", c.path, "__sls__", "web", "__run_num__", number, "start_time", "10:00:00."+node, "duration", 0.5)
		if c.diff != "" {
			entry.Update(value.NewDict("result", nil, "changes", value.NewDict("diff", c.diff), "comment", "Would update "+c.path))
			prediction.Changes = append(prediction.Changes, &proto.PredictedChange{Label: Label([]byte(key)), Effect: c.effect, AnonymousEffect: c.anonymous})
		}
		states.Set(key, entry)
	}
	encoded, err := wire.Marshal(states)
	require.NoError(t, err)
	return &proto.Outcome{Node: node, Status: proto.NodeStatus_NODE_STATUS_OK, Return: encoded, Prediction: prediction}
}

func groupsOf(outcomes ...*proto.Outcome) *value.List {
	grouper := NewGrouper()
	for _, outcome := range outcomes {
		grouper.Add(outcome)
	}
	return grouper.Groups()
}

// lines returns the nodes, the name and the diff of each group.
func lines(groups *value.List) (found []string) {
	for _, item := range groups.Items {
		group := item.(*value.Dict)
		diff, _ := value.Lookup(group, "changes:diff", ":")
		line := fmt.Sprint(value.Texts(group.At("nodes")), " ", group.At("name"), " ", diff)
		if group.Has("differs_unseen") {
			line += " (differs)"
		}
		found = append(found, line)
	}
	return found
}

func TestEqualChangesAreOneGroupAndTheOddOnesComeFirst(t *testing.T) {
	var outcomes []*proto.Outcome
	for _, node := range []string{"w1", "w10", "w2", "w3"} {
		port := map[bool]string{true: "-79", false: "-80"}[node == "w2"]
		outcomes = append(outcomes, outcomeOf(t, node, change{path: "/port", diff: port}, change{path: "/fine"},
			change{path: "/" + node + ".conf", diff: "+name\n" + node + ".example.org"}, change{path: "/hosts", diff: "+w1 w10 w2"}))
	}
	assert.Equal(t, []string{
		"[w2] /port -79",
		"[w1 w10 w3] /port -80",
		"[w1 w10 w2 w3] /<id>.conf +name\n<id>.example.org",
		"[w1 w10 w2 w3] /hosts +w1 w10 w2",
	}, lines(groupsOf(outcomes...)))
}

func TestANodeByItselfKeepsItsID(t *testing.T) {
	assert.Equal(t, []string{"[w1] /w1 +w1"}, lines(groupsOf(outcomeOf(t, "w1", change{path: "/w1", diff: "+w1"}))))
}

func TestAnIDIsTakenOutOnlyAsAWholeWord(t *testing.T) {
	assert.Equal(t, "<id> w10 aw1 <id>-a/<id>.b w1w1 <id>", string(AppendAnonymous(nil, []byte("w1 w10 aw1 w1-a/w1.b w1w1 w1"), "w1")))
}

func TestWhatIsNotShownSplitsAGroup(t *testing.T) {
	withheld := func(node string, effect, anonymous uint64) *proto.Outcome {
		return outcomeOf(t, node, change{"/key", "withheld", effect, anonymous})
	}
	assert.Equal(t, []string{"[w3] /key withheld (differs)", "[w1 w2] /key withheld (differs)"},
		lines(groupsOf(withheld("w1", 1, 9), withheld("w2", 2, 9), withheld("w3", 3, 3))))
	assert.Equal(t, []string{"[w1 w2] /key withheld"}, lines(groupsOf(withheld("w1", 1, 2), withheld("w2", 1, 3))), "a list of all nodes")
	assert.Equal(t, []string{"[old w1] /key withheld"}, lines(groupsOf(withheld("w1", 1, 1), withheld("old", 0, 0))), "an older minion")
}

func TestGroupsForPeople(t *testing.T) {
	var all []string
	var outcomes []*proto.Outcome
	for i := range 20 {
		all = append(all, fmt.Sprintf("w%02d", i))
		outcomes = append(outcomes, outcomeOf(t, all[i], change{path: "/motd", diff: "-a\n+b\x1b[2J\n"}))
	}
	outcomes[3] = &proto.Outcome{Node: "w03", Status: proto.NodeStatus_NODE_STATUS_UNREACHABLE, Comment: "it is not connected"}
	outcomes[7] = outcomeOf(t, "w07", change{path: "/motd"})
	var text strings.Builder
	display.Groups(&text, groupsOf(outcomes...), all, display.Options{})
	display.Unchanged(&text, groupsOf(outcomes...), all)
	assert.Equal(t, `On w03:
  unreachable
    it is not connected
On 18 nodes, all but w03, w07:
  would change  file.managed  /motd
    Would update /motd
    -a
    +b\x1b[2J
Nothing would change on w07.
`, text.String())
}

// BenchmarkGroup has every state change on every node, half of them with the node's ID in the diff, and a hundred odd nodes.
func BenchmarkGroup(b *testing.B) {
	const nodes, states = 10_000, 50
	outcomes := make([]*proto.Outcome, nodes)
	for i := range outcomes {
		node, changes := fmt.Sprintf("web-%05d", i), make([]change, states)
		for s := range changes {
			name := map[bool]string{true: node, false: "shop"}[s%2 == 0]
			diff := fmt.Sprintf("--- \n+++ \n@@ -1,4 +1,4 @@\n # Managed by orch.\n server_name %s;\n-workers 4;\n+workers 8;\n root /srv/shop;\n", name)
			changes[s] = change{fmt.Sprintf("/etc/shop/%d.conf", s), diff, uint64(1 + (1-s%2)*i), 1}
		}
		if i%100 == 0 {
			changes[0].diff += fmt.Sprintf("-debug %d;\n", i)
		}
		outcomes[i] = outcomeOf(b, node, changes...)
	}
	for b.Loop() {
		require.Len(b, groupsOf(outcomes...).Items, states+100)
	}
}
