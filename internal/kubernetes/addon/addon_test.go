package addon_test

import (
	"bytes"
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/kubernetes/addon"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
)

func edition(version string, manifest int, sum string) addon.Edition {
	return addon.Edition{Version: version, ManifestVersion: manifest, SHA256: sum}
}

func TestCompare(t *testing.T) {
	installed := map[string]addon.Edition{"dex": edition("2.14.0", 4, "a"), "psp": edition("", 1, "a"), "retired": edition("1", 1, "a")}
	for _, c := range []struct {
		name   string
		wanted addon.Edition
		want   string
	}{
		{"dex", edition("2.14.0", 4, "a"), ""},
		{"dex", edition("2.16.0", 4, "b"), "dex: 2.14.0 -> 2.16.0"},
		{"dex", edition("2.14.0", 5, "b"), "dex: 2.14.0 (manifest 4 -> 5)"},
		{"dex", edition("2.16.0", 5, "b"), "dex: 2.14.0 -> 2.16.0 (manifest 4 -> 5)"},
		{"dex", edition("2.13.0", 3, "a"), "dex: 2.14.0 -> 2.13.0 (manifest 4 -> 3)"},
		{"dex", edition("", 4, "a"), "dex: 2.14.0 -> no version"},
		{"dex", edition("2.14.0", 4, "b"), "dex: 2.14.0 (the manifest changed, but neither number was raised)"},
		{"psp", edition("", 1, "a"), ""},
		{"psp", edition("", 2, "b"), "psp: manifest 1 -> 2"},
		{"psp", edition("1.0", 1, "a"), "psp: no version -> 1.0"},
		{"psp", edition("", 1, "b"), "psp: the manifest changed, but neither number was raised"},
		{"kured", edition("1.2.0", 1, "a"), "kured: 1.2.0 (new)"},
		{"kured", edition("", 1, "a"), "kured: new"},
	} {
		changes := addon.Compare(installed, []addon.Addon{{Name: c.name, Edition: c.wanted}})
		assert.Equal(t, "["+c.want+"]", fmt.Sprint(changes))
	}
}

func pillar(t *testing.T, text string) *value.Dict {
	loaded, err := saltyaml.Load(text)
	require.NoError(t, err)
	return loaded.(*value.Dict)
}

func TestOfKeepsTheOrderAndIgnoresLineEnds(t *testing.T) {
	states := fstest.MapFS{"unix.yaml": {Data: []byte("a: 1\n")}, "windows.yaml": {Data: []byte("\ufeffa: 1\r\n")}}
	releases := pillar(t, `
releases:
  1: {kubernetes: 1.33.4, addons: {z: {source: salt://unix.yaml}, a: {source: salt://windows.yaml, version: 2.10, manifest_version: 3}}}
  2: {kubernetes: 1.34.3}
  3:`)
	addons, err := addon.Of(releases, "1", states)
	require.NoError(t, err)
	const sum = "37b128c59f1f5097f73f82691cb519f1f568667faab5ced1b4ab979d36837eae"
	assert.Equal(t, []addon.Addon{
		{Name: "z", Source: "salt://unix.yaml", Edition: edition("", 1, sum)},
		{Name: "a", Source: "salt://windows.yaml", Edition: edition("2.10", 3, sum)},
	}, addons)
	release, version := addon.Latest(releases)
	assert.Equal(t, "2 1.34.3", release+" "+version)
}

func TestThePodNetworkIsTheFirstAddon(t *testing.T) {
	const network = "pod_network_manifest: {source: /flannel.yaml, version: 0.28.4}"
	addons, err := addon.Of(pillar(t, "releases: {v1: {addons: {dex: {source: /dex.yaml}}, "+network+"}}"), "v1", fstest.MapFS{})
	require.NoError(t, err)
	assert.Equal(t, []addon.Addon{
		{Name: addon.PodNetwork, Source: "/flannel.yaml", Edition: edition("0.28.4", 1, "")},
		{Name: "dex", Source: "/dex.yaml", Edition: edition("", 1, "")},
	}, addons)

	_, err = addon.Of(pillar(t, "releases: {v1: {addons: {pod-network: {source: /a}}, "+network+"}}"), "v1", fstest.MapFS{})
	assert.ErrorContains(t, err, "keep one of the two")
}

func TestOfNamesWhatIsWrong(t *testing.T) {
	for addons, want := range map[string]string{
		"[dex]":                               "the pillar releases:v1:addons must be a dict",
		"{Dex: {source: /a}}":                 "releases:v1:addons:Dex: a name has only",
		"{dex: 2.0}":                          "releases:v1:addons:dex: it must be a dict",
		"{dex: {}}":                           `"source" is required`,
		"{dex: {source: /a, verison: '1'}}":   `did you mean "version"?`,
		"{dex: {source: /a, version: 1.5}}":   "put it in quotes",
		"{dex: {source: 'salt://none.yaml'}}": "salt://none.yaml cannot be read",
	} {
		_, err := addon.Of(pillar(t, "releases: {v1: {addons: "+addons+"}}"), "v1", fstest.MapFS{})
		assert.ErrorContains(t, err, want)
	}
}

func TestLockRemembersEveryEdition(t *testing.T) {
	lock, err := addon.ParseLock(nil)
	require.NoError(t, err)
	for _, e := range []addon.Edition{edition("1.10", 1, "a"), edition("1.10", 2, "b"), edition("", 2, "c")} {
		added, err := lock.Add(addon.Addon{Name: "dex", Edition: e})
		require.NoError(t, err)
		assert.True(t, added)
	}
	text, err := lock.Format()
	require.NoError(t, err)
	lock, err = addon.ParseLock(append([]byte("\ufeff"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...))
	require.NoError(t, err)

	added, err := lock.Add(addon.Addon{Name: "dex", Edition: edition("1.10", 1, "a")})
	require.NoError(t, err)
	assert.False(t, added)
	_, err = lock.Add(addon.Addon{Name: "dex", Edition: edition("1.10", 1, "b")})
	assert.ErrorContains(t, err, "neither number was raised")
}
