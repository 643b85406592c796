package mount

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/minion/internal/state/statetest"
)

func TestPut(t *testing.T) {
	for name, c := range map[string]struct {
		wanted  entry
		matchOn []string
		edit    string
		lines   int
	}{
		"there already":      {wanted: entry{"/dev/sdb", "/my data", "ext4", "defaults", 0, 0}, lines: 3},
		"another disk":       {wanted: entry{"/dev/sdc", "/my data", "ext4", "defaults", 0, 0}, edit: "update", lines: 3},
		"another place":      {wanted: entry{"/dev/sdb", "/srv", "ext4", "defaults", 0, 0}, edit: "update", lines: 3},
		"told what to match": {wanted: entry{"/dev/sdb", "/srv", "ext4", "defaults", 0, 0}, matchOn: []string{"name"}, edit: "new", lines: 4},
		"a second tmpfs":     {wanted: entry{"tmpfs", "/b", "tmpfs", "defaults", 0, 0}, edit: "new", lines: 4},
	} {
		table := fstab{lines: []string{"# /dev/sdc /srv ext4", `/dev/sdb  /my\040data/ ext4`, "tmpfs /a tmpfs defaults 0 0"}}
		require.NoError(t, table.put(&sync.Map{}, c.wanted, c.matchOn))
		assert.Equal(t, c.edit, table.edit, name)
		assert.Len(t, table.lines, c.lines, name)
		assert.GreaterOrEqual(t, table.find(func(e entry) bool { return e == c.wanted }), 0, name)
	}
}

func TestPutKeepsCommentsAndTheLineOfAMountInUse(t *testing.T) {
	table := fstab{lines: []string{"/dev/sda / ext4 defaults 0 1", "/dev/sdb /a ext4 defaults 0 0  # the archive"}}
	require.NoError(t, table.put(&sync.Map{}, entry{"/dev/sda", "/again", "ext4", "ro", 0, 0}, nil))
	require.NoError(t, table.put(&sync.Map{}, entry{"/dev/sdb", "/a", "ext4", "ro", 0, 0}, nil))
	assert.Equal(t, []string{
		"/dev/sda / ext4 defaults 0 1", "/dev/sdb\t/a\text4\tro\t0 0  # the archive", "/dev/sda\t/again\text4\tro\t0 0",
	}, table.lines)
}

func TestActive(t *testing.T) {
	mounts := parseMountinfo([]string{
		`36 35 0:40 / /my\040tmp ro,nosuid,relatime shared:1 - tmpfs tmpfs ro,size=2048k`,
		`37 35 0:41 / /nfs rw - nfs4 server:/export rw,vers=4.2`,
	})
	require.Len(t, mounts, 2)
	assert.Equal(t, "/my tmp", mounts[0].point)
	assert.Empty(t, mounts[0].lacks("defaults,ro,nosuid,exec,size=2M,nofail,x-systemd.automount"))
	assert.Equal(t, []string{"rw", "suid", "noexec", "size=1g"}, mounts[0].lacks("rw,suid,noexec,size=1g"))

	for device, want := range map[string]bool{"server:/export/": true, "other:/export": false} {
		same, err := mounts[1].isOf(t.Context(), entry{device: device, fstype: "nfs"})
		require.NoError(t, err)
		assert.Equal(t, want, same, device)
	}
}

func TestOneDiskAtSeveralPlacesSettles(t *testing.T) {
	const onDemand = "/dev/sdb /on-demand ext4 noauto 0 0"
	table := fstab{lines: []string{onDemand}}
	for _, edit := range []string{"new", ""} {
		job := &sync.Map{}
		for _, point := range []string{"/first", "/second"} {
			table.edit = ""
			require.NoError(t, table.put(job, entry{"/dev/sdb", point, "ext4", "ro", 0, 0}, nil))
			assert.Equal(t, edit, table.edit, point)
		}
	}
	assert.Equal(t, onDemand, table.lines[0])
}

func TestNotChangeOnlyAddsALine(t *testing.T) {
	b := statetest.New(t, States())
	point := b.Path("kvm")
	line := "nas:/kvm " + point + " nfs4 ro 0 0\n"
	arguments := []any{"name", "nas:/kvm", "fs_file", point, "fs_vfstype", "nfs4", "not_change", true, "config", b.Write("fstab", line)}
	change, err := b.Look("mount.fstab_present", append(arguments, "mount", false)...)
	require.NoError(t, err)
	assert.Nil(t, change.Apply)

	change, err = b.Look("mount.fstab_present", arguments...)
	require.NoError(t, err)
	assert.Equal(t, []any{"mount"}, change.Changes.Keys())

	b.Write("fstab", "")
	b.Converge("mount.fstab_present", append(arguments, "mount", false)...)
	assert.Equal(t, "nas:/kvm\t"+point+"\tnfs4\tdefaults\t0 0\n", b.Read("fstab"))
}
