package saltyaml_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
)

func TestASecretIsMarkedWhereverItStandsAndKeepsItsText(t *testing.T) {
	positional, keywords, secrets, err := saltyaml.ParseSecretArgs([]string{
		"a", "!secret one=1", "a=!secret two #2", "b=!secret *three: 3", "c=[!secret four]", "{d: !secret five}", "a==6", "7",
	})
	require.NoError(t, err)
	assert.Equal(t, `['a', 'one=1', {'d': 'five'}, 'a==6', 7]`, value.Repr(value.NewList(positional...)))
	assert.Equal(t, `{'a': 'two #2', 'b': '*three: 3', 'c': ['four']}`, value.Repr(keywords))
	assert.Equal(t, []string{"one=1", "two #2", "*three: 3", "four", "five"}, secrets)
}
