package migration_test

import (
	"path"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/plan/migration"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
)

func TestAFileThatWouldBePassedOverIsRefusedByName(t *testing.T) {
	const hook = "# See .cleanup and .pre_reboot\nlog:\n  cmd.run:\n    - name: /usr/bin/cleanup {{ grains.id }}; ls /etc/init/\n"
	for _, file := range []string{
		"v1-v2/pre_reboot.sls", "v1-v2/pre-reboot.yml", "v1-v2/pre-reboot", "v1-v2/Pre-Reboot.sls", "v1-v2/pre-reboot.SLS",
		"v1-v2/pre-reboot.sls.txt", "v1-v2/pre-reboot.sh", "v1-v2/pre-reboot.sls.j2", "v1-v2/pre-reboot/init.sls", "v1-v2/init/init.sls",
		"v1-v2/orch/post_reboot.sls", "v1-v2/orch/init.yaml", "v1-v2/Orch/init.sls", "v1-v2/orchestrate/init.sls", "v1-v2/hooks/pre-reboot.sls",
		"v1-v2/migration.yml", "v1-v2/Migration.yaml", "v1-v2/migrations.yaml", "v1-v2/migration.json", "v1-v2/orch/migration.yaml",
		"v1-v2/cleanup.sls", "v1-v2/run.sls", "v1-v2/backup.sh", "v2-v3.sls", "migration.yaml", "fix/migration.yml",
	} {
		_, err := migration.Discover(treeOf(map[string]string{"v1-v2/init.sls": hook, file: ""}), releases("v1", "v2"))
		assert.ErrorContains(t, err, "migrations/"+file)
	}
	for _, folder := range []string{"Migrations", "migration", "_migrations"} {
		_, err := migration.Discover(fstest.MapFS{folder + "/v1-v2/init.sls": {}}, releases("v1", "v2"))
		assert.ErrorContains(t, err, folder+"/v1-v2")
	}
}

func TestProseLitterAndFilesThatHooksUseAreFine(t *testing.T) {
	for text, files := range map[string][]string{
		"": {"README.md", "README", "LICENSE", "notes.txt", "pre-reboot.md", "map.jinja", "files/app.conf", "files/app.yaml",
			".init.sls.swp", "init.sls~", "#init.sls#", "init.sls.bak", "init.sls.orig", ".gitkeep", "../README.md", "../lost+found/a.sls"},
		"include: [.part, .deep]":                                 {"part.sls", "deep/init.sls"},
		"include:\r\n  - migrations.v1-v2.parts.db\r\n":           {"parts/db.sls"},
		"include:\n  - {{ tpldot }}.part":                         {"part.sls"},
		"include:\n  - .{{ grains.os_family | lower }}":           {"debian.sls", "redhat.sls"},
		"include:\n  - .os.{{ grains.os }}":                       {"os/Debian.sls"},
		"include: [migrations.shared]":                            {"../shared.sls"},
		"{% import_yaml tpldir ~ '/defaults.yaml' as defaults %}": {"defaults.yaml"},
		"- source: salt://migrations/v1-v2/init.sh":               {"init.sh"},
		"- source: salt://{{ slspath }}/migration.sql":            {"migration.sql"},
		"- source: salt://{{ slspath }}/init":                     {"init/app.conf"},
	} {
		tree := fstest.MapFS{"migrations/v1-v2/init.sls": {Data: []byte(text)}}
		for _, file := range files {
			tree[path.Join("migrations/v1-v2", file)] = &fstest.MapFile{}
		}
		_, err := migration.Discover(tree, releases("v1", "v2"))
		assert.NoError(t, err, text)
	}
}

func TestThePillarOfReleasesAndMigrations(t *testing.T) {
	tree := treeOf(map[string]string{"1.9-1.10/init.sls": "", "010/init.sls": "", "010/migration.yaml": "tgt: 007"})
	load := func(text string) *value.Dict {
		pillar, err := saltyaml.Load(text)
		require.NoError(t, err)
		return pillar.(*value.Dict)
	}
	const listed = "releases: {1.0: {}, 1.1: {}, 1.9: {}, 1.10: {app: 2.20, port: 80}}\n"
	pillar := load(listed + "release: 1.10\nmigrations: {skip: [010]}\nratio: 1.10")
	assert.Equal(t, "{'releases': {1.0: {}, 1.1: {}, 1.9: {}, '1.10': {'app': '2.20', 'port': 80}}, 'release': '1.10', "+
		"'migrations': {'skip': ['010']}, 'ratio': 1.1}", value.Repr(pillar))
	found, err := migration.Discover(tree, pillar)
	require.NoError(t, err)
	require.Len(t, found, 2)
	assert.Equal(t, 3, found[0].To)
	assert.Equal(t, "007", found[1].Target)
	assert.True(t, found[1].Skipped)

	for text, fault := range map[string]string{
		listed + "migrations: {skip: [1.9-1.11]}": `names "1.9-1.11", and there is no such folder`,
		listed + "migrations: {skips: [010]}":     `did you mean "skip"?`,
		listed + "migrations: [010]":              "must be a dict",
		"releases: {yes: {}}":                     "put it in quotes",
		"releases: {1: {}, '1': {}}":              "has 1 twice",
	} {
		_, err := migration.Discover(tree, load(text))
		assert.ErrorContains(t, err, fault)
	}
	releases, err := migration.ReadReleases(pillar)
	require.NoError(t, err)
	_, err = releases.Wanted(value.NewDict("release", 1.1))
	assert.ErrorContains(t, err, "may stand for the release 1.10")
	wanted, err := releases.Wanted(load("release: 1.0"))
	require.NoError(t, err)
	assert.Equal(t, "1.0", wanted)
}
