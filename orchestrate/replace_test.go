package orchestrate_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
	"orch/orchestrate"
	"orch/proto"
)

// replacing has the shipped states, a migration, and no node yet.
func replacing() *scenario {
	s := &scenario{simulator: newSimulator()}
	s.crashes, s.tree = func(int) bool { return true }, must(snapshot("../states"))
	s.pillar = must(saltyaml.Load(`
release: v2
releases: {v0: {}, v1: {kubernetes: 1.33.4}, v2: {kubernetes: 1.34.3}}
kubernetes: {pod_network: none, repository: {url: 'file:/repository', signed: false}}
update: {strategy: replace}`)).(*value.Dict)
	for _, hook := range []string{"pre-orchestration", "pre-reboot", "init", "post-control-plane", "post-orchestration"} {
		s.tree["migrations/v0-v2/"+hook+".sls"] = &fstest.MapFile{}
	}
	s.tree["migrations/v0-v2/orch/post-start-services.sls"] = &fstest.MapFile{Data: []byte("label: {salt.function: [name: test.echo, arg: [labelled]]}")}
	return s
}

func (s *scenario) replacingWorld(slots ...*proto.Slot) orchestrate.World {
	world := s.world()
	world.Render = func(ask *orchestrate.Render) *proto.RenderedPlan {
		defer func(nodes []*orchestrate.Node) { s.nodes = nodes }(slices.Clone(s.nodes)) // it would enrol the node
		return s.render(ask)
	}
	world.Select = func(_ string, started *proto.RunStarted, _ []string) error {
		started.Preview.Replacement = &proto.Replacement{Slots: slots}
		return nil
	}
	return world
}

// TestReplace plays the shipped plan with a master that dies after every record. m1 gets its name back, and x is missing.
func TestReplace(t *testing.T) {
	s := replacing()
	enrol := func(id, role string) {
		require.NoError(t, s.enrol([]string{id, role, "release=v0", "kubernetes_joined=true", "kubernetes_node=" + id}))
	}
	enrol("m1", "master")
	enrol("m2", "master")
	enrol("w1", "pool")
	world := s.replacingWorld(
		&proto.Slot{Role: "master", Name: "x", Roles: []string{"master"}},
		&proto.Slot{Role: "master", Old: "m1", OldIsNode: true, Name: "m1", Roles: []string{"master"}, Origin: "v0"},
		&proto.Slot{Role: "pool", Old: "w1", OldIsNode: true, Name: "w2", Roles: []string{"pool"}, Origin: "v0"},
	)
	started, _, err := orchestrate.Prepare(world, &proto.RunRequest{Plan: "update", Confirmed: true})
	require.NoError(t, err)
	assert.Empty(t, started.Preview.Unreachable, "a machine that is yet to be created is not silent")
	assert.Equal(t, []string{"v0-v2"}, started.Preview.Migrations)

	enrol("x", "master")
	s.rules, s.run, started.Run = []rule{{"w1", "machine.create", "failed", ""}}, orchestrate.New(s.vocabulary), "RUN"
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
		"cluster: etcd.snapshot", "x: machine.create", "cluster: kube.set_version", "x: machine.inherit", "x: kube.label",
		"x: kube.wait", "cluster: etcd.healthy", "x: kube.probe", "x: machine.end",

		"cluster: etcd.healthy", "cluster: etcd.quorum", "cluster: etcd.snapshot", "m1: etcd.hand_over",
		"m1: machine.begin", "m1: kube.drain", "m1: etcd.stop", "m1: etcd.remove_member",
		"m1: kube.delete_node", "m1: orch.delete_key", "m1: machine.delete", "m1: machine.create",
		"cluster: kube.set_version", "m1: machine.inherit", "m1: kube.label",
		"m1: kube.wait", "cluster: etcd.healthy", "m1: kube.probe", "m1: machine.end",
		"cluster: etcd.snapshot", "cluster: kube.configure", "cluster: kube.rbac", "cluster: kube.wait_proxy", "cluster: kube.roll_dns",

		"w1: machine.begin", "w1: kube.drain", "w1: kube.delete_node", "w1: orch.delete_key", "w1: machine.delete", "w1: machine.create",
		"w1: machine.create", "w2: machine.inherit", "w2: kube.label",
		"w2: kube.wait", "w2: kube.probe", "w2: machine.end", "cluster: kube.wait_workloads", "cluster: kube.addons",
	}, regexp.MustCompile(`(?m)^\w+: (machine|kube|etcd|orch)\.\w+`).FindAllString(effects, -1))
	assert.Regexp(t, `w2: state.apply kubernetes.pool pillar=.*'joins_at': 'v2'.*'orch/joining'`, effects)

	var hooks []string
	for _, found := range regexp.MustCompile(`(?m)^(\w+): (?:state.apply migrations/v0-v2/|test.echo |machine.)([\w-]+)`).FindAllStringSubmatch(effects, -1) {
		if !slices.Contains([]string{"begin", "inherit", "end"}, found[2]) {
			hooks = append(hooks, found[1]+" "+found[2])
		}
	}
	assert.Equal(t, []string{
		"m1 pre-orchestration", "w1 pre-orchestration", "x create",
		"m1 pre-reboot", "m1 delete", "m1 create", "m1 init", "m1 labelled", "w1 post-control-plane",
		"w1 pre-reboot", "w1 delete", "w1 create", "w1 create", "w2 init", "w2 labelled",
		"m1 post-orchestration", "w2 post-orchestration",
	}, hooks)
	assert.Regexp(t, `w2: state.apply migrations/v0-v2/init .*\(as v2\)`, effects)
	assert.NotRegexp(t, `state.apply kubernetes.*\(as v2\)`, effects, "a new machine must store its release, and not take it for stored")
}

func TestALaterReplacementRunsTheHooksThatAreLeft(t *testing.T) {
	s := replacing()
	require.NoError(t, s.enrol([]string{"m1", "master", "release=v2", "kubernetes_joined=true", "kubernetes_node=m1"}))
	world := s.replacingWorld(&proto.Slot{Role: "pool", Name: "w2", Roles: []string{"pool"}, Origin: "v0"})
	s.ledger.Record(&proto.LedgerEntry{Migration: "v0-v2", Hook: "post-orchestration", Node: "m1", Enrolment: world.Nodes[0].Enrolment})
	pending := func(test bool) (hooks []string) {
		started, _, err := orchestrate.Prepare(world, &proto.RunRequest{Plan: "update", Test: test})
		require.NoError(t, err)
		for _, node := range started.Nodes {
			for _, owed := range node.Owed {
				hooks = append(hooks, node.Id+" "+owed.Hook)
			}
		}
		return hooks
	}
	assert.ElementsMatch(t, []string{"m1 post-orchestration", "w2 init", "w2 orch/post-start-services", "w2 post-orchestration"}, pending(false))
	assert.Equal(t, []string{"m1 post-orchestration"}, pending(true))
}
