package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type settings struct {
	dir, listen, id string
	states, groups  []string
}

func load(t *testing.T, file string, args ...string) (s settings, err error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "orch.yaml")
	if file != "" {
		require.NoError(t, os.WriteFile(path, []byte(file), 0o600))
	}
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.String(FileFlag, "", "")
	flags.StringVar(&s.dir, "data-dir", "default", "")
	flags.StringVar(&s.listen, "listen", "default", "")
	flags.StringVar(&s.id, "id", "default", "")
	flags.StringSliceVar(&s.states, "states", []string{"default"}, "")
	flags.StringArrayVar(&s.groups, "node-groups", nil, "")
	require.NoError(t, flags.Parse(args))
	err = Load(flags, func() string { return path })
	return s, err
}

func TestAFlagBeatsAVariableWhichBeatsTheFile(t *testing.T) {
	t.Setenv("ORCH_DATA_DIR", "variable")
	t.Setenv("ORCH_LISTEN", "variable")
	got, err := load(t, "data-dir: file\nlisten: file\nid: file\nstates: [a, 'b,c']\nnode-groups: {Edge: 'L@a,b'}\n", "--data-dir", "flag")
	require.NoError(t, err)
	assert.Equal(t, settings{"flag", "variable", "file", []string{"a", "b,c"}, []string{"Edge=L@a,b"}}, got)
}

func TestAFileAsPeopleSaveIt(t *testing.T) {
	got, err := load(t, "\ufeff# é\r\n\r\ndata_dir: /données\r\nstates: one\r\nlisten:\r\n")
	require.NoError(t, err)
	assert.Equal(t, settings{dir: "/données", listen: "default", id: "default", states: []string{"one"}}, got)
}

func TestAValueIsTakenAsItWasWritten(t *testing.T) {
	for _, id := range []string{"007", "1.10", "no", "22:22"} {
		got, err := load(t, "id: "+id)
		require.NoError(t, err)
		assert.Equal(t, id, got.id)
	}
}

func TestBadFilesNameTheCause(t *testing.T) {
	for file, want := range map[string]string{
		"\nlisen: x":     `orch.yaml:2: there is no setting "lisen"; did you mean "listen"?`,
		"id: [a, b]":     "id: want one value",
		"- id":           "key: value",
		"id: a\nid: b\n": "twice",
		"id: [":          "orch.yaml",
	} {
		_, err := load(t, file)
		assert.ErrorContains(t, err, want)
	}
	_, err := load(t, "")
	require.NoError(t, err, "the default file need not exist")
	_, err = load(t, "", "--config", "/nowhere.yaml")
	assert.ErrorContains(t, err, "/nowhere.yaml")
}
