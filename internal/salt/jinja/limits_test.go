package jinja_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/jinja"
)

type runaway struct{ name, text, limit string }

func runaways() []runaway {
	const (
		steps   = "limit of 10000000 steps"
		text    = "limit of 32 MiB"
		items   = "limit of 1000000 items"
		calls   = "limit of 250 levels"
		nesting = "limit of 200 levels"
		doubled = "{% set ns = namespace(a=[1], b=[1]) %}{% for _ in range(80) %}{% set ns.a = [ns.a, ns.a] %}{% set ns.b = [ns.b, ns.b] %}{% endfor %}"
	)
	return []runaway{
		{"macro", "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", calls},
		{"default", "{% macro m(a=m()) %}{% endmacro %}{{ m() }}", calls},
		{"include", "{% include 'include' %}", calls},
		{"import", "{% import 'import' as self %}", calls},
		{"extends", "{% extends 'extends' %}", calls},
		{"block", "{% block a %}{{ self.a() }}{% endblock %}", calls},
		{"recursive loop", "{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}", calls},
		{"branching macro", "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(60) }}", steps},
		{"nested loops", "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", steps},
		{"growing list", "{% set l = [1] %}{% for x in l %}{% do l.append(x) %}{% endfor %}", steps},
		{"range", "{{ range(10 ** 12) }}", "limit of 100000 numbers"},
		{"string product", "{{ 'ab' * 2 ** 62 }}", text},
		{"list product", "{{ [1, 2] * 2 ** 62 }}", items},
		{"doubling string", "{% set ns = namespace(s='a') %}{% for _ in range(99) %}{% set ns.s = ns.s ~ ns.s %}{% endfor %}", text},
		{"doubling list", "{% set l = [1] %}{% for _ in range(99) %}{% do l.extend(l) %}{% endfor %}", items},
		{"output", "{% for _ in range(99999) %}{{ 'a' * 9999 }}{% endfor %}", text},
		{"replace", "{{ ('a' * 99999).replace('a', 'b' * 99999) }}", text},
		{"width", "{{ '%9999999999s' % 1 }}", text},
		{"indent", "{{ 'a\nb' | indent(10 ** 10) }}", text},
		{"power", "{{ 9 ** (9 ** 9) }}", "limit of 4096 bits"},
		{"print doubled", doubled + "{{ ns.a }}", steps},
		{"yaml doubled", doubled + "{{ ns.a | yaml }}", steps},
		{"json doubled", doubled + "{{ ns.a | json }}", steps},
		{"compare doubled", doubled + "{{ ns.a == ns.b }}", steps},
		{"list in itself", "{% set l = [] %}{% do l.append(l) %}{{ l }}", "contains itself"},
		{"permutations", "{{ range(20) | permutations | list }}", steps},
		{"network", "{{ '2001:db8::/32' | network_hosts }}", items},
		{"backtracking", "{{ ('a' * 80 ~ '!') | regex_match('(a|aa|a?a)+\\\\1$') }}", "backtracks past the limit"},
		{"brackets", "{{ " + strings.Repeat("[", 99999), nesting},
		{"operators", "{{ 1" + strings.Repeat(" + 1", 99999) + " }}", nesting},
		{"filters", "{{ 1" + strings.Repeat(" | abs", 99999) + " }}", nesting},
		{"signs", "{{ " + strings.Repeat("not ", 99999), nesting},
		{"tags", strings.Repeat("{% if 1 %}", 99999), nesting},
	}
}

func TestRunawaysAreRefusedAtAStatedLimit(t *testing.T) {
	t.Parallel()
	for _, c := range runaways() {
		_, err := tree{c.name: c.text}.render(t, c.text)
		assert.ErrorContains(t, err, c.limit, c.name)
	}
}

func BenchmarkRefusal(b *testing.B) {
	for _, c := range runaways() {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				_, err := tree{c.name: c.text}.render(b, c.text)
				require.Error(b, err)
			}
		})
	}
}

func TestLargeHonestTemplatesFit(t *testing.T) {
	t.Parallel()
	for text, lines := range map[string]int{
		"{% for i in range(100000) %}/srv/{{ i }}:\n  file.managed:\n    - contents: {{ '%05d' % i | string | length }}\n{% endfor %}": 300000,
		"{% set seen = [] %}{% for i in range(5000) if i not in seen %}{% do seen.append(i) %}{{ {'n': i} | yaml }}\n{% endfor %}":     5000,
		"{% set d = {} %}{% for i in range(50000) %}{% do d.update({i: 'x'}) %}{% endfor %}{{ d | dictsort | join('\n') }}\n":          50000,
	} {
		output, err := tree{}.render(t, text)
		require.NoError(t, err)
		assert.Equal(t, lines, strings.Count(output.Text, "\n"))
	}
}

func TestCancellingStopsALoop(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	env := jinja.Environment{Load: func(string) (string, error) {
		cancel()
		return "{% for _ in range(99999) %}{% endfor %}", nil
	}}
	_, err := env.Render(ctx, "a.sls", "{% include 'loop' %}", nil)
	assert.ErrorIs(t, err, context.Canceled)
}
