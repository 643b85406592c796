package pkg

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/mark/secret"
	"orch/internal/salt/value"
	"orch/minion/internal/state"
	"orch/minion/internal/state/statetest"
)

func TestPlaceSource(t *testing.T) {
	const line = "deb [arch=amd64] https://example.org/apt stable main"
	for name, c := range map[string]struct {
		before, after string // after is "" for no edit
		args          repoArgs
	}{
		"added":                {before: "# note", after: "# note\n" + line + "\n"},
		"spelt another way":    {before: "deb  [ arch=amd64 ] https://example.org/apt/ stable main # ours\r\n"},
		"uncommented":          {before: "#" + line + "\nrest\n", after: line + "\nrest\n"},
		"live line goes first": {before: "# deb https://example.org/apt stable main\ndeb https://example.org/apt stable main\n", after: "# deb https://example.org/apt stable main\n" + line + "\n"},
		"disabled":             {before: "# " + line + "\n" + line + "\n", after: "# " + line + "\n# " + line + "\n", args: repoArgs{Disabled: new(true)}},
		"already disabled":     {before: "#" + line, args: repoArgs{Enabled: new(false)}},
		"disabled everywhere":  {before: line + "\n" + line + "\n", after: "# " + line + "\n# " + line + "\n", args: repoArgs{Disabled: new(true)}},
		"CRLF and a comment":   {before: "\ufeffdeb https://example.org/apt stable main # ours\r\n", after: "\ufeff" + line + " # ours\r\n"},
		"a look-alike":         {before: "deb https://example.org/apt stable main2\ndeb https://example.org/apt stable main", after: "deb https://example.org/apt stable main2\n" + line + "\n"},
		"another's line":       {before: "deb https://example.org/apt stable base main\n", after: "deb https://example.org/apt stable base\n" + line + "\n"},
		"cleaned":              {before: "deb https://example.org/old stable main\n", after: line + "\n", args: repoArgs{CleanFile: true}},
		"overridden":           {after: "deb [arch=amd64 signed-by=/k.gpg] https://example.org/apt sid a b\n", args: repoArgs{Dist: "sid", Comps: []string{"a,b"}, SignedBy: "/k.gpg"}},
	} {
		file := filepath.Join(t.TempDir(), "a.list")
		require.NoError(t, os.WriteFile(file, []byte(c.before), 0o600))
		c.args.Name = line
		wanted, err := wantedSource(c.args)
		require.NoError(t, err, name)
		edits, _, err := placeSource([]string{file}, wanted, file, c.args.CleanFile)
		require.NoError(t, err, name)
		assert.Equal(t, c.after, edits[file], name)
	}
}

func TestRemovingARepositoryLeavesTheRest(t *testing.T) {
	unwanted, _ := parseSource("deb http://a stable contrib extra")
	assert.Equal(t, "deb http://a stable main\r\ndeb  http://a stable other",
		withoutSource("deb http://a stable main contrib\r\ndeb http://a/ stable extra\r\ndeb  http://a stable other", unwanted))
	assert.Equal(t, "\ufeff; about b\r\n[b]\r\n", withoutSection("\ufeff[a]\r\nx=1\r\n; about b\r\n[b]\r\n", "a"))
}

func TestAMalformedSourceIsRefused(t *testing.T) {
	for _, line := range []string{"docker", "deb https://example.org", "deb https://example.org stable", "deb https://example.org ./ main", "deb [a https://example.org a b", "deb http://a b c\ndeb http://d e f"} {
		_, err := wantedSource(repoArgs{Name: line})
		assert.ErrorContains(t, err, "not one line of sources.list", line)
	}
}

func TestJoinKeys(t *testing.T) {
	const armored = "-----BEGIN PGP PUBLIC KEY BLOCK-----\r\nVersion: 1\r\n\r\nmQEC\r\nAw==\r\n=abcd\r\n-----END PGP PUBLIC KEY BLOCK-----\r\n"
	keys, err := joinKeys([]string{armored, "\x99\x09"}, false)
	require.NoError(t, err)
	assert.Equal(t, "\x99\x01\x02\x03\x99\x09", keys)

	keys, err = joinKeys([]string{armored}, true)
	require.NoError(t, err)
	assert.Equal(t, armored, keys)

	for text, want := range map[string]string{"<html>": "not an OpenPGP", armored[:60]: "cut short", "\x99\x09": "must end in .gpg"} {
		_, err := joinKeys([]string{text}, true)
		assert.ErrorContains(t, err, want)
	}
}

func TestSections(t *testing.T) {
	const text = "[a]\ngpgkey = one\n  two\nenabled=True\n\n# about b\n[b]\nenabled=1\n"
	assert.Equal(t, "\n# about b\n[b]\nenabled=1\n", withoutSection(text, "a"))

	_, section, _ := cutSection(text, "a")
	section, old := setSetting(section, "enabled", "1")
	assert.Equal(t, "1", old)
	section, old = setSetting(section, "gpgkey", "three")
	assert.Equal(t, "one two", old)
	section, old = setSetting(section, "priority", "5")
	assert.Nil(t, old)
	assert.Equal(t, "[a]\ngpgkey=three\nenabled=True\npriority=5\n", strings.Join(section, ""))
}

func TestAFailedRefreshIsOwedUntilItSucceeds(t *testing.T) {
	bench, failure := statetest.New(t, nil), errors.New("no such host")
	look := func(changes *value.Dict) state.Change {
		edits := rewrites{bench.Path("a.list"): "deb file:/a ./\n"}
		return packages{env: bench.Env}.configure("a", state.Change{Changes: changes}, edits, func(context.Context) error { return failure })
	}
	require.ErrorIs(t, look(value.NewDict("repo", "a")).Apply(t.Context(), &state.Outcome{}), failure)
	assert.Equal(t, "deb file:/a ./\n", bench.Read("a.list"))

	again := look(nil)
	require.NotNil(t, again.Apply)
	require.ErrorIs(t, again.Apply(t.Context(), &state.Outcome{}), failure)

	failure = nil
	require.NoError(t, look(nil).Apply(t.Context(), &state.Outcome{}))
	assert.Nil(t, look(nil).Apply)
}

func TestAnAptThatOnlyWarnsOfAMirrorFails(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("PATH", folder)
	refresh := func(warning string) error {
		require.NoError(t, os.WriteFile(filepath.Join(folder, "apt-get"), []byte("#!/bin/sh\necho '"+warning+"' >&2\n"), 0o700))
		return apt{}.refresh(t.Context(), options{})
	}
	require.ErrorContains(t, refresh("W: Failed to fetch http://mirror/InRelease"), "http://mirror/InRelease")
	assert.NoError(t, refresh("W: Target Packages is configured multiple times"))
}

func TestANewRepositoryWithAPasswordIsForRootAlone(t *testing.T) {
	folder, secrets := t.TempDir(), &secret.Set{}
	secrets.Add("hunter2")
	for name, c := range map[string]struct {
		text string
		mode os.FileMode
	}{
		"open.list":   {"deb https://example.org ./", 0o644},
		"closed.list": {"deb https://me:hunter2@example.org ./", 0o600},
		"closed.repo": {"[a]\npassword=hunter2", 0o600},
		"key.asc":     {"hunter2", 0o644},
	} {
		require.NoError(t, rewrites{filepath.Join(folder, name): c.text}.write(secrets))
		info, err := os.Stat(filepath.Join(folder, name))
		require.NoError(t, err)
		assert.Equal(t, c.mode, info.Mode(), name)
	}
}
