package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/test/harness"
)

const threeReleases = "releases: {v1: {}, v2: {}, v3: {}}\n"

func TestARunIsRefusedWhereANodesPillarWouldSteerItOtherwise(t *testing.T) {
	f := fleetAtV1(t, `
-- states/migrations/move/migration.yaml --
{tgt: pool, if_pillar: 'app:move'}
-- states/migrations/move/init.sls --
move: test.nop
`, "w1", "w2")
	f.WriteFile("pillar/top.sls", "base: {'*': [release], w2: [own]}")
	for own, refusal := range map[string]string{
		"update: {restart: !secret services}": "the pillar update:restart of w2",
		"migrations: {skip: [v1-v2]}":         "the pillar migrations:skip of w2",
		"release: v1":                         "the pillar release of w2",
		"releases: {v3: {}}":                  "the pillar releases of w2",
		"app: {move: true}":                   "the pillar app:move of w2",
		"broken: [":                           "the pillar of w2 does not render",
	} {
		f.WriteFile("pillar/own.sls", own)
		said := f.Ctl("run", "update").Exits(2).Stderr
		assert.Contains(t, said, refusal)
		assert.NotContains(t, said, "services")
	}
	f.WriteFile("pillar/own.sls", "update: {restart: services}\nreleases: {v2: {app: 2}}")
	for _, plan := range []string{"patch", "reboot", "migrate"} {
		assert.Contains(t, f.Ctl("run", plan).Exits(2).Stderr, "update:restart of w2")
	}
	assert.Empty(t, runLog(f))

	f.Ctl("run", "update", "--limit", "w1").Exits(0)
	f.Ctl("run", "update", "--limit", "w2", "--pillar", "update:restart=services").Exits(0)
	assert.Equal(t, map[string]any{"w1": "v2", "w2": "v2"}, releaseGrains(f))
}

func TestNoOneNodesGrainsShapeARunForTheOthers(t *testing.T) {
	f := fleetAtV1(t, "", "b1", "w1")
	f.Minion("absent").Launch()
	f.Minions["absent"].AwaitOutput("orchctl keys accept")
	f.Minions["absent"].Kill()
	f.Ctl("keys", "accept", "absent", "--role", "spare").Exits(0)
	f.Ctl("exec", "b1", "grains.setval", "channel", "beta").Exits(0)
	f.WriteFile("pillar/release.sls", threeReleases+"family: {{ grains.os_family }}\nrelease: {{ 'v3' if grains.get('channel') else 'v2' }}")

	assert.Contains(t, f.Ctl("run", "update").Exits(2).Stderr, "the pillar release of w1")
	f.Ctl("run", "update", "--limit", "w1").Exits(0)
	f.Ctl("run", "update", "--limit", "b1").Exits(0)
	assert.Equal(t, []string{"w1 migration v1", "w1 highstate v2", "b1 migration v1", "b1 highstate v3"}, runLog(f))
}

func TestAKeyOfUpdateTakesEffectOrIsRefused(t *testing.T) {
	f := fleetAtV1(t, `
-- states/prepare.sls --
prepare:
  cmd.run: [name: "echo hook >> '@DIR@/log'"]
`, "w1")
	for _, given := range [][3]string{
		{"update", "update:parallelism=2", `has a key "parallelism"`},
		{"update", "update:drain_timeout=1m", "update:drain_timeout is for Kubernetes"},
		{"update", "update:strategy=replace", "the pillar kubernetes is missing"},
		{"update", "update:services=true", "update:services must hold names"},
		{"update", "update:hook=missing", `there is no SLS "missing"`},
		{"update", "update.batch=2", `did you mean "update"?`},
		{"update", "relase=v1", `did you mean "release"?`},
		{"update", "migrations:skip=v1-v3", `did you mean "v1-v2"?`},
		{"patch", "update:hook=prepare", "the plan patch has no use for --pillar update:hook"},
		{"reboot", "update:restart=services", "the plan reboot has no use for --pillar update:restart"},
		{"migrate", "update:tgt=w1", "the plan migrate has no use for --pillar update:tgt"},
	} {
		assert.Contains(t, f.Ctl("run", given[0], "--pillar", given[1]).Exits(2).Stderr, given[2])
	}
	f.WriteFile("pillar/release.sls", threeReleases+"release: v2\nupdate: {hook: prepare}")
	f.Ctl("run", "migrate").Exits(0)
	f.Ctl("run", "update").Exits(0)
	assert.Equal(t, []string{"hook", "w1 migration v1", "w1 highstate v2"}, runLog(f))
}

func TestAReleaseKeepsItsSpelling(t *testing.T) {
	t.Parallel()
	f := harness.New(t, `
-- pillar/top.sls --
base: {'*': [release]}
-- pillar/release.sls --
release: 1.20
releases: {1.1: {}, 1.10: {}, 1.2: {}, 1.20: {}, 1.3: {}, 1.30: {}}
-- states/top.sls --
base: {'*': [app]}
-- states/app.sls --
app: test.nop
-- states/migrations/1.1-1.10/init.sls --
passed: test.fail_without_changes
`)
	f.WriteFile("nodes/w1/conf/grains", "release: 1.10\n")
	f.Join("pool", "w1")
	f.Ctl("run", "update").Exits(0)
	assert.Equal(t, "1.20", releaseGrains(f)["w1"])
	f.Ctl("run", "update", "--pillar", "release=1.30").Exits(0)
	assert.Equal(t, "1.30", releaseGrains(f)["w1"])

	f.Ctl("exec", "w1", "grains.setval", "release", "1.10").Exits(0)
	assert.Contains(t, f.Ctl("run", "update").Exits(2).Stderr, "may stand for the release 1.10")
}

func TestAMisnamedHookStopsTheUpdate(t *testing.T) {
	f := fleetAtV1(t, "-- states/migrations/v1-v2/pre_reboot.sls --\nlost: test.nop\n", "w1")
	assert.Contains(t, f.Ctl("run", "update").Exits(2).Stderr, `pre_reboot.sls: it is neither a hook nor included by one, so it never runs; did you mean "pre-reboot.sls"?`)
	assert.Empty(t, runLog(f))
	f.WriteFile("states/migrations/v1-v2/init.sls", "include: [.pre_reboot]")
	f.Ctl("run", "update").Exits(0)
}
