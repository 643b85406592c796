package hashes_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/hashes"
)

func TestNew(t *testing.T) {
	for name, bits := range map[string]int{"md5": 128, "sha1": 160, "sha224": 224, "sha256": 256, "sha384": 384, "sha512": 512} {
		h, err := hashes.New(name)
		require.NoError(t, err)
		assert.Equal(t, bits/8, h.Size(), name)
	}
	_, err := hashes.New("crc")
	assert.ErrorContains(t, err, `there is no hash type "crc"`)
}
