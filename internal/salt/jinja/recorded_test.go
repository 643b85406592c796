package jinja_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/jinja"
	"orch/internal/salt/value"
)

var update = flag.Bool("update", false, "record the outputs in testdata from real Jinja2 and Salt")

// A file of recordings holds templates, each followed by a line with the arrow and its quoted output, or "error".
const (
	arrow  = "\n=> "
	failed = "error"
)

func TestMain(m *testing.M) {
	time.Local = time.UTC // the recorded dates are in it
	m.Run()
}

type tree map[string]string

func loadTree(t testing.TB) tree {
	archive, err := txtar.ParseFile("testdata/tree.txtar")
	require.NoError(t, err)
	files := tree{}
	for _, file := range archive.Files {
		files[file.Name] = string(file.Data)
	}
	return files
}

func (files tree) load(name string) (string, error) {
	if text, found := files[name]; found {
		return text, nil
	}
	return "", fs.ErrNotExist
}

func (files tree) render(t testing.TB, text string) (jinja.Output, error) {
	variables, err := value.ParseJSON([]byte(cmp.Or(files["variables.json"], "{}")))
	require.NoError(t, err)
	return (&jinja.Environment{Load: files.load}).Render(t.Context(), "app/init.sls", text, variables.(*value.Dict))
}

// outcome renders text, and returns the result as a recording has it.
func (files tree) outcome(t testing.TB, text string) (string, error) {
	output, err := files.render(t, text)
	if err != nil {
		return failed, err
	}
	return strconv.Quote(output.Text), nil
}

// oracle returns what real Jinja2 or Salt makes of templates. SALT_PYTHON names a Python that can import Salt.
func (files tree) oracle(t *testing.T, salt bool, templates []string) []string {
	python := "/usr/bin/python3"
	if salt {
		python = os.Getenv("SALT_PYTHON")
	}
	if exec.CommandContext(t.Context(), python, "-c", "import jinja2").Run() != nil {
		t.Skip("needs python3-jinja2, or for Salt's part, SALT_PYTHON")
	}
	request, err := json.Marshal(map[string]any{"files": files, "templates": templates, "salt": salt})
	require.NoError(t, err)
	command := exec.CommandContext(t.Context(), python, "-W", "ignore", "testdata/oracle.py")
	command.Env = append(os.Environ(), "TZ=UTC")
	command.Stdin, command.Stderr = bytes.NewReader(request), t.Output()
	response, err := command.Output()
	require.NoError(t, err)
	var outputs []*string
	require.NoError(t, json.Unmarshal(response, &outputs))
	outcomes := make([]string, len(outputs))
	for i, output := range outputs {
		if outcomes[i] = failed; output != nil {
			outcomes[i] = strconv.Quote(*output)
		}
	}
	return outcomes
}

type recording struct {
	path                string
	templates, outcomes []string
}

func readRecordings(t testing.TB) []recording {
	paths, err := filepath.Glob("testdata/*/*.txt")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	var all []recording
	for _, path := range paths {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		next := recording{path: path}
		for rest := string(data); rest != ""; {
			var template, outcome string
			template, rest, _ = strings.Cut(rest, arrow)
			outcome, rest, _ = strings.Cut(rest, "\n")
			next.templates, next.outcomes = append(next.templates, template), append(next.outcomes, outcome)
		}
		all = append(all, next)
	}
	return all
}

func TestRecordingsAreWhatJinjaAndSaltGive(t *testing.T) {
	files := loadTree(t)
	for _, recorded := range readRecordings(t) {
		t.Run(recorded.path, func(t *testing.T) {
			var fresh strings.Builder
			for i, outcome := range files.oracle(t, strings.HasPrefix(recorded.path, "testdata/salt/"), recorded.templates) {
				if fresh.WriteString(recorded.templates[i] + arrow + outcome + "\n"); !*update {
					assert.Equal(t, recorded.outcomes[i], outcome, recorded.templates[i])
				}
			}
			if *update {
				require.NoError(t, os.WriteFile(recorded.path, []byte(fresh.String()), 0o644))
			}
		})
	}
}

func TestRendersAsRecorded(t *testing.T) {
	files := loadTree(t)
	for _, recorded := range readRecordings(t) {
		for i, template := range recorded.templates {
			if got, err := files.outcome(t, template); got != recorded.outcomes[i] {
				t.Errorf("%s: %s\nwant %s\n got %s %v", recorded.path, template, recorded.outcomes[i], got, err)
			}
		}
	}
}
