package undo_test

import (
	"context"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/tree"
	"orch/internal/salt/value"
)

// distantTree knows its hashes, as a master's does, so the file "far" is fetched only to be written.
type distantTree struct {
	fstest.MapFS
	fetch func() error
}

func (d distantTree) Hash(name string) (string, error) { return tree.Sum(d.MapFS[name].Data), nil }

func (d distantTree) Open(name string) (fs.File, error) {
	if name == "far" {
		return nil, d.fetch()
	}
	return d.MapFS.Open(name)
}

func TestAGroupThatIsCutShortChangesNothingMore(t *testing.T) {
	const sls = `
@/a: {file.managed: [source: 'salt://far']}
@/b: {file.managed: [contents: new]}
@/c: {file.symlink: [target: elsewhere]}
`
	for comment, fetch := range map[string]func(kill func()) error{
		"Not run: context canceled": func(kill func()) error {
			kill()
			return context.Canceled
		},
		"crashed": func(func()) error { panic("boom") },
	} {
		t.Run(comment, func(t *testing.T) {
			n := newNode(t)
			ctx, kill := context.WithCancel(t.Context())
			defer kill()
			n.tree["far"] = &fstest.MapFile{Data: []byte("far")}
			n.tree["it.sls"] = &fstest.MapFile{Data: []byte(strings.ReplaceAll(sls, "@", n.dir))}
			n.files = distantTree{n.tree, func() error { return fetch(kill) }}
			before := n.picture()

			n.recorder = n.store.Begin("CUT", "state.apply", false)
			result := n.runner.Run(ctx, n.env(), "state.apply", []any{"it"}, value.NewDict())
			require.NoError(t, n.recorder.Close())

			assert.Equal(t, before, n.picture())
			states, _ := result.Value.(*value.Dict)
			require.Equal(t, 3, states.Len(), value.Str(result.Value))
			for _, state := range states.All() {
				assert.Equal(t, false, state.(*value.Dict).At("result"))
				assert.Contains(t, state.(*value.Dict).At("comment"), comment)
			}
		})
	}
}
