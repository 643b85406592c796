package grains

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/value"
)

func TestServerIDIsSalts(t *testing.T) {
	// From Salt 3006 on Python 3.10.
	for id, want := range map[string]int{"node1": 1977157800, "12345678": 981592472, "a-longer-name.example.org": 1311545569} {
		assert.Equal(t, want, serverID(id), id)
	}
}

func TestRoutesDisksAndKernelParameters(t *testing.T) {
	link := func(target string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte(target), Mode: fs.ModeSymlink}
	}
	zeros := strings.Repeat("0", 32)
	d := &detector{root: fstest.MapFS{
		"proc/net/route": {Data: []byte("Iface Destination Gateway Flags RefCnt Use Metric Mask\n" +
			"tun0 00000000 0100080A 0003 0 0 0 00000080\neth0 00000000 010200C0 0003 0 0 0 00000000\n")},
		"proc/net/ipv6_route":                        {Data: []byte(zeros + " 00 " + zeros + " 00 " + zeros + " ffffffff 1 0 00200200 lo\n")},
		"proc/cmdline":                               {Data: []byte(`ro root=UUID=1 console=tty0 note="a b"` + "\n")},
		"sys/block/sda":                              link("../devices/pci/sda"),
		"sys/block/nvme0n1":                          link("../devices/pci/nvme0n1"),
		"sys/block/loop0":                            link("../devices/virtual/loop0"),
		"sys/devices/pci/sda/queue/rotational":       {Data: []byte("1\n")},
		"sys/devices/pci/nvme0n1/queue/rotational":   {Data: []byte("0\n")},
		"sys/devices/virtual/loop0/queue/rotational": {Data: []byte("1\n")},
	}}
	grains := value.NewDict()
	d.gateways(grains)
	d.disks(grains)
	d.kernelParameters(grains)
	assert.Equal(t, "{'ip_gw': True, 'ip4_gw': '192.0.2.1', 'ip6_gw': False, 'disks': ['sda'], 'ssds': ['nvme0n1'], "+
		"'kernelparams': [['ro', None], ['root', None], ['console', 'tty0'], ['note', 'a b']]}", value.Repr(grains))
}

func TestPythonsVersionIsReadAndNotAskedFor(t *testing.T) {
	bin := t.TempDir()
	t.Setenv("PATH", bin)
	d, grains := &detector{}, value.NewDict()
	d.python(grains)
	assert.Equal(t, "[3, 10, 14, 'final', 0]", value.Repr(grains.At("pythonversion")))

	require.NoError(t, os.WriteFile(filepath.Join(bin, "python3.6m"), []byte("\x003.6.x\x0013.6.1\x003.6.15\x00"), 0o755))
	require.NoError(t, os.Symlink("python3.6m", filepath.Join(bin, "python3")))
	d.python(grains)
	assert.Equal(t, "[3, 6, 15, 'final', 0]", value.Repr(grains.At("pythonversion")))
	assert.Equal(t, filepath.Join(bin, "python3"), grains.At("pythonexecutable"))
}

func TestSaltPathIsThatOfTheSaltBesideUs(t *testing.T) {
	root := t.TempDir()
	assert.Equal(t, root+"/opt/saltstack/salt/lib/python3.10/site-packages/salt", saltPath(root, 6))
	for _, folder := range []string{"/usr/lib/python3.6/site-packages/salt", "/opt/saltstack/salt/lib/python3.12/site-packages/salt"} {
		require.NoError(t, os.MkdirAll(root+folder, 0o755))
		assert.Equal(t, root+folder, saltPath(root, 6))
	}
}
