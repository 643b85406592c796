package migration_test

import (
	"errors"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/plan/migration"
	"orch/internal/salt/value"
	"orch/proto"
)

func treeOf(files map[string]string) fstest.MapFS {
	tree := fstest.MapFS{}
	for name, text := range files {
		tree["migrations/"+name] = &fstest.MapFile{Data: []byte(text)}
	}
	return tree
}

func releases(names ...any) *value.Dict {
	listed := value.NewDict()
	for _, name := range names {
		listed.Set(name, nil)
	}
	return value.NewDict("releases", listed)
}

func TestDiscoverOrdersRangesByReleaseAndThenOneOffs(t *testing.T) {
	found, err := migration.Discover(treeOf(map[string]string{
		"9-10/init.sls": "", "10-11/orch/init.sls": "", "10-11/pre-reboot.sls": "", "README.md": "", ".git/config": "",
		"a-fix/migration.yaml": "\ufefftgt: pool\r\n\r\ndescription: café\r\n", "a-fix/init.sls": "",
	}), releases(9, 10, 11))
	require.NoError(t, err)
	assert.Equal(t, []*migration.Migration{
		{Name: "9-10", From: 0, To: 1, Hooks: []string{"init"}},
		{Name: "10-11", From: 1, To: 2, Hooks: []string{"pre-reboot", "orch/init"}},
		{Name: "a-fix", OneOff: true, Settings: migration.Settings{Target: "pool", Description: "café"}, Hooks: []string{"init"}},
	}, found)
}

func TestIfPillarHidesAMigrationFromRunsButNotFromCheck(t *testing.T) {
	tree := treeOf(map[string]string{"v1-v2/migration.yaml": "if_pillar: app:move", "v1-v2/init.sls": "", "v1-v2/stray.sls": ""})
	for wish, asks := range map[any]bool{nil: false, false: false, true: true} {
		pillar := releases("v1", "v2")
		pillar.Set("app", value.NewDict("move", wish))
		found, err := migration.Discover(tree, pillar)
		assert.Equal(t, asks, err != nil, wish)
		require.Len(t, found, 1)
		assert.Equal(t, !asks, found[0].Unasked, wish)
		assert.Len(t, migration.Check(tree, pillar), 1, wish)
	}
}

func TestCheck(t *testing.T) {
	for fault, files := range map[string]map[string]string{
		`v1-v3: the name is not two of the releases (v1, v2)`:             {"v1-v3/init.sls": ""},
		`v2 does not come before v1`:                                      {"v2-v1/init.sls": ""},
		`fix/migration.yaml: there is no key "tgtt"; did you mean "tgt"?`: {"fix/migration.yaml": "tgtt: pool"},
		`want true or false`:                                              {"fix/migration.yaml": "{tgt: pool, disruptive: maybe}"},
		`want keys such as tgt: pool`:                                     {"fix/migration.yaml": "- pool"},
		`v1-v2: it has no hook`:                                           {"v1-v2/README.md": ""},
		`pre-reboto.sls: it is neither a hook nor included by one, so it never runs; did you mean "pre-reboot.sls"?`: {
			"v1-v2/init.sls": "include: [.part]", "v1-v2/part.sls": "", "v1-v2/pre-reboto.sls": "", "v1-v2/files/app.conf": "",
		},
		`pre-reboot.yaml: it is neither`: {"v1-v2/init.sls": "", "v1-v2/pre-reboot.yaml": ""},
	} {
		faults := migration.Check(treeOf(files), releases("v1", "v2"))
		assert.Len(t, faults, 1, fault)
		assert.ErrorContains(t, errors.Join(faults...), fault)
	}
}

func TestAScaffoldIsASoundMigration(t *testing.T) {
	for name, tgt := range map[string]string{"v1-v2": "", "fix": `* and not "x"`} {
		files, err := migration.Scaffold(name, tgt)
		require.NoError(t, err)
		tree := fstest.MapFS{}
		for path, text := range files {
			tree[path] = &fstest.MapFile{Data: []byte(text)}
		}
		found, err := migration.Discover(tree, releases("v1", "v2"))
		require.NoError(t, err)
		require.Len(t, found, 1)
		assert.Equal(t, tgt, found[0].Target)
		assert.Equal(t, []string{"init"}, found[0].Hooks)
	}
	for _, name := range []string{"../v1-v2", "fix", ""} {
		_, err := migration.Scaffold(name, "")
		assert.Error(t, err, name)
	}
}

func TestWhatIsDoneStaysDone(t *testing.T) {
	var ledger migration.Ledger
	m, node := &migration.Migration{Name: "v1-v2", To: 1, Hooks: []string{"init"}}, migration.Node{ID: "w1", Enrolment: "first", Going: 1}
	for _, status := range []proto.HookStatus{proto.HookStatus_HOOK_STATUS_DONE, proto.HookStatus_HOOK_STATUS_FAILED, proto.HookStatus_HOOK_STATUS_PENDING} {
		ledger.Record(&proto.LedgerEntry{Migration: m.Name, Hook: "init", Node: node.ID, Enrolment: node.Enrolment, Status: status})
		assert.Empty(t, ledger.Owed(m, node))
	}
	node.Enrolment = "second"
	assert.Equal(t, []string{"init"}, ledger.Owed(m, node))
}
