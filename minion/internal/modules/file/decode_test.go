package file_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/internal/salt/value"
	"orch/minion/internal/modules/file"
	"orch/minion/internal/state/statetest"
)

func TestDecodeShowsNeitherContent(t *testing.T) {
	b := statetest.New(t, file.States())
	changes := value.Repr(b.Converge("file.decode", "name", b.Write("key", "former\n"), "encoded_data", "aGVsbG8K"))
	assert.Equal(t, "hello\n", b.Read("key"))
	assert.NotRegexp(t, "hello|former", changes)
}
