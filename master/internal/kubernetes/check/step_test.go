package check

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/value"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
	"orch/orchestrate"
	"orch/proto"
)

type fleet struct {
	step.Minions
	nodes []orchestrate.Node
}

func (f fleet) Nodes() []orchestrate.Node { return f.nodes }

// updating is a run that drains every node, and upgrades all but w2.
func updating(masters any, skipped ...string) *step.Env {
	var minions fleet
	preview := &proto.RunPreview{Release: "2"}
	for _, node := range [][]any{{"b1", "builder"}, {"m1", "pool", "etcd", "master"}, {"w1", "pool"}, {"w2", "pool"}} {
		id := value.Str(node[0])
		grains := value.NewDict("roles", value.NewList(node[1:]...), "kubernetes_node", id+".example", "release", 1)
		minions.nodes = append(minions.nodes, orchestrate.Node{ID: id, Grains: grains, Connected: true})
		preview.Due = append(preview.Due, &proto.DueNode{Node: id, Behind: id != "w2"})
		preview.Disruptions = append(preview.Disruptions, &proto.Disruption{Action: "drain", Node: id})
	}
	pillar := value.NewDict("kubernetes", value.NewDict("masters", masters), "releases", value.NewDict(1, nil, 2, value.NewDict("kubernetes", "1.34.3")))
	return &step.Env{Minions: minions, Shared: step.Sharing(&client.Client{Minions: minions}), Pillar: pillar, Run: &proto.RunStarted{Preview: preview}, Skipped: skipped}
}

func TestIntendedFollowsTheRun(t *testing.T) {
	cluster, change, err := intended(updating(3, "m1"), &Step{Force: true})
	require.NoError(t, err)
	assert.Equal(t, Change{Version: "1.34.3", Force: true}, change)
	assert.Equal(t, 3, cluster.Masters)
	assert.Equal(t, []Minion{
		{ID: "m1", Role: ControlPlane, Release: "1", NodeName: "m1.example"},
		{ID: "w1", Role: Worker, Release: "1", NodeName: "w1.example", Drained: true, Upgraded: true},
		{ID: "w2", Role: Worker, Release: "1", NodeName: "w2.example", Drained: true},
	}, cluster.Minions)
}

func TestAGivenVersionIsForEveryDrainedNode(t *testing.T) {
	cluster, change, err := intended(updating(nil), &Step{Version: "1.33.9"})
	require.NoError(t, err)
	assert.Equal(t, "1.33.9", change.Version)
	assert.True(t, cluster.Minions[2].Upgraded)
}

func TestOnlyAReplacedControlPlaneNodeIsHeldToOneMinorVersion(t *testing.T) {
	env := updating(nil)
	env.Run.Preview.Due = nil
	env.Run.Preview.Replacement = &proto.Replacement{Slots: []*proto.Slot{{Old: "m1", Name: "m1"}, {Old: "w1", Name: "w3"}, {Name: "w2"}}}
	cluster, _, err := intended(env, &Step{})
	require.NoError(t, err)
	var marks [][2]bool
	for _, minion := range cluster.Minions {
		marks = append(marks, [2]bool{minion.Replaced, minion.Upgraded})
	}
	assert.Equal(t, [][2]bool{{true, true}, {true, false}, {false, false}}, marks)
}

func TestMastersMustBeACount(t *testing.T) {
	for _, written := range []any{0, "three", true} {
		_, _, err := intended(updating(written), &Step{})
		assert.ErrorContains(t, err, "the pillar kubernetes:masters is the number of control-plane nodes")
	}
}
