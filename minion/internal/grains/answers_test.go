package grains

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAnAnswerLastsUntilABootOrAnotherProgram(t *testing.T) {
	folder, bin, asked := t.TempDir(), t.TempDir(), 0
	t.Setenv("PATH", bin)
	install := func(program string) {
		require.NoError(t, os.RemoveAll(filepath.Join(bin, "tell")))
		require.NoError(t, os.Symlink(program, filepath.Join(bin, "tell")))
	}
	call := func(boot string, readOnly bool) string {
		d := newDetector(files(map[string]string{"proc/sys/kernel/random/boot_id": boot}))
		d.answers = answers{folder, readOnly}
		d.output = func(...string) string {
			asked++
			return fmt.Sprintln(asked)
		}
		return d.lastingOutput("tell")
	}
	install("/bin/sh")
	assert.Equal(t, "1\n", call("first", true))
	assert.Equal(t, "2\n", call("first", false))
	assert.Equal(t, "2\n", call("first", true))
	assert.Equal(t, "3\n", call("second", false))
	install("/bin/cat")
	assert.Equal(t, "4\n", call("second", false))
	assert.Equal(t, "4\n", call("second", false))
}
