package trigger

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"orch/internal/rpc/wire"
	"orch/internal/salt/function"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/value"
)

// react returns a line for each action, and then for each fault.
func react(t *testing.T, text string, sent *value.Dict) string {
	env := &function.Env{Files: fstest.MapFS{"r.sls": {Data: []byte(text)}}, Secrets: &secret.Set{}}
	actions, faults := React(t.Context(), env, "r.sls", "my/tag", value.NewDict("id", "w1", "data", sent))
	var lines []string
	for _, a := range actions {
		switch positional, keywords := wire.Arguments(a.Job.GetCall()); {
		case a.Job != nil:
			lines = append(lines, fmt.Sprintf("%s: %s %s %s", a.Job.Target, a.Job.Call.Function, value.Repr(value.NewList(positional...)), value.Repr(keywords)))
		case a.Run != nil:
			lines = append(lines, fmt.Sprintf("plan %s %s %s", a.Run.Plan, value.Repr(wire.Decode(a.Run.Pillar)), a.Run.Limit))
		default:
			lines = append(lines, fmt.Sprintf("%s %s %v", a.KeyMethod, a.Key.Id, a.Key.Roles))
		}
	}
	for _, fault := range faults {
		line, _, _ := strings.Cut(fault.Error(), "\n")
		lines = append(lines, line)
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

func TestSaltsWaysToWriteAReaction(t *testing.T) {
	sent := value.NewDict("port", 80, "version", "1.10", "hosts", value.NewList("a", "b"), "text", "one\ntwo: 2")
	for text, want := range map[string]string{
		"{% if data['id'].startswith('w') %}\nup:\n  local.state.apply:\n    - tgt: {{ data['id'] }}\n    - ret: smtp\n{% endif %}": "L@w1: state.apply [] {}",
		"{% if data.id == 'other' %}\nup: local.state.apply\n{% endif %}":                                                           "",

		"a: {cmd.state.sls: [tgt: 'os:Debian', expr_form: grain, arg: [web, test=True, 'n={{ data.data.port }}']]}":     "G@os:Debian: state.sls ['web'] {'test': True, 'n': 80}",
		"a: {local.cmd.run: [tgt: web*, args: [cmd: 'echo {{ data.data.version }} {{ tag | upper }}']]}":                "web*: cmd.run [] {'cmd': 'echo 1.10 MY/TAG'}",
		"a: {local.test.arg: [tgt: w1, arg: [{{ data.data.port }}, '{{ data.data.port }}', {{ data.data.version }} ]]}": "w1: test.arg [80, '80', '1.10'] {}",
		"a: {local.test.arg: [tgt: {{ data.data.hosts }}, kwarg: {all: {{ data.data.hosts | json }} }]}":                "L@a,b: test.arg [] {'all': ['a', 'b']}",
		"a: {local.test.ping: [tgt: '{{ data.data.hosts | join(',') }}', tgt_type: list]}":                              "L@a,b: test.ping [] {}",
		"a: {local.test.ping: [tgt: 'G@site:{{ data.data.hosts[0] }} and not {{ data.id }}']}":                          "G@site:a and not L@w1: test.ping [] {}",
		"{% set all = 'web* or db' %}{% set fun = 'ping' %}\na: {local.test.{{ fun }}: [tgt: {{ all }}]}":               "web* or db: test.ping [] {}",
		"{% for h in data.data.hosts %}\nping-{{ h }}: {local.test.ping: [tgt: {{ h }}-*]}\n{% endfor %}":               "a-*: test.ping [] {}\nb-*: test.ping [] {}",

		"{% macro on(id) %}- tgt: {{ id }}\n- arg: [x]{% endmacro %}\na:\n  local.test.echo:\n    {{ on(data.id) | indent(4) }}": "L@w1: test.echo ['x'] {}",
		"{% set who %}{{ data.id }}{% endset %}{% if who == 'w1' %}a: {local.test.ping: [tgt: {{ who }}]}{% endif %}":            "L@w1: test.ping [] {}",
		"a:\n  local.test.echo:\n    - tgt: w1\n    - arg:\n      - |\n        {{ data.data.text | indent(8) }}\n":               `w1: test.echo ['one\ntwo: 2\n'] {}`,

		"a:\n  runner.state.orchestrate:\n    - args:\n      - mods: orch.x\n      - pillar:\n          {{ {'hosts': data.data.hosts} | yaml(False) | indent(10) }}": "plan orch.x {'hosts': ['a', 'b']}",
		"a: {runner.state.orch: [mods: x, limit: {{ data.id }}, pillar: {event: {{ tag }} }]}":                                                                       "plan x {'event': 'my/tag'} L@w1",
		"a: {wheel.key.accept: [args: [match: {{ data.id }}, roles: web]]}\nb: runner.fileserver.update":                                                             "keys.accept w1 [web]",
	} {
		assert.Equal(t, want, react(t, text, sent), text)
		assert.Equal(t, want, react(t, "\ufeff"+strings.ReplaceAll(text, "\n", "\r\n"), sent), text)
	}
}

func TestAPlanMayDeleteOnlyIfTheReactionSaysSo(t *testing.T) {
	for arguments, want := range map[string]bool{"mods: remove": false, "mods: remove, confirm: true": true} {
		env := &function.Env{Files: fstest.MapFS{"r.sls": {Data: []byte("a: {runner.state.orch: [" + arguments + "]}")}}, Secrets: &secret.Set{}}
		actions, faults := React(t.Context(), env, "r.sls", "my/tag", value.NewDict())
		assert.Empty(t, faults)
		assert.Equal(t, want, actions[0].Run.Confirmed)
	}
}

func TestWhatAnEventHoldsArrivesAsItWasSent(t *testing.T) {
	pieces := []string{"{{ 7*7 }}", "{% raw %}", "\n", "  - tgt: '*'", "\nb:\n  local.test.ping: [tgt: '*']", "'", `"`, ": ", "#", "k=v", "[", "*", "007", "no", "!secret ", standInStart, standInEnd, "é"}
	rapid.Check(t, func(r *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(r, "pieces"), "")
		got := react(t, `#!jinja|jinja|yaml
a:
  local.test.arg:
    - tgt: w1
    - arg:
      - {{ data.data.x }}
      - "<{{ data.data.x }}>"
      - {{ data.data }}
      - {{ data.data | tojson }}
      - k={{ data.data.x }}
      - {% filter replace('<', '>') %}<{{ data.data.x }}{% endfilter %}
`, value.NewDict("x", text))
		sent := value.NewDict("x", text)
		require.Equal(r, "w1: test.arg "+value.Repr(value.NewList(text, "<"+text+">", sent, sent, ">"+text))+" "+value.Repr(value.NewDict("k", text)), got)
	})
}

func TestAnEventCannotWidenATarget(t *testing.T) {
	for _, tgt := range []string{"{{ x }}", "'{{ x }}'", "web-{{ x }}", "'{{ x }}*'", "G@site:{{ x }}", "pool and {{ x }}", "[{{ x }}]", "{{ x }}, tgt_type: list", "{{ x }}, tgt_type: grain"} {
		for _, x := range []any{"*", "a or *", "", "G@os:Debian", "a) or (*", "w[0-9]", value.NewDict("a", "*"), value.NewList("*")} {
			got := react(t, "{% set x = data.data.x %}\na: {local.test.ping: [tgt: "+tgt+"]}", value.NewDict("x", x))
			assert.Regexp(t, `^r.sls:2: .* was printed with \{\{ \}\}`, got, "%s with %s", tgt, value.Repr(x))
		}
	}
	for text, want := range map[string]string{
		"a: {local.test.ping: [tgt: {{ data.data.x }}]}":                                     "L@pool: test.ping",
		"a: {local.test.ping: [tgt: E@{{ data.data.x }}]}":                                   "was printed",
		"a: {local.test.ping: [tgt: N@{{ data.data.x }}]}":                                   "was printed",
		"a: {local.test.ping: [tgt: '{{ data.data.x }}', tgt_type: pcre]}":                   "was printed",
		"a: {local.test.ping: [tgt: w1, tgt_type: {{ data.data.x }}]}":                       "cannot be printed",
		"a: {local.{{ data.data.x }}: [tgt: w1]}":                                            "cannot be printed",
		"a: {local.test.arg: [tgt: w1, kwarg: {{ data.data }}]}":                             "cannot be printed",
		"a: {local.test.arg: [tgt: w1, kwarg: { {{ data.data.x }}: 1}]}":                     "cannot be printed",
		"a: {local.state.apply: [tgt: w1, arg: [{{ data.data.get('sls') }} ]]}":              "the list of states is empty",
		"a: {runner.state.orch: [mods: x, limit: {{ data.id if data.data.y is defined }} ]}": "limit is empty",
		"{% for n in [1, 2] %}a-{{ data.id }}: {local.test.ping: [tgt: w1]}\n{% endfor %}":   `"a-w1" is given twice`,
		"a: {wheel.key.delete: [match: '{{ data.data.x }}*']}":                               "match takes one ID",
	} {
		assert.Contains(t, react(t, text, value.NewDict("x", "pool")), want, text)
	}
}

func TestABrokenActionDoesNotStopTheOthers(t *testing.T) {
	assert.Equal(t, `w1: test.ping [] {}
r.sls:3: local.test.ping has no argument "tgtt"; did you mean "tgt"?`,
		react(t, "a:\n  local.test.ping:\n    - tgtt: w1\nb:\n  local.test.ping:\n    - tgt: w1\n", nil))
}
