package display_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/value"
	"orch/internal/view/display"
)

func show(t *testing.T, json string, o display.Options) string {
	v, err := value.ParseJSON([]byte(json))
	require.NoError(t, err)
	var out strings.Builder
	display.Value(&out, v, o)
	return out.String()
}

func TestValue(t *testing.T) {
	assert.Equal(t, "True\n", show(t, "true", display.Options{}))
	assert.Equal(t, `  a: 1
  none: []
  list:
    - one
      two
    -
      k: None
  text:
    x
    y
`, show(t, `{"a": 1, "none": [], "list": ["one\ntwo", {"k": null}], "text": "x\r\ny\n"}`, display.Options{Indent: 2}))
}

const run = `{
	"cmd_|-start_|-false_|-run": {"name": "false", "result": false, "comment": "exit 1", "changes": {}, "__run_num__": 2, "duration": 1.5},
	"test_|-quiet_|-quiet_|-nop": {"name": "quiet", "result": true, "changes": {}, "__run_num__": 1},
	"file_|-/a_|-/a_|-managed": {"name": "/a", "result": null, "comment": "Would write /a", "changes": {"diff": "-old\n+new\n"},
		"warnings": ["careful"], "__run_num__": 0, "duration": 2.5}}`

func TestStates(t *testing.T) {
	assert.Equal(t, `would change  file.managed  /a
  Would write /a
  -old
  +new
  warning: careful
failed  cmd.run  start (false)
  exit 1
3 states in 4ms: 1 failed, 1 would change, 1 unchanged
`, show(t, run, display.Options{}))
	assert.Contains(t, show(t, run, display.Options{Verbose: true}), "unchanged  test.nop  quiet\n")
	assert.Contains(t, show(t, run, display.Options{Color: true}), "\x1b[32m+new\x1b[0m")
}

func TestNodesCannotSteerTheTerminal(t *testing.T) {
	assert.Equal(t, "é\\x1b[2J\\x9b\\x0d\\u202e\t\n\ufffd", display.Text("é\x1b[2J\u009b\r\u202e\t\r\n\x9b"))
	hostile := `{"a_|-\u001b\nok": {"name": "\u001b", "result": [], "comment": ["\u001b\n\u001b"], "changes": {"\u001b": "\u001b"}, "warnings": ["\u001b"]}}`
	out := show(t, hostile, display.Options{})
	assert.NotContains(t, out, "\x1b")
	assert.NotContains(t, out, "\nok")
}
