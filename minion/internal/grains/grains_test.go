package grains

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/value"
)

func files(contents map[string]string) fstest.MapFS {
	root := fstest.MapFS{}
	for name, text := range contents {
		root[name] = &fstest.MapFile{Data: []byte(text), ModTime: time.Unix(1, 0)}
	}
	return root
}

func pick(grains *value.Dict, keys ...string) string {
	var picked value.Tuple
	for _, key := range keys {
		picked = append(picked, grains.At(key))
	}
	return value.Repr(picked)
}

func gather(t *testing.T, configDir, dataDir string) (*Store, *value.Dict) {
	store, err := NewMachine().Open("n1", configDir, dataDir)
	require.NoError(t, err)
	grains, err := store.Gather()
	require.NoError(t, err)
	return store, grains
}

func TestDistributions(t *testing.T) {
	for file, want := range map[string]string{
		"NAME=\"Debian GNU/Linux\"\nID=debian\nVERSION_ID=\"12\"":                      "('Debian', 'Debian', 'Debian-12', 12, (12,))",
		"NAME=Ubuntu\nID=ubuntu\nID_LIKE=debian\nVERSION_ID=\"24.04\"":                 "('Ubuntu', 'Debian', 'Ubuntu-24.04', 24, (24, 4))",
		"NAME=\"Rocky Linux\"\nID=rocky\nID_LIKE=\"rhel centos\"\nVERSION_ID=9.4":      "('Rocky', 'RedHat', 'Rocky Linux-9', 9, (9, 4))",
		"NAME=SLES\nID=sles\nID_LIKE=suse\nVERSION_ID=15.6":                            "('SUSE', 'Suse', 'SLES-15', 15, (15, 6))",
		"NAME=\"Red Hat Enterprise Linux\"\nID=rhel\nID_LIKE=fedora\nVERSION_ID=\"9\"": "('RedHat', 'RedHat', 'Red Hat Enterprise Linux-9', 9, (9,))",
	} {
		grains := value.NewDict()
		newDetector(files(map[string]string{"etc/os-release": file})).distribution(grains, "x86_64")
		assert.Equal(t, want, pick(grains, "os", "os_family", "osfinger", "osmajorrelease", "osrelease_info"))
	}
}

func TestFullNameComesFromHosts(t *testing.T) {
	grains := value.NewDict()
	hosts := "127.0.0.1 localhost\n# 10.0.0.9 w1.old w1\n10.0.0.1 w1.example.com w1\n"
	newDetector(files(map[string]string{"etc/hosts": hosts})).hostnames(grains, "w1", nil)
	assert.Equal(t, "('w1', 'example.com', 'w1.example.com', ['10.0.0.1'])", pick(grains, "host", "domain", "fqdn", "fqdn_ip4"))
}

func TestJobsWinOverStaticGrains(t *testing.T) {
	config, data, static := t.TempDir(), t.TempDir(), "\ufeffos: Mine\r\nsite: oslo\r\nrack: 4\r\nid: other\r\n"
	require.NoError(t, os.WriteFile(filepath.Join(config, "grains"), []byte(static), 0o644))
	store, _ := gather(t, config, data)
	require.NoError(t, store.Set("site", value.NewDict(1, "0644")))
	require.NoError(t, store.Delete("rack"))
	require.Error(t, store.Set("id", "x"))

	_, grains := gather(t, config, data)
	assert.Equal(t, "('n1', 'Linux', 'Mine', {1: '0644'}, None)", pick(grains, "id", "kernel", "os", "site", "rack"))
	after, err := os.ReadFile(filepath.Join(config, "grains"))
	require.NoError(t, err)
	assert.Equal(t, static, string(after))
}

func TestWithoutDataFolderTheStaticFileChanges(t *testing.T) {
	config := filepath.Join(t.TempDir(), "new")
	store, _ := gather(t, config, "")
	require.NoError(t, store.Set("site", "oslo"))
	text, err := os.ReadFile(filepath.Join(config, "grains"))
	require.NoError(t, err)
	assert.Equal(t, "site: oslo\n", string(text))

	require.NoError(t, os.WriteFile(filepath.Join(config, "grains"), []byte("- a"), 0o644))
	assert.ErrorContains(t, store.Set("site", "rome"), "not a list")
}

func TestGatherHandsOutCopies(t *testing.T) {
	store, first := gather(t, "", "")
	want := pick(first, "systempath")
	first.At("systempath").(*value.List).Append("changed")
	second, err := store.Gather()
	require.NoError(t, err)
	assert.Equal(t, want, pick(second, "systempath"))
}

func BenchmarkGather(b *testing.B) {
	store, err := NewMachine().Open("n1", "", "")
	require.NoError(b, err)
	for b.Loop() {
		_, err := store.Gather()
		require.NoError(b, err)
	}
}

func TestRecentSharesALookButNeverAStaleFile(t *testing.T) {
	dir := t.TempDir()
	store, err := NewMachine().Open("n1", dir, dir)
	require.NoError(t, err)
	recent := func(age time.Duration) *value.Dict {
		grains, err := store.Recent(age)
		require.NoError(t, err)
		return grains
	}
	first := recent(time.Hour)
	assert.Same(t, first, recent(time.Hour))
	looked := store.machine.at
	recent(0)
	assert.True(t, store.machine.at.After(looked))
	require.NoError(t, store.Set("rack", 7))
	assert.Equal(t, 7, recent(time.Hour).At("rack"))
	assert.False(t, first.Has("rack"))
}
