package sls_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/function/builtin"
	"orch/internal/salt/mark/reported"
	"orch/internal/salt/sls"
	"orch/internal/salt/value"
)

var builtins = sync.OnceValue(func() function.Table { return function.NewTable(builtin.Functions()) })

type oneValueMine struct {
	function.Mine
	published any
}

func (m oneValueMine) Get(context.Context, string, string) (*value.Dict, error) {
	return value.NewDict("w2", m.published), nil
}

// reporting returns an Env in which x is both the grain x and what w2 has published.
func reporting(x any, archive string) *function.Env {
	env := newEnv(strings.ReplaceAll(archive, "@MINE@", "salt['mine.get']('w2', 'x').w2"))
	env.Reported, env.Mine, env.Functions = &reported.Set{}, oneValueMine{published: x}, builtins()
	env.Grains.Set("x", x)
	env.Grains = env.Reported.MarkGrains(env.Grains)
	return env
}

func pillarWith(t *testing.T, x any, file string) (*value.Dict, error) {
	const others = "-- top.sls --\nbase: {'*': [site]}\n-- vault.sls --\npassword: hunter2\n-- os/Debian.sls --\napt: true\n" +
		"-- os/init.sls --\n{% include './' ~ grains.x ~ '.sls' %}\n-- part.yaml --\nk: {{ grains.x }}\n"
	return sls.Pillar(t.Context(), reporting(x, others+"-- site.sls --\n"+file), sls.PillarOptions{})
}

// Each of these prints the text x into the scalar under k, in a way of its own.
var printings = map[string]string{
	"k: {{ grains.x }}":                                                         "oslo",
	"k: {{ @MINE@ }}":                                                           "oslo",
	"k: {{ salt['grains.get']('x') }}":                                          "oslo",
	"k: {{ salt['config.get']('x') | default('none') }}":                        "oslo",
	"k: '{{ grains.x }} --safe'":                                                "oslo --safe",
	`k: "{{ grains.x }} --safe"`:                                                "oslo --safe",
	"k: in {{ grains.x }} --safe":                                               "in oslo --safe",
	"k: |-\n  {{ grains.x }}":                                                   "oslo",
	"k: {{ grains.x | lower | trim }}":                                          "oslo",
	"k: {{ grains.x | reverse | reverse }}":                                     "oslo",
	"k: {{ grains.x | list | join }}":                                           "oslo",
	"k: {{ grains.x[0:] ~ '' }}":                                                "oslo",
	"k: {{ grains.x.split('/') | map('lower') | join('/') }}":                   "oslo",
	"k: {{ '%s' % grains.x + '' }}":                                             "oslo",
	"k: {{ '{a}'.format(a=grains.x) }}":                                         "oslo",
	"k: {{ grains.x | base64_encode | base64_decode }}":                         "oslo",
	"k: {{ grains.x | json | load_json }}":                                      "oslo",
	"k: {{ ('a' ~ grains.x) | lower | replace('a', '', 1) }}":                   "oslo",
	"k: {{ ('a/' ~ grains.x).split('/', 1) | last }}":                           "oslo",
	"k: {{ [{'v': grains.x}] | join(attribute='v') }}":                          "oslo",
	"k: {{ [grains.x] | union([]) | reverse | random }}":                        "oslo",
	"k: {{ grains | method_call('get', 'x') }}":                                 "oslo",
	"{{ ('k: ' ~ grains.x) | lower | load_yaml | json }}":                       "oslo",
	"{{ salt['slsutil.deserialize']('yaml', 'k: ' ~ grains.x) | json }}":        "oslo",
	"k: {{ salt['test.echo'](grains.x) }}":                                      "oslo",
	"k: {% for c in grains.x %}{{ c }}{% endfor %}":                             "oslo",
	"{{ 'k: ' ~ grains.x }}":                                                    "oslo",
	"k: {% filter lower %}{{ grains.x }}{% endfilter %}":                        "oslo",
	"{% set d = {} %}{% do d.update(a=grains.x) %}k: {{ d.a }}":                 "oslo",
	"{% macro m(v) %}\nk: {{ v }}\n{% endmacro %}{{ m(grains.x) | trim }}":      "oslo",
	"{% include 'part.yaml' %}":                                                 "oslo",
	"{% import_yaml 'part.yaml' as d %}{{ d | json }}":                          "oslo",
	"{% load_yaml as d %}a: {{ grains.x | json }}{% endload %}k: {{ d.a }}":     "oslo",
	"{{ {'k': grains.x} }}":                                                     "oslo",
	"{k: {{ grains.x }}}":                                                       "oslo",
	"#!jinja|json\n" + `{"k": "{{ grains.x }}"}`:                                "oslo",
	"{{ salt['slsutil.renderer']('salt://part.yaml') | yaml(False) }}":          "oslo",
	"{% set s %}{{ grains.x }}{% endset %}k: {{ s.replace('zz', '') }}":         "oslo",
	"{% set n = namespace(v=grains.x) %}k: {{ [n.v] | select | first }}":        "oslo",
	"{% set d = {} | set_dict_key_value(grains.x, 1, '/') %}k: {{ d | first }}": "oslo",
}

func TestReportedTextNeverAddsStructure(t *testing.T) {
	hostile := []string{
		"a\nadmin: true", "a\radmin: true", "a\u2028admin: true", "a\ninclude: [vault]", "a'\nadmin: '", "a\"\nadmin: \"", "a, admin: true",
		"{admin: true}", "[a]", "- a", "&a b", "!secret a", `a", "admin": "`, `a', admin: true, b: "`, "a' #", `a" #`, "a #", "# a",
		"a\u0085admin: true", "a \u2028admin: true", "a\\/\nadmin: true",
	}
	random, pieces := rand.New(rand.NewPCG(1, 2)), strings.Split("\n|\n  |: |admin|'|\"|#| |{|}|[|]|, |- |\\|&a |*a|? |---|<<", "|")
	for range 40 {
		var text strings.Builder
		for range 1 + random.IntN(6) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		hostile = append(hostile, text.String())
	}
	for file, want := range printings {
		pillar, err := pillarWith(t, "oslo", file)
		require.NoError(t, err, file)
		require.Equal(t, value.Repr(value.NewDict("k", want)), value.Repr(pillar), file)
		for _, x := range hostile {
			pillar, err := pillarWith(t, x, file)
			if err != nil {
				require.Regexp(t, `site\.sls|part\.yaml`, err.Error(), "%s with %q", file, x)
				continue
			}
			require.Equal(t, []any{"k"}, pillar.Keys(), "%s with %q", file, x)
			require.NotContains(t, []string{"dict", "list"}, value.TypeName(pillar.At("k")), "%s with %q", file, x)
			require.Equal(t, strings.HasSuffix(want, "--safe"), strings.HasSuffix(value.Str(pillar.At("k")), "--safe"), "%s with %q", file, x)
		}
	}
}

func TestReportedDataKeepsWorkingAsAValue(t *testing.T) {
	odd := "it's: \"a\" #1\nb"
	record := value.NewDict("b", odd, "a-b", value.NewList("x", 1), "a", value.NewDict("include", true))
	for _, c := range []struct {
		x    any
		file string
		want any
	}{
		{80, "k: {{ grains.x }}", 80},
		{"80", "k: {{ grains.x }}", 80},
		{"fe80::1", "k: http://[{{ grains.x }}]:80", "http://[fe80::1]:80"},
		{"", "k: {{ grains.x }}", nil},
		{"rack #4", "k: '{{ grains.x }}'", "rack #4"},
		{"a b", "k: {{ grains.x | quote }}", "a b"},
		{"it's", `k: '{{ grains.x | replace("'", "''") }}'`, "it's"},
		{odd, "k: {{ grains.x | json }}", odd},
		{odd, "k: {{ grains.x | yaml_encode }}", odd},
		{odd, "k: {{ grains.x | yaml }}", odd},
		{odd, "k: |-\n  {{ grains.x | indent(2) }}", odd},
		{value.NewList("a", "it's"), "k: {{ grains.x }}", value.NewList("a", "it's")},
		{value.NewList("a", "it's"), "k: >-\n  {{ grains.x }}", `['a', "it's"]`},
		{value.NewList("a", "b"), "k: [{{ grains.x | join(', ') }}]", value.NewList("a", "b")},
		{value.NewList("a", "b"), "k:\n  - {{ grains.x | join('\\n  - ') }}", value.NewList("a", "b")},
		{value.NewDict("a", "b"), "k: {{ grains.x }}", value.NewDict("a", "b")},
		{record, "k: {{ grains.x | json }}", record},
		{record, "k: {{ grains.x | tojson }}", record},
		{record, "k: {{ grains.x | yaml }}", record},
		{record, "k:\n  {{ grains.x | yaml(False) | indent(2) }}", record},
		{record, "k: {{ salt['slsutil.serialize']('json', grains.x) }}", record},
		{record, "k:\n{% for k, v in grains.x.items() %}  {{ k }}: {{ v | json }}\n{% endfor %}", record},
		{value.NewList("a", "b"), `k: {{ grains.x | replace("'", '"') }}`, value.NewList("a", "b")},
		{value.NewList("A", "B"), "k: {{ grains.x | json | lower }}", value.NewList("a", "b")},
		{value.NewList(value.NewDict("ip", "a"), value.NewDict("ip", "b")), "k: [{{ grains.x | join(', ', 'ip') }}]", value.NewList("a", "b")},
		{"B", "{% filter lower %}K:\n  A: {{ grains.x }}{% endfilter %}", value.NewDict("a", "b")},
		{"b", "{% for line in ('k:\\n  a: ' ~ grains.x).splitlines() %}{{ line }}\n{% endfor %}", value.NewDict("a", "b")},
		{"b", "{{ {} | set_dict_key_value('k:' ~ grains.x, 1) | json }}", value.NewDict("b", 1)},
		{"b", "{{ salt['slsutil.deserialize']('yaml', 'k: ' ~ grains.x) | json }}", "b"},
		{"#1 SMP", "k: {{ grains.x | replace('#', '') }}", "1 SMP"},
		{"#1\n", "k: {{ grains.x | replace('#', '') }}", 1},
		{"abcdef", "k: {{ '%.3s' % grains.x }}", "abc"},
		{"🙂\x7f", "k: {{ (grains.x | tojson | load_json) == grains.x }}", true},
		{"a/b", `{% load_json as d %}{"k": "\/{{ grains.x }}"}{% endload %}k: {{ d.k }}`, "/a/b"},
		{"Debian", "{% import_yaml 'os/' ~ grains.x ~ '.sls' as d %}k: {{ d.apt }}", true},
		{"Debian", "k: { {% include 'os/init.sls' %} }", value.NewDict("apt", true)},
		{"GNU/Linux 12", "k: 1{% include 'os/' ~ grains.x ~ '.sls' ignore missing %}", 1},
		{"debian", "include: [{{ ('os.' ~ grains.x) | replace('d', 'D') }}: {key: k}]", value.NewDict("apt", true)},
		{"b", "include: [os.Debian: {key: 'k:{{ grains.x }}'}]", value.NewDict("b", value.NewDict("apt", true))},
		{"b", "{% set m = salt['grains.filter_by']({'b': {'p': [1]}}, 'x', merge={'q': grains.x}) %}k: {{ m | yaml }}", value.NewDict("p", value.NewList(1), "q", "b")},
		{value.NewDict("w1", value.NewList("::1"), "w2", value.NewList("10.0.0.2")),
			"k: |\n{% for id, ips in grains.x | dictsort %}  {{ '%-9s %s' | format(ips[0], id) }}\n{% endfor %}", "::1       w1\n10.0.0.2  w2\n"},
		{`{"a": [1]}`, "k: {{ grains.x | load_json }}", value.NewDict("a", value.NewList(1))},
		{"oslo", "{% macro m(v) %}\na: {{ v }}\nb: [{{ v }}]\n{% endmacro %}k: {{ m(grains.x) | indent(2) }}", value.NewDict("a", "oslo", "b", value.NewList("oslo"))},
		{"a: 1", "k: {{ 'a: 1' if not grains.x else '{a: 1}' }}", value.NewDict("a", 1)},
		{"b", "{% set t = {'b': '{a: 1}'} %}k: {{ t.get(grains.x) }}", value.NewDict("a", 1)},
	} {
		pillar, err := pillarWith(t, c.x, c.file)
		if assert.NoError(t, err, c.file) {
			assert.True(t, value.Equal(c.want, pillar.At("k")), "%s gave %s", c.file, value.Repr(pillar))
		}
	}
}

func TestReportedDataChoosesNoIncludeOrKey(t *testing.T) {
	pillar, err := pillarWith(t, "Debian", "include: [os.{{ grains.x }}, {{ 'vault' if grains.x }}]")
	require.NoError(t, err)
	assert.Equal(t, "{'apt': True, 'password': 'hunter2'}", value.Repr(pillar))
	included := value.NewDict("include", value.NewList("vault"))
	for _, c := range []struct {
		x          any
		file, want string
	}{
		{"a\nb: 1", "\nk: {{ grains.x }}", "site.sls:2: what a node reported would change the shape of the YAML here"},
		{"rack #4", "k: {{ grains.x }}", "would change the shape"},
		{"*a", "a: &a 1\nk: {{ grains.x }}", "would change the shape"},
		{"<<", "k:\n  {{ grains.x }}: {a: 1}", "would change the shape"},
		{"vault", "include: [{{ grains.x }}]", `site.sls:1: what a node reported cannot choose the SLS "vault"`},
		{"vault", "include: [.{{ grains.x }}]", "cannot choose the SLS"},
		{"vault", "include: [{{ grains.x }}: {key: k}]", "cannot choose the SLS"},
		{"*", "include: ['os.{{ grains.x }}']", "cannot choose the SLS"},
		{value.NewList("vault"), "include: {{ grains.x }}", "cannot choose the SLS"},
		{"include", "{{ grains.x }}: [vault]", "cannot be the key include"},
		{included, "{{ grains.x }}", "cannot be the key include"},
		{included, "<<: {{ grains.x | json }}", "cannot be the key include"},
		{"admin", "{{ grains.x }}: true", "cannot be a top-level key"},
		{"admin", "include: [vault: {key: {{ grains.x }}}]", "cannot be a top-level key"},
		{`", admin: "false"} #`, `{k: "{{ grains.x }}", admin: false}`, "would change the shape"},
		{"vault.sls", "{% include grains.x %}", `site.sls:1: what a node reported cannot choose the file "vault.sls"`},
		{"vault", "{% include './' ~ grains.x ~ '.sls' %}", "cannot choose the file"},
		{"../vault", "{% include 'os/' ~ grains.x ~ '.sls' %}", "cannot choose the file"},
		{"../vault", "{% include 'os/init.sls' %}", "cannot choose the file"},
		{"../vault.sls", "{% import_yaml 'os' | path_join(grains.x) as d %}", "cannot choose the file"},
		{"os/../part", "{% import_yaml grains.x ~ '.yaml' as d %}", "cannot choose the file"},
		{"os/Debian", "{% import_text grains.x ~ '.yaml' as d %}", "cannot choose the file"},
		{"../vault.sls", "{{ salt['cp.get_file_str']('salt://os/' ~ grains.x) }}", "cannot choose the file"},
		{"vault", "{{ salt['slsutil.renderer']('salt://' ~ grains.x ~ '.sls') }}", "cannot choose the file"},
		{"a\nb: 1", "k: {{ salt['slsutil.deserialize']('yaml', 'a: ' ~ grains.x) }}", "would change the shape"},
		{"test.ping", "k: {{ salt[grains.x]() }}", "cannot be the name of a function"},
		{value.NewDict("a", 1), "k: {{ salt['test.arg'](**grains.x) }}", "cannot be the name of a function or an argument"},
		{"a", "#!jinja|jinja|yaml\nk: {{ grains.x }}", "cannot be run as a template"},
		{"k: 1", "{{ salt['slsutil.renderer'](string=grains.x) }}", "does not run what a node reported"},
	} {
		_, err := pillarWith(t, c.x, c.file)
		assert.ErrorContains(t, err, c.want, c.file)
	}
}

func TestTheMineAddsNothingToAState(t *testing.T) {
	compile := func(x any, file string) string {
		return outline(sls.Compile(t.Context(), reporting(x, "-- a.sls --\n"+file), []string{"a"}, nil))
	}
	const names, template = "s:\n  test.nop: [names: {{ @MINE@ | json }}]", "s:\n  file.managed: [contents: {{ @MINE@ | json }}, template: jinja]"
	assert.Equal(t, "s: test.nop {'name': 'h1'}", compile(value.NewList("h1"), names))
	assert.Equal(t, "h1: test.nop", compile("h1", "{{ @MINE@ }}: test.nop"))
	assert.Contains(t, compile("plain", template), "'contents': 'plain'")

	guarded := value.NewDict("h1", value.NewList(value.NewDict("onlyif", "touch /x")))
	assert.Contains(t, compile(value.NewList(guarded), names), `a.sls:2: what a node reported cannot be the name of a function or an argument, here "onlyif"`)
	assert.Contains(t, compile(value.NewDict("cmd.run", value.NewList()), "s: {{ @MINE@ }}"), `here "cmd.run"`)
	assert.Contains(t, compile("cmd.run", "s: {{ @MINE@ }}"), `here "cmd.run"`)
	assert.Contains(t, compile("a\n    - onlyif: x", "s:\n  test.nop:\n    - name: {{ @MINE@ }}"), "a.sls:3: what a node reported would change the shape")
	assert.Contains(t, compile("{{ pillar }}", template), "would be run as a template in contents")
}

func TestAStatesTemplateMayHoldDataOnlyOutsideItsTags(t *testing.T) {
	compile := func(x, argument string) error {
		env := reporting(x, "-- a.sls --\ns:\n  file.managed:\n    - template: jinja\n    - "+argument)
		env.Pillar = value.NewDict("peer", value.NewDict("motd", env.Reported.Mark(x)))
		_, err := sls.Compile(t.Context(), env, []string{"a"}, nil)
		return err
	}
	assert.NoError(t, compile("10.0.0.2", "contents: a {{ '{{ grains.id }}' }} {{ @MINE@ }} {{ '{{ 1 }}' }}"))
	assert.NoError(t, compile("hello", "contents_pillar: peer:motd"))
	assert.ErrorContains(t, compile("' ~ pillar ~ '", "contents: a {{ '{{' }} '}} {{ @MINE@ }}' }}"), "would be run as a template in contents")
	assert.ErrorContains(t, compile("{{ pillar }}", "contents_pillar: peer:motd"), "would be run as a template in contents_pillar")
}

// BenchmarkHostsFromTheMine should take ten times as long for ten times the nodes.
func BenchmarkHostsFromTheMine(b *testing.B) {
	const file = `{% set mine = @MINE@ %}{% set d = {} %}
hosts: |
{%- for id, node in mine | dictsort %}{% do d | set_dict_key_value('by_id:' ~ id, node.ip) %}
  {{ node.ip }} {{ id.split('.')[0] | lower }} {{ pillar[loop.index0] | upper }}
{%- endfor %}
all: {{ mine | json }}
ips: [{{ mine.values() | join(', ', 'ip') }}]
more: {{ d | yaml }}`
	for _, nodes := range []int{500, 5000} {
		b.Run(strconv.Itoa(nodes), func(b *testing.B) {
			mine, pillar := value.NewDict(), value.NewDict()
			for i := range nodes {
				mine.Set(fmt.Sprintf("w%d.example.org", i), value.NewDict("ip", fmt.Sprintf("10.0.%d.%d", i/256, i%256)))
				pillar.Set(i, fmt.Sprintf("token-%d-of-many", i))
			}
			for b.Loop() {
				env := reporting(mine, "-- top.sls --\nbase: {'*': [site]}\n-- site.sls --\n"+file)
				env.Pillar = pillar
				for _, token := range pillar.All() {
					env.Secrets.Add(token.(string))
				}
				_, err := sls.Pillar(b.Context(), env, sls.PillarOptions{})
				require.NoError(b, err)
			}
		})
	}
}

func TestOnlyTheTreeSpellsOutASlot(t *testing.T) {
	const slot = "__slot__:salt:test.echo(hi)"
	for file, isSlot := range map[string]bool{
		"s: {test.nop: [v: '" + slot + "']}":                                    true,
		"s: {test.nop: [v: '__slot__:salt:test.echo({{ 'hi' }})']}":             true,
		"{% import_yaml 'map.yaml' as m %}s: {test.nop: [v: {{ m.v | json }}]}": true,
		"s: {test.nop: [v: {{ pillar.v | json }}, w: '" + slot + "']}":          false,
		"s: {test.nop: [v: {{ @MINE@ | json }}]}":                               false,
		"s: {test.nop: [v: '__slot__:salt:{{ pillar.v.split(':')[2] }}']}":      false,
		"s: {test.nop: [v: '{{ pillar.v[:4] }}{{ pillar.v[4:] }}']}":            false,
	} {
		env := reporting(slot, "-- map.yaml --\nv: "+slot+"\n-- a.sls --\n"+file)
		env.Pillar = value.NewDict("v", slot)
		program, err := sls.Compile(t.Context(), env, []string{"a"}, nil)
		require.NoError(t, err, file)
		chunk := program.Chunks[0]
		assert.Equal(t, slot, chunk.Args.At("v"), file)
		assert.Equal(t, isSlot, chunk.IsSlot(chunk.Args.At("v").(string)), file)
	}
	env := reporting("a, runas=root", "-- a.sls --\ns: {test.nop: [v: '__slot__:salt:cmd.run({{ @MINE@ }})']}")
	_, err := sls.Compile(t.Context(), env, []string{"a"}, nil)
	assert.ErrorContains(t, err, "would change the arguments of the slot __slot__:salt:cmd.run(")
}
