package lint_test

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/lint"
)

func TestATreeIsCheckedAsItsEnvironment(t *testing.T) {
	states := fstest.MapFS{
		"top.sls":     {Data: []byte("base: {'*': [live]}\nstaging: {'*': [staging]}\n")},
		"staging.sls": {Data: []byte("/etc/motd:\n  file.managed:\n    - saltenv: staging\n")},
	}
	errorsIn := func(env string) (files []string) {
		report, err := lint.Tree(t.Context(), lint.Options{States: states, Env: env})
		require.NoError(t, err)
		for _, finding := range report.Findings {
			files = append(files, finding.File)
		}
		return files
	}
	assert.Empty(t, errorsIn("staging"))
	assert.Equal(t, []string{"staging.sls", "top.sls"}, errorsIn("base"))
}
