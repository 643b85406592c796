package pkg

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sampleKey has a key in the old format of packets, and in the new one a signature whose second subpacket is its time.
func sampleKey(primary, signed byte) string {
	return "\x99\x00\x01" + string(primary) + "\xc2\x0f\x04\x13\x01\x08\x00\x09\x02\x1b\x03\x05\x02\x00\x00\x01" + string(signed)
}

func TestSplitKeys(t *testing.T) {
	both := signingKey{packets: sampleKey('a', 1) + sampleKey('b', 2)}
	keys, err := splitKeys(both.armor())
	require.NoError(t, err)
	assert.Equal(t, []signingKey{{"a", sampleKey('a', 1), 257}, {"b", sampleKey('b', 2), 258}}, keys)

	for _, length := range []int{1, 2, 3, 5, 12, 20} {
		_, err := splitKeys(both.packets[:length])
		assert.ErrorContains(t, err, "cut short", length)
	}
}

func TestOnlyOlderCopiesOfTheSameKeysAreDropped(t *testing.T) {
	folder, edits := t.TempDir(), rewrites{}
	older, withAnother := sampleKey('a', 1), sampleKey('a', 1)+sampleKey('b', 1)
	for file, text := range map[string]string{
		trustedFile(folder, older):                older,
		trustedFile(folder, withAnother):          withAnother,
		trustedFile(folder, "another repository"): older,
		filepath.Join(folder, "admin.gpg"):        older,
	} {
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	}
	require.NoError(t, dropOlderCopies(folder, sampleKey('a', 2), edits))
	assert.Equal(t, rewrites{trustedFile(folder, older): ""}, edits)
}
