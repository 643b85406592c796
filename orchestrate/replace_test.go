package orchestrate_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/saltyaml"
	"orch/internal/value"
	"orch/orchestrate"
	"orch/proto"
)

// TestReplace plays the shipped plan with a master that dies after every record. m1 gets its name back, and x is missing.
func TestReplace(t *testing.T) {
	s := &scenario{simulator: newSimulator()}
	s.crashes, s.tree = func(int) bool { return true }, must(snapshot("../states"))
	s.pillar = must(saltyaml.Load(`
release: v2
releases: {v0: {}, v1: {kubernetes: 1.33.4}, v2: {kubernetes: 1.34.3}}
kubernetes: {pod_network: none, repository: {url: 'file:/repository', signed: false}}
update: {strategy: replace}`)).(*value.Dict)
	s.tree["migrations/v0-v2/init.sls"] = &fstest.MapFile{}
	enrol := func(id, role string) {
		require.NoError(t, s.enrol([]string{id, role, "release=v0", "kubernetes_joined=true", "kubernetes_node=" + id}))
	}
	enrol("m1", "master")
	enrol("m2", "master")
	enrol("w1", "pool")
	world := s.world()
	world.Render = func(ask *orchestrate.Render) *proto.RenderedPlan {
		defer func(nodes []*orchestrate.Node) { s.nodes = nodes }(slices.Clone(s.nodes)) // it would enrol the node
		return s.render(ask)
	}
	world.SurveyMachines = func(preview *proto.RunPreview, _ []string) error {
		preview.Replacement = &proto.Replacement{Slots: []*proto.Slot{
			{Role: "master", Name: "x", Roles: []string{"master"}},
			{Role: "master", Old: "m1", OldIsNode: true, Name: "m1", Roles: []string{"master"}},
			{Role: "pool", Old: "w1", OldIsNode: true, Name: "w2", Roles: []string{"pool"}},
		}}
		return nil
	}
	started, _, err := orchestrate.Prepare(world, &proto.RunRequest{Plan: "update"})
	require.NoError(t, err)
	assert.Empty(t, started.Preview.Unreachable, "a machine that is yet to be created is not silent")
	assert.Equal(t, []string{"the migration v0-v2 does not run on machines that are replaced, nor on their successors"}, started.Preview.Warnings)

	enrol("x", "master")
	s.rules, s.run, started.Run = []rule{{"w1", "machine.create", "failed", ""}}, &orchestrate.Run{}, "RUN"
	s.record(&proto.RunEntry{Fact: &proto.RunEntry_Started{Started: started}})
	s.settle()
	require.Equal(t, proto.RunStatus_RUN_STATUS_FAILED, s.run.Summary().Status)

	s.rules = nil
	require.NoError(t, s.forget([]string{"w1"}))
	world.Fleet = s.fleet()
	resumed, _, err := s.run.Revision(&proto.RunOrder{})(world)
	require.NoError(t, err)
	assert.Empty(t, resumed.Unreachable, "nor is one that has been deleted")
	enrol("w2", "pool")
	require.NoError(t, s.order(&proto.RunEntry{Fact: &proto.RunEntry_Resumed{Resumed: resumed}}))
	s.settle()
	require.Equal(t, proto.RunStatus_RUN_STATUS_SUCCEEDED, s.run.Summary().Status, s.run.View(proto.RunWaitRequest_SUMMARY).Reason)

	effects := strings.Join(s.effects, "\n")
	assert.Equal(t, []string{
		"cluster: kube.check", "cluster: etcd.snapshot",
		"cluster: etcd.snapshot", "x: machine.create", "cluster: kube.set_version", "x: machine.inherit", "x: kube.wait", "cluster: etcd.healthy", "x: machine.end",

		"cluster: etcd.healthy", "cluster: etcd.quorum", "cluster: etcd.snapshot", "m1: etcd.hand_over",
		"m1: machine.begin", "m1: kube.drain", "m1: etcd.stop", "m1: etcd.remove_member",
		"m1: kube.delete_node", "m1: orch.delete_key", "m1: machine.delete", "m1: machine.create",
		"cluster: kube.set_version", "m1: machine.inherit", "m1: kube.wait", "cluster: etcd.healthy", "m1: machine.end",
		"cluster: etcd.snapshot", "cluster: kube.rbac", "cluster: kube.wait_proxy",

		"w1: machine.begin", "w1: kube.drain", "w1: kube.delete_node", "w1: orch.delete_key", "w1: machine.delete", "w1: machine.create",
		"w1: machine.create", "w2: machine.inherit", "w2: kube.wait", "w2: machine.end", "cluster: kube.addons",
	}, regexp.MustCompile(`(?m)^\w+: (machine|kube|etcd|orch)\.\w+`).FindAllString(effects, -1))
	assert.Regexp(t, `w2: state.apply kubernetes.pool pillar=.*'joins_at': 'v2'.*'orch/joining'`, effects)
}
