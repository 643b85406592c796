package pip

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/minion/internal/process"
	"orch/minion/internal/state/statetest"
)

func TestPipReadsNoLoginOfGit(t *testing.T) {
	b := statetest.New(t, nil)
	c := copies{runner: runner{Env: process.Pairs{"TOKEN=second-horse"}}, secrets: b.Env.Secrets}
	defer c.remove()
	read := func(path string) string {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return string(text)
	}
	plain := b.Write("app/plain.txt", "# git+https://old:stale@git.test/a\n-r plain.txt\nsix\n")
	path, err := c.ofFile(t.Context(), plain, nil)
	require.NoError(t, err)
	assert.Equal(t, plain, path)

	b.Write("app/more/private.txt", "a @ git+https://me:first-horse@git.test/a\r\n-e git+https://ci:${TOKEN}@git.test/b@${UNSET_REF}#egg=b\r\n")
	top := b.Write("app/requirements.txt", "-c plain.txt\n--requirement='more/private.txt' # ours\n-f more\n-f https://wheels.test/\n")
	path, err = c.ofFile(t.Context(), top, nil)
	require.NoError(t, err)
	require.Len(t, c.paths, 2)
	assert.Equal(t, "-c "+plain+"\n--requirement "+c.paths[0]+" # ours\n-f "+b.Path("app/more")+"\n-f https://wheels.test/\n", read(path))
	assert.Equal(t, "a @ git+https://git.test/a\n-e git+https://git.test/b@${UNSET_REF}#egg=b\n", read(c.paths[0]))
	require.Len(t, c.logins, 2)
	assert.Equal(t, []string{"first-horse", "second-horse"}, []string{c.logins[0].Password, c.logins[1].Password})
	assert.NotContains(t, b.Env.Secrets.Mask("first-horse second-horse"), "horse")
}
