package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/test/harness"
)

// The cluster has no API that answers, so any check of it fails.
const uncheckedCluster = `
-- pillar/top.sls --
base: {'*': [cluster]}
-- pillar/cluster.sls --
release: v1
releases: {v1: {kubernetes: 1.33.4}}
kubernetes: {pod_network: none, repository: {url: 'file:/repository', signed: false}}
-- states/migrations/tidy/migration.yaml --
tgt: w1
-- states/migrations/tidy/init.sls --
tidy: {cmd.run: [name: echo tidy >> '@DIR@/log']}
-- nodes/w1/conf/grains --
{release: v1, kubernetes_node: w1, kubernetes_joined: true}
`

func TestMigrateAndRemoveCheckTheClusterBeforeTheyDrain(t *testing.T) {
	t.Parallel()
	f := harness.New(t, uncheckedCluster)
	f.Join("pool", "w1")
	f.Ctl("run", "migrate").Exits(0)
	assert.Equal(t, "tidy\n", f.Read("log"), "one that drains nothing needs no sound cluster")

	f.Write(`
-- states/migrations/kernel/migration.yaml --
{tgt: w1, disruptive: true}
-- states/migrations/kernel/pre-orchestration.sls --
kernel: {cmd.run: [name: echo kernel >> '@DIR@/log']}
`)
	assert.Contains(t, f.Ctl("run", "migrate", "--yes").Exits(2).Stderr, "the cluster cannot be checked")
	assert.Contains(t, f.Ctl("run", "remove", "--yes", "--pillar", "remove:nodes=w1").Exits(2).Stderr, "the cluster cannot be checked")
	assert.Equal(t, "tidy\n", f.Read("log"))
}

func TestANodeOfTheClusterThatLostItsRoleIsNotRebootedUndrained(t *testing.T) {
	t.Parallel()
	f := harness.New(t, uncheckedCluster)
	f.Join("web", "w1")
	f.WriteFile("states/migrations/tidy/migration.yaml", "{tgt: w1, disruptive: true}")
	assert.Contains(t, f.Ctl("run", "migrate", "--yes").Exits(2).Stderr, "so it would not be drained")
}

func TestAValueThatAStepRefusesIsNamedByItsKey(t *testing.T) {
	t.Parallel()
	f := harness.New(t, uncheckedCluster)
	f.Join("pool", "w1")
	for _, key := range []string{"drain_timeout", "ready_timeout"} {
		assert.Contains(t, f.Ctl("run", "update", "--yes", "--pillar", "update:"+key+"=soon").Exits(2).Stderr, key)
	}
}
