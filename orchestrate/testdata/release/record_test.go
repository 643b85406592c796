// This wrote runs.json.gz. It is a test of package orchestrate at commit 9ebabeb, with OUT naming the file.

package orchestrate_test

import (
	"compress/gzip"
	"context"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/function"
	"orch/internal/migration"
	"orch/internal/saltyaml"
	"orch/internal/target"
	"orch/internal/value"
	"orch/orchestrate"
	"orch/proto"
)

type recorded struct {
	Name, Plan, Pillar string
	Nodes, Effects     []string
	Fails              [2]string
	Journal            [][]byte
}

func TestRecord(t *testing.T) {
	const cluster = `
release: v2
releases: {v0: {kubernetes: 1.33.4}, v2: {kubernetes: 1.34.3}}
kubernetes: {pod_network: none, repository: {url: 'file:/repository', signed: false}}
`
	tree, files := must(snapshot("../states")), map[string]string{}
	for _, point := range migration.Points() {
		tree["migrations/v0-v2/"+point+".sls"] = &fstest.MapFile{}
	}
	tree["migrations/v0-v2/orch/pre-reboot.sls"] = &fstest.MapFile{Data: []byte("note: {salt.function: [name: test.echo, arg: [noted]]}")}
	for name, file := range tree {
		files[name] = string(file.Data)
	}
	runs := []*recorded{
		{Name: "plain nodes", Plan: "update", Pillar: "{release: v2, releases: {v0: {}, v2: {}}, update: {restart: system, batch: 2}}",
			Nodes: []string{"m1 master", "w1 pool", "w2 pool"}},
		{Name: "a cluster that failed and was resumed", Plan: "update", Pillar: cluster + "update: {restart: system}",
			Nodes: []string{"m1 master", "m2 master", "w1 pool"}, Fails: [2]string{"m2", "kube.wait"}},
		{Name: "a cluster with a host of etcd", Plan: "update", Pillar: cluster, Nodes: []string{"e1 etcd", "m1 master", "w1 pool"}},
		{Name: "a replacement", Plan: "update", Pillar: cluster + "update: {strategy: replace}", Nodes: []string{"m1 master", "m2 master", "w1 pool"}},
		{Name: "a reboot", Plan: "reboot", Pillar: cluster, Nodes: []string{"m1 master", "w1 pool"}},
		{Name: "a removal", Plan: "remove", Pillar: cluster + "remove: {nodes: w1}", Nodes: []string{"m1 master", "w1 pool"}},
	}
	for _, r := range runs {
		s := &scenario{simulator: newSimulator()}
		s.tree, s.pillar, s.rules = tree, must(saltyaml.Load(r.Pillar)).(*value.Dict), []rule{{r.Fails[0], r.Fails[1], "failed", ""}}
		s.listsNodes()
		for i, node := range r.Nodes {
			if r.Nodes[i] += " release=v0 cluster=default"; strings.Contains(r.Pillar, "kubernetes") {
				r.Nodes[i] += " kubernetes_joined=true kubernetes_node=" + strings.Fields(node)[0]
			}
			require.NoError(t, s.enrol(strings.Fields(r.Nodes[i])))
		}
		world := s.world()
		world.SurveyMachines = func(preview *proto.RunPreview, _ []string) error {
			preview.Replacement = &proto.Replacement{Slots: []*proto.Slot{
				{Role: "master", Old: "m1", OldIsNode: true, Name: "m1", Roles: []string{"master"}},
				{Role: "pool", Old: "w1", OldIsNode: true, Name: "w1", Roles: []string{"pool"}},
			}}
			return nil
		}
		started, _, err := orchestrate.Prepare(world, &proto.RunRequest{Plan: r.Plan})
		if !assert.NoError(t, err, r.Name) {
			continue
		}
		s.run, started.Run = &orchestrate.Run{}, "RUN"
		s.record(&proto.RunEntry{Fact: &proto.RunEntry_Started{Started: started}})
		s.settle()
		s.heal()
		s.simulator.resume()
		s.settle()
		assert.Equal(t, "succeeded", s.run.Summary().Status.Word(), r.Name)
		r.Journal, r.Effects = s.journal, s.effects
		t.Log(r.Name, len(r.Journal), len(r.Effects))
	}
	out := must(os.Create(os.Getenv("OUT")))
	packed := gzip.NewWriter(out)
	require.NoError(t, json.NewEncoder(packed).Encode(map[string]any{"Tree": files, "Runs": runs}))
	require.NoError(t, packed.Close())
	require.NoError(t, out.Close())
}

// listsNodes gives templates the runners manage.up and manage.down, for a fleet that is up.
func (s *simulator) listsNodes() {
	s.functions["saltutil.runner"] = function.Func{Name: "saltutil.runner", ReadOnly: true,
		Call: func(_ context.Context, _ *function.Env, positional []any, keywords *value.Dict) (any, error) {
			expr, err := target.Parse(value.Str(keywords.At("tgt")), nil)
			if err != nil || positional[0] != "manage.up" {
				return value.NewList(), err
			}
			ids, err := s.fleet().Match(expr)
			return value.ListOf(ids), err
		}}
}
