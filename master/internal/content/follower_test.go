package content

import (
	"context"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/master/internal/fleet"
	"orch/master/internal/stores"
	"orch/proto"
)

// follow pins files on one master, and returns the follower of another, which has fetched them.
func follow(t *testing.T, settings stores.Config, files map[string]string) (*Follower, *proto.Grant) {
	t.Helper()
	active := newHost(t, files)
	active.shared = &memory{}
	id := pin(t, active.start()).ID
	config := newHost(t, nil).start().config
	var err error
	config.Stores, err = stores.Open(settings, zerolog.Nop())
	require.NoError(t, err)
	f, err := Follow(t.Context(), config, fleet.Config{}, func(context.Context) (Shared, error) { return active.shared, nil })
	require.NoError(t, err)
	f.Expect(id)
	fetch, _ := f.fetches.Get(id)
	<-fetch.done
	grains, err := wire.Marshal(value.NewDict("id", "w1"))
	require.NoError(t, err)
	return f, &proto.Grant{Snapshot: id, Grains: grains, Request: &proto.ContextRequest{TakesPending: true}}
}

func TestAFollowerServesOnlyStateFilesAndLosesNoneToAPrune(t *testing.T) {
	t.Parallel()
	f, grant := follow(t, stores.Config{}, map[string]string{"states/a": "state", "pillar/secret.sls": "word: hunter2"})
	for _, name := range []string{"secret.sls", "../pillar/secret.sls"} {
		_, err := f.File(t.Context(), &proto.FileRequest{Snapshot: grant.Snapshot, Path: name})
		require.ErrorContains(t, err, "does not exist", name)
	}
	// The library of a term has the same folder.
	require.NoError(t, f.library.blobs.keepOnly(nil))
	response, err := f.File(t.Context(), &proto.FileRequest{Snapshot: grant.Snapshot, Path: "a"})
	require.NoError(t, err)
	assert.Equal(t, "state", string(response.Data))
}

func TestAFollowerRunsNothingThatCouldReadItsOwnMachine(t *testing.T) {
	t.Parallel()
	stale := newHost(t, map[string]string{"pillar/cmdb.py": "def ext_pillar(minion_id, pillar, url):\n    return {'word': 'stale'}\n"})
	const top = "base: {'*': [db]}"
	for name, given := range map[string]struct {
		settings stores.Config
		files    map[string]string
	}{
		"an extension module": {settings: stores.Config{External: []string{"cmdb: x"}, Modules: stale.dir}},
		"a command":           {settings: stores.Config{External: []string{"cmd_yaml: 'echo word: stale'"}}},
		"a file in Python":    {files: map[string]string{"pillar/top.sls": top, "pillar/db.sls": "#!py\ndef run():\n    return {}\n"}},
		"a module of the tree": {files: map[string]string{
			"pillar/top.sls": top, "pillar/db.sls": "word: {{ salt['own.word']() }}", "states/_modules/own.py": "def word():\n    return 'stale'\n",
		}},
	} {
		f, grant := follow(t, given.settings, given.files)
		_, err := f.Context(t.Context(), "w1", grant, nil)
		assert.ErrorIs(t, err, errNeedsMachine, name)
	}
}

func TestAFollowerWithNoWayIntoVaultGivesNoPillar(t *testing.T) {
	t.Parallel()
	f, grant := follow(t, stores.Config{}, map[string]string{
		"pillar/top.sls": "base: {'*': [db]}", "pillar/db.sls": "word: {{ salt['vault.read_secret']('secret/db', 'word', default='fallback') }}",
	})
	_, err := f.Context(t.Context(), "w1", grant, nil)
	assert.ErrorContains(t, err, "has no Vault")
}
