package jinja_test

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/jinja"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/value"
)

func TestErrorsSayWhereAndWhat(t *testing.T) {
	files := loadTree(t)
	files["bad.jinja"] = "{% macro m() %}\n{{ 1 / 0 }}{% endmacro %}"
	files["broken.jinja"] = "\n\n{% forr x in l %}"
	files["bad.yaml"] = "{% if true %}\n\n{% endif -%}\na: 1\na: 2\n"
	for text, want := range map[string]string{
		"\n{{ usres }}":                                   "app/init.sls:2: the variable \"usres\" is undefined; did you mean \"users\"?\n    {{ usres }}",
		"{% set x = users[0].nmae %}\n{{ x }}":            `app/init.sls:1: users[0] has no key "nmae"; did you mean "name"?`,
		"{{ s.uper() }}":                                  `s, which is a string, has no attribute "uper"; did you mean "upper"?`,
		"{{ l[3] }}":                                      "l, which is a list, has no item 3",
		"{{ [1,\n  2] |\n  joinn }}":                      `app/init.sls:3: there is no filter "joinn"; did you mean "join"?`,
		"{{ n is defnied }}":                              `there is no test "defnied"; did you mean "defined"?`,
		"{{ l | sort(revers=true) }}":                     `sort has no argument "revers"; did you mean "reverse"?`,
		"{{ s + n }}":                                     "cannot work out a string + an integer; join text with ~",
		"{% for x in l %}\n{% if x %}\n{% endfor %}":      "app/init.sls:3: found endfor, but the if on line 2 needs {% endif %} first",
		"\n{% for x in l %}\n\n":                          "app/init.sls:2: this for is never closed with {% endfor %}",
		"\n{{ 'open }}\n\n":                               "app/init.sls:2: this string is never closed",
		"{% from 'lib.jinja' import taag %}{{ taag() }}":  `lib.jinja does not define "taag"; did you mean "tag"?`,
		"{% from 'bad.jinja' import m %}\n\n{{ m() }}":    "bad.jinja:2: division by zero (reached from app/init.sls:3)",
		"{% include 'broken.jinja' %}":                    `broken.jinja:3: there is no tag "forr"; did you mean "for"? (reached from app/init.sls:1)`,
		"{% import_yaml 'bad.yaml' as y %}":               "bad.yaml:5: ",
		"{% load_yaml as y %}\na: 1\na: 2\n{% endload %}": "app/init.sls:3: ",
		"\n{% include './gone' %}":                        `app/init.sls:2: there is no template "./gone" in the tree`,
		"{{ raise('odd ' ~ n) }}":                         "app/init.sls:1: odd 7",
		"{{ s | http_query }}":                            "orch does not have Salt's filter http_query",
		"{{ s | is_empty }}":                              "only in a template that a node renders",
		"{% autoescape true %}{% endautoescape %}":        "autoescape is not supported",
	} {
		_, err := files.render(t, text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestCheckFindsFaultsInBranchesNotTaken(t *testing.T) {
	require.NoError(t, jinja.Check("a.sls", "{{ nope | upper }}"))
	assert.ErrorContains(t, jinja.Check("a.sls", "{% if false %}\n{{ 1 | uper }}{% endif %}"), `a.sls:2: there is no filter "uper"`)
	assert.ErrorContains(t, jinja.Check("a.sls", "{% if %}"), "a.sls:1: expected a value")
}

// These are errors in today's Salt, and worked in the Salt that many formulas were written for.
func TestOlderFormulasRun(t *testing.T) {
	files := loadTree(t)
	files["other/map.jinja"] = "{% import 'app/where.jinja' as w %}{% include './beside' %}"
	files["other/beside"] = "beside"
	for text, want := range map[string]string{
		"{% for k, v in d.a.iteritems() %}{{ k }}{% endfor %}{{ d.iterkeys() | first }}{{ d.itervalues() | first }}": "xb1",
		"{{ d.has_key('b') }} {{ {'has_key': 1}.has_key }}":                                                          "True 1",
		"{{ d.keys()[0] }} {{ d.a.keys() + ['y'] }} {{ 0644 }}":                                                      "b ['x', 'y'] 644",
		"{{ l | map('string') }} {{ l | select('odd') | length }} {{ d.a.keys() | json }}":                           `['3', '1', '2'] 2 ["x"]`,
		"{{ 'a\nb' | indent(1, indentfirst=true) }}":                                                                 " a\n b",
		"{% include 'other/map.jinja' %}":                                                                            "beside",
		"{{ '2002-12-25 13:04:05' | strftime('%d %H:%M:%S %I%p') }}":                                                 "25 13:04:05 01PM",
	} {
		output, err := files.render(t, text)
		require.NoError(t, err)
		assert.Equal(t, want, output.Text)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	output, err := tree{"part": "\ufeffé\r\n{{ 'x\r\ny' }}\r\n"}.render(t, "\ufeffa\r\n{%- if true %}\r\n{% include 'part' %}{% endif %}\r\n")
	require.NoError(t, err)
	assert.Equal(t, "a\né\nx\ny\n", output.Text)
}

func TestOriginIsTheLineThatWasWritten(t *testing.T) {
	files := tree{"lib": "{% macro m() -%}\nin macro\nagain\n{%- endmacro %}", "part": "\nin part\n"}
	output, err := files.render(t, strings.Join([]string{
		"{% from 'lib' import m -%}", "{# two", "lines #}first", "{%- for i in [1, 2] %}", "  item {{ i }}", "{%- endfor %}",
		"  {{ 'a\\nb' }}", "{{ m() }}", "{% include 'part' %}", "last", "",
	}, "\n"))
	require.NoError(t, err)
	var got []string
	for i, line := range strings.Split(strings.TrimSuffix(output.Text, "\n"), "\n") {
		got = append(got, fmt.Sprint(output.Origin(i+1), " ", strings.TrimSpace(line)))
	}
	assert.Equal(t, []string{
		"app/init.sls:3 first", "app/init.sls:5 item 1", "app/init.sls:5 item 2", "app/init.sls:7 a", "app/init.sls:7 b",
		"lib:2 in macro", "lib:3 again", "part:1 ", "part:2 in part", "app/init.sls:10 last",
	}, got)
	assert.Equal(t, "  item {{ i }}", output.Origin(2).Text)
}

type functions map[string]jinja.Func

func (f functions) Attr(name string) (any, bool) { return f[name], f[name] != nil }

func (functions) Missing(name string) error { return fmt.Errorf("no function %s", name) }

func TestFunctionsGetPlainValues(t *testing.T) {
	broken := errors.New("broken")
	env := jinja.Environment{Globals: map[string]any{"salt": functions{
		"a.type":  func(p []any, k *value.Dict) (any, error) { return value.TypeName(p[0]) + value.Repr(k), nil },
		"a.first": func(p []any, _ *value.Dict) (any, error) { return p[0], nil },
		"a.print": func(p []any, _ *value.Dict) (any, error) { return value.Str(p[0]), nil },
		"a.fail":  func([]any, *value.Dict) (any, error) { return nil, broken },
	}}}
	render := func(text string) (string, error) {
		output, err := env.Render(t.Context(), "a.sls", text, nil)
		return output.Text, err
	}
	for text, want := range map[string]string{
		"{{ salt['a.type'](range(2), k={'a': {1: 2}.keys()}) }}":            "list{'k': {'a': [1]}}",
		"{% set l = [] %}{% do salt['a.first'](l).append(1) %}{{ l }}":      "[1]",
		"{{ salt['a.first'](1, nope) }} {{ salt['a.first'](nope) | d(2) }}": "1 2",
		"{{ 'a.type' in salt }} {{ 'b' in salt }} {{ salt.b is defined }}":  "True False False",
	} {
		got, err := render(text)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	for text, want := range map[string]string{
		"{{ salt['a.print'](nope) }}": `"nope" is undefined`, "{{ salt['a.fail'](nope) }}": `"nope" is undefined`, "{{ salt['b']() }}": "no function b",
	} {
		_, err := render(text)
		require.ErrorContains(t, err, want)
	}
	_, err := render("{{ salt['a.fail']() }}")
	assert.ErrorIs(t, err, broken)
}

func TestLoadedSecretsAreLearnt(t *testing.T) {
	env := jinja.Environment{Secrets: &secret.Set{}}
	_, err := env.Render(t.Context(), "a.sls", "{% load_yaml as y %}a: !secret hunter22{% endload %}", nil)
	require.NoError(t, err)
	assert.NotContains(t, env.Secrets.Mask("is hunter22"), "hunter22")
}

func TestHostFilters(t *testing.T) {
	host := fstest.MapFS{
		"srv/empty": {}, "srv/sub/text": {Data: []byte("é")}, "sbin/only-here": {Data: []byte("\x7fELF\x00"), Mode: 0o755},
		"etc/passwd": {Data: []byte("root:x:0:0::/root:/bin/sh\nweb:x:33:33::/:\n")},
	}
	env := jinja.Environment{Host: func() fs.FS { return host }}
	for text, want := range map[string]string{
		"{{ ['/srv/empty', '/srv/sub/text', '/gone'] | map('is_empty') | list }}":            "[True, False, False]",
		"{{ ['/srv/sub/text', '/sbin/only-here', '/srv'] | map('is_text_file') | list }}":    "[True, False, False]",
		"{{ ['/srv/sub/text', '/sbin/only-here', '/gone'] | map('is_bin_file') | list }}":    "[False, True, False]",
		"{{ '/srv/sub/text' | file_hashsum('md5') == 'é' | md5 }} {{ '/srv' | list_files }}": "True ['/srv', '/srv/empty', '/srv/sub', '/srv/sub/text']",
		"{{ 'only-here' | which }} {{ '/srv/empty' | which }} {{ 'web' | get_uid }}":         "/sbin/only-here None 33",
	} {
		output, err := env.Render(t.Context(), "a.sls", text, nil)
		require.NoError(t, err)
		assert.Equal(t, want, output.Text)
	}
}

func TestCachedTemplatesAreSharedAndKeepTheirNames(t *testing.T) {
	env := jinja.Environment{Cache: jinja.NewCache()}
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			name := fmt.Sprint("file", i)
			output, err := env.Render(t.Context(), name, "{% set l = [] %}{% do l.append(i) %}{{ l }}", value.NewDict("i", i))
			assert.NoError(t, err)
			assert.Equal(t, fmt.Sprintf("[%d]", i), output.Text)
			assert.Equal(t, name, output.Origin(1).File)
		})
	}
	group.Wait()
}

func BenchmarkFiveHundredFiles(b *testing.B) {
	const text = "# {{ name }}\n{% for key, v in settings | dictsort %}{{ key | upper }}={{ v }}\n{% endfor %}port={{ settings.get('port', 80) + 1 }}\n"
	env := jinja.Environment{Cache: jinja.NewCache()}
	settings := value.NewDict("host", "a", "port", 8080, "tls", true)
	for b.Loop() {
		for i := range 500 {
			if _, err := env.Render(b.Context(), "app.conf", text, value.NewDict("name", i, "settings", settings)); err != nil {
				b.Fatal(err)
			}
		}
	}
}

func TestASeedFixesTheShuffle(t *testing.T) {
	output, err := tree{}.render(t, "{% set l = range(30) | list %}"+
		"{{ l | random_shuffle('x') == l | random_shuffle('x') }} {{ l | random_shuffle('x') == l | random_shuffle('y') }}")
	require.NoError(t, err)
	assert.Equal(t, "True False", output.Text)
}
