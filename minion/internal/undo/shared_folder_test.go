package undo_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/internal/salt/value"
	"orch/minion/internal/undo"
)

func TestTwoMinionsUndoInOneFolderAtOnce(t *testing.T) {
	one, other := newNode(t), newNode(t)
	other.dir = one.dir
	minions := map[string]*node{"one": one, "other": other}
	const files = 30
	for name, n := range minions {
		for i := range files {
			n.write(fmt.Sprint(name, i), fmt.Sprint("of ", name, i))
		}
	}
	before, jobs := one.picture(), map[string]string{}
	for name, n := range minions {
		jobs[name] = n.apply(fmt.Sprintf("{%% for i in range(%d) %%}\n@/%s{{ i }}: {file.managed: [contents: new]}\n{%% endfor %%}", files, name))
	}
	var undoing sync.WaitGroup
	for name, n := range minions {
		undoing.Go(func() {
			_, result := n.call(undo.Function, []any{jobs[name]})
			assert.True(t, result.OK, value.Str(result.Value))
		})
	}
	undoing.Wait()
	assert.Equal(t, before, one.picture())
}
