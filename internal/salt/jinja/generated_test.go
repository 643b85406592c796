package jinja_test

import (
	"flag"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/jinja"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

var (
	seed      = flag.Uint64("seed", 1, "of the generated templates")
	generated = flag.Int("generated", 640, "how many templates to generate")
)

// grammar has the forms of each kind of thing. In a form, § and a letter stand for another kind:
// Integer, Float, String, List, Dict, Bool, Any value, Tag, and the format sPecs for numbers and Xes for %.
// The forms before the lone "|" end the recursion.
func grammar() map[byte][]string {
	forms := func(text string) []string { return strings.Split(strings.ReplaceAll(text, "\n\t\t\t", ";"), ";") }
	return map[byte][]string{
		'I': forms(`0;1;2;3;-1;-4;n;12;|;(§I + §I);§I - §I;(§I * §I);(§I // §I);(§I % §I);(n ** 3);-§I;(§S | length);(§L | length);(§A | int)
			§S.find(§S);§S.rfind(§S, §I);§S.count(§S, §I, §I);(§I | abs);§L.count(§A);(§I | round(§I));§L.index(§A)`),
		'F': forms(`f;0.5;-1.25;1e16;1e-5;100.0;0.1;|;(§I / §I);(§F + §I);(§F * §F);(§F // §F);(§F % §I);(§F | round(2));(§A | float);(§F | round(1, 'ceil'))`),
		'S': forms(`s;'';'a';' a b ';'l';"it's";'x,y,,z';'A-b_c\nd';'12';|;(§A ~ §A);(§S + §S);(§S * §I);§S[§I];§S[§I:§I];§S[§I::§I];§S.upper();§S.title()
			§S.strip(§S);§S.replace(§S, §S, §I);§S.center(§I);§S.zfill(§I);(§A | string);(§A | title);(§A | trim);(§A | capitalize);(§L | join(§S))
			(§S | indent(§I, §B, §B));(§S | reverse);('%s|%r' % (§A, §A));('%§X' % §I);('%§X' % §F);'{:§P}'.format(§I);'{:§P}'.format(§F);'{}{!r}'.format(§A, §A)
			(§S | wordwrap(§I * §I + 1));(§S | truncate(12, §B, leeway=0));(§A | pprint);(§S | urlencode)`),
		'P': forms(`d;5;<6;^7;+;08;,;#x;.2f;9.3e;g;.3;_b;=+7;.0%;012,.1f;|`),
		'X': forms(`d;5s;-5d|;05d;+.2f;e;g;#x;10.3g;.0f;|`),
		'L': forms(`l;words;[];[1, 1.0, true];(1, 'a');|;[§A, §A];(§A,);(§L + §L);(§L * §I);§L[§I:];§L[:§I:§I];§S.split();§S.split(§S, §I);§S.rsplit(none, §I)
			§S.rsplit(§S, §I);§S.partition(§S);§S.splitlines();(§L | sort);(§L | sort(§B, §B));(§L | reverse | list);(§L | select | list);(§L | map('string') | list)
			(§L | batch(2, §A) | list);(§L | slice(3) | list);(§D | dictsort);(§D.items() | list);(§A | list);(range(§I, §I, §I) | list);(§L | reject('eq', §A) | list)`),
		'D': forms(`d.a;{};{'a': 1, 'B': 2};|;{§S: §A, §I: §A};{§A: 1};dict(§D, k=§A)`),
		'B': forms(`true;false;|;(§A == §A);(§A < §A);(§I <= §F < §I);(§S >= §S);(§A in §L);(§S in §S);(§A not in §D);(not §A);(§A is sequence)
			(§A is number);(§A is defined);(§I is odd);§S.startswith(§S, §I);§S.endswith(§S);§S.istitle();(§A is lower)`),
		'A': forms(`none;n;s;l;f;|;§I;§F;§S;§L;§D;§B;(§A or §A);(§A and §A);(§A if §A else §A);(§L[§I] | default('-'));§D.get(§A);(§L | first | d(0));(§L | sum);(§A + §A);(§A * §I)`),
		'T': forms(`{{ x | d }};{{ y | d }}; text ;{{- x | d -}};|;{{ §A }};{{ §A }};§T§T;§T§T§T;{% set x = §I %};{% set y = x | d %};{%- if §B %}§T{% else -%}§T{% endif %}
			{% for x in §L %}§T{{ loop.revindex }}{% else %}§T{% endfor %};{% with y = §I %}§T{% endwith %};{% set y %}§T{% endset %}
			{% macro m(x=y | d) %}§T{% endmacro %}§T{{ m() }};{% filter upper %}§T{% endfilter %}`),
	}
}

func generate(random *rand.Rand, rules map[byte][]string, kind byte, depth int) string {
	var choices []string
	for _, form := range rules[kind] {
		if form != "|" {
			choices = append(choices, form)
		} else if depth <= 0 {
			break
		}
	}
	parts := strings.Split(choices[random.IntN(len(choices))], "§")
	for i, part := range parts[1:] {
		parts[i+1] = generate(random, rules, part[0], depth-1) + part[1:]
	}
	return strings.Join(parts, "")
}

func TestGeneratedTemplatesAgreeWithJinja(t *testing.T) {
	t.Parallel()
	files, rules, random := loadTree(t), grammar(), rand.New(rand.NewPCG(*seed, 0))
	templates := make([]string, *generated)
	for i := range templates {
		if kind := "IFSSLBAT"[i%8]; kind == 'T' {
			templates[i] = generate(random, rules, kind, 4)
		} else {
			templates[i] = "{{ " + generate(random, rules, kind, 1+i%3) + " }}"
		}
	}
	rendered := 0
	for i, want := range files.oracle(t, false, templates) {
		got, err := files.outcome(t, templates[i])
		if got != want {
			t.Errorf("%s\nwant %s\n got %s %v", templates[i], want, got, err)
		} else if err == nil {
			rendered++
		}
	}
	assert.Greater(t, rendered, len(templates)/2, "most templates should be valid")
}

func addRecordedSeeds(f *testing.F) {
	for _, recorded := range readRecordings(f) {
		for _, template := range recorded.templates {
			f.Add(template)
		}
	}
}

func requireLocated(t *testing.T, err error) {
	if err != nil {
		var located *source.Error
		require.ErrorAs(t, err, &located)
		require.NotEmpty(t, located.Position.File)
	}
}

func FuzzCheck(f *testing.F) {
	addRecordedSeeds(f)
	f.Fuzz(func(t *testing.T, text string) { requireLocated(t, jinja.Check("a.sls", text)) })
}

func FuzzRender(f *testing.F) {
	addRecordedSeeds(f)
	files := loadTree(f)
	f.Fuzz(func(t *testing.T, text string) {
		output, err := files.render(t, text)
		if requireLocated(t, err); err == nil {
			require.NotEmpty(t, output.Origin(strings.Count(output.Text, "\n")).File)
		}
	})
}

// Every builtin gets every mix of awkward arguments, and has to answer with a value or a located error.
func TestAwkwardArgumentsAreAnswered(t *testing.T) {
	t.Parallel()
	awkward := strings.Fields(`none 0 -1 2 9223372036854775807 -9223372036854775808 (2**64) 1.5 ('nan'|float) '' 'a' '%' 'é:1'
		[] [[]] [1,'a'] () {} {'a':{}} nope range(2) dict 'a'.encode() namespace()`)
	random := rand.New(rand.NewPCG(*seed, 0))
	for _, form := range jinja.BuiltinForms() {
		for range *generated / 20 {
			arguments := make([]string, 1+random.IntN(4))
			for i := range arguments {
				arguments[i] = awkward[random.IntN(len(awkward))]
			}
			text := "{{ " + strings.Replace(form, "§", "("+arguments[0]+")", 1) + "(" + strings.Join(arguments[1:], ", ") + ") }}"
			assert.NotPanics(t, func() {
				_, err := (&jinja.Environment{}).Render(t.Context(), "a.sls", text, value.NewDict())
				requireLocated(t, err)
			}, text)
		}
	}
}
