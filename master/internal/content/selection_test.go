package content

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/environment"
	"orch/internal/salt/value"
	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/proto"
	"orch/test/harness"
)

func (h host) startOn(states, pillar []string) *Library {
	trees := &Trees{States: states, Pillar: pillar, Private: h.path("data"), GitTimeout: harness.Patience}
	require.NoError(h.t, trees.Validate())
	h.t.Cleanup(trees.Follow(h.t.Context()))
	l, err := Open(h.t.Context(), Config{Dir: h.path("data/snapshots"), Trees: trees, Shipped: fstest.MapFS{}}, fleet.New(fleet.Config{}, &store.Store{}, nil, nil))
	require.NoError(h.t, err)
	return l
}

// seen returns the text of every file of an environment's states, and then a node's pillar; or else the refusal.
func seen(t *testing.T, l *Library, states, pillar string) string {
	snapshot, err := l.Pins(Wish{Choice: environment.Choice{States: states, Pillar: pillar}}).Whole(t.Context(), "")
	if err != nil {
		return err.Error()
	}
	var words []string
	require.NoError(t, fs.WalkDir(snapshot.States, ".", func(name string, entry fs.DirEntry, err error) error {
		if !entry.IsDir() {
			words = append(words, strings.TrimSpace(text(t, snapshot.States, name)))
		}
		return err
	}))
	rendered := l.Render(t.Context(), snapshot, "w1", value.NewDict())
	if rendered.Err != nil {
		return rendered.Err.Error()
	}
	return strings.Join(append(words, value.Repr(rendered.Data)), " ")
}

func TestWhatAnEnvironmentIsMadeOf(t *testing.T) {
	t.Parallel()
	server := harness.NewGitServer(t)
	server.Commit("ops", "main", "-- app --\nmain\n-- pillar/top.sls --\nbase: {'*': [p]}\n-- pillar/p.sls --\nof: main in {{ saltenv }}")
	server.Commit("ops", "staging", "-- app --\nstaging\n-- pillar/p.sls --\nof: staging")
	server.Commit("ops", "base", "-- app --\nimpostor")
	server.Commit("ops", "thief", "-- pillar/p.sls --\nof: !age YWdlLW")
	server.Commit("ops", "reader", "-- pillar/p.sls --\ninclude: [keys]")
	server.Commit("formula", "main", "-- f/formula --\nv1")
	server.Git("formula", "tag", "v1")
	server.Commit("formula", "main", "-- f/formula --\nv2")
	server.Commit("formula", "next", "-- f/formula --\nv3")
	h := newHost(t, map[string]string{"local/local": "local", "qa/app": "qa", "own/own": "own", "keys/keys.sls": "key: plain"})
	ops, formula := "git+"+server.Path("ops"), "git+"+server.Path("formula")
	l := h.startOn([]string{ops + "#main", formula + "#v1:f", h.path("local"), "qa=" + h.path("qa"), "base=" + h.path("own")}, []string{ops + "#main:pillar", h.path("keys")})

	for _, c := range []struct{ states, pillar, want string }{
		{"", "", "main v1 local own {'of': 'main in base'}"},
		{"base", "", "main v1 local own {'of': 'main in base'}"},
		{"staging", "", "staging v1 local {'of': 'staging'}"},
		{"staging", "base", "staging v1 local {'of': 'main in base'}"},
		{"", "staging", "main v1 local own {'of': 'staging'}"},
		{"next", "", "main v3 local {'of': 'main in next'}"},
		{"qa", "", "qa v1 {'of': 'main in qa'}"},
		{"stagign", "", `there is no environment "stagign"; did you mean "staging"?`},
		{"v1", "", `there is no environment "v1"`},
		{"staging", "qa", `there is no pillar environment "qa"`},
		{"reader", "", "pillar: p.sls:1: a file of the pillar is from a folder or a repository that reader shares with base"},
		{"thief", "", "pillar: p.sls:1: the environment thief gets no secrets"},
	} {
		got := seen(t, l, c.states, c.pillar)
		assert.True(t, strings.HasPrefix(got, c.want), "%+v: %s", c, got)
	}

	l.config.SecretEnvs = []string{"rea*"}
	assert.Equal(t, "main v1 local {'key': 'plain'}", seen(t, l, "reader", ""))

	before := pin(t, l)
	latest := server.Commit("ops", "main", "-- app --\npushed")
	after := pin(t, l)
	assert.Equal(t, "main\n", text(t, before.States, "app"))
	assert.Equal(t, []string{"changed states/app"}, Changes(before, after))
	assert.Equal(t, latest, after.Pinned().Commits[0].Hash)

	staging, err := l.Pins(Wish{}).Glance(t.Context(), "staging")
	require.NoError(t, err)
	_, err = l.Context(t.Context(), staging, nil, nil, &proto.ContextRequest{})
	assert.ErrorContains(t, err, "too old for the environment staging")
}

func TestThePillarsFolderIsNeverServedAsStates(t *testing.T) {
	t.Parallel()
	server := harness.NewGitServer(t)
	server.Commit("ops", "main", "-- app --\nmain")
	server.Commit("ops", "pillar", "-- top.sls --\n")
	ops := "git+" + server.Path("ops")
	l := newHost(t, nil).startOn([]string{ops}, []string{ops + "#pillar"})
	assert.Equal(t, "main {}", seen(t, l, "", ""))
	assert.Contains(t, seen(t, l, "pillar", "base"), "it is also the pillar")
	assert.Contains(t, seen(t, newHost(t, nil).startOn([]string{ops}, []string{ops + "#main"}), "", ""), "it is also the pillar")
}
