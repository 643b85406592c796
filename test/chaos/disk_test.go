//go:build chaos

package chaos

import (
	"fmt"
	"os"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const roomyDisk = "size=1g"

func dataDir(node string) string { return "nodes/" + node + "/data" }

// mountDisk puts a data folder on a disk of its own.
func (f *fleet) mountDisk(dir string) {
	require.NoError(f.t, os.MkdirAll(f.Path(dir), 0o700))
	require.NoError(f.t, unix.Mount("chaos", f.Path(dir), "tmpfs", 0, roomyDisk+",mode=700"), "run it as `make chaos` does")
	f.t.Cleanup(func() { assert.NoError(f.t, unix.Unmount(f.Path(dir), unix.MNT_DETACH)) })
}

// fillDisk shrinks a disk to what is on it.
func (f *fleet) fillDisk(dir string) (heal func()) {
	resize := func(size string) error { return unix.Mount("", f.Path(dir), "", unix.MS_REMOUNT, size) }
	// It is refused if more has been written meanwhile.
	f.await("the disk to fill", func() bool {
		var disk unix.Statfs_t
		require.NoError(f.t, unix.Statfs(f.Path(dir), &disk))
		return resize(fmt.Sprint("nr_blocks=", disk.Blocks-disk.Bfree)) == nil
	})
	return func() { require.NoError(f.t, resize(roomyDisk)) }
}
