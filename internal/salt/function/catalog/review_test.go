package catalog_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function/catalog"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
)

func TestOnlyASlipThatMattersStopsAState(t *testing.T) {
	known, err := catalog.Load()
	require.NoError(t, err)
	for verdict, byFunction := range map[string]map[string][]string{
		"fatal": {
			"file.managed": {
				"Test: true", "TEST: x", "tset: true", "tst: true", "test: true", "--test: true", "dry_run: true",
				"onlif: a", "Unless: a", "only_if: a", "unles: [a]", "requires: [a]", "reqiure: [a]", "onchange: [a]", "on_changes: [a]",
				"watch-in: [a]", "whatch: [a]", "Use: [a]", "checkcmd: a", "mdoe: 600", "Mode: 600", "show_change: false", "usr: web", "runas: web",
				"template: jinja, node: 600", "template: jinja, requires: [a]", "template: jinja, test: true", "users: [a]",
			},
			"file.recurse": {"exclude_pats: a", "exlude_pat: a", "filemode: 600"},
			"cmd.run":      {"run_as: web", "create: /a", "cdw: /a", "hide_ouput: true"},
			"module.run":   {"onlif: a", "requires: [pkg: a]", "Test: true"},
			"test.nop":     {"Onlyif: a"},
		},
		"warning": {
			"file.managed":    {"colour: red", "text: a", "dest: /a", "Test: false", "runas: root", "makedir: true"},
			"file.recurse":    {"template: jinja, users: [a]", "template: jinja, user: a, users: b", "template: jinja, port: 80"},
			"file.directory":  {"template: jinja", "create: true", "match: a"},
			"cmd.run":         {"user: web", "user: root", "user: web, runas: web"},
			"service.running": {"enabled: true", "user: web", "restart: true"},
		},
		"fine": {
			"file.managed": {"mode: 600, onlyif: a, runas: web, cwd: /"},
			"module.run":   {"text: true", "user: web", "create: true", "required: true", "dry_run: true", "match: [a]"},
		},
	} {
		for function, cases := range byFunction {
			for _, written := range cases {
				arguments, err := saltyaml.Load("{" + written + "}")
				require.NoError(t, err)
				got := "fine"
				for _, finding := range known.States[function].Review(arguments.(*value.Dict), nil) {
					got = map[bool]string{true: "fatal", false: "warning"}[finding.Fatal]
				}
				assert.Equal(t, verdict, got, "%s: %s", function, written)
			}
		}
	}
}
