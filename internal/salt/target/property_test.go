package target_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"orch/internal/salt/target"
	"orch/internal/salt/value"
)

// How tightly an expression binds.
const (
	bindsOr = iota
	bindsAnd
	bindsNot
)

// formula is an expression and the nodes that it should pick, one bit for each of eight.
type formula struct {
	text  string
	set   uint8
	binds int
}

// operand adds parentheses where precedence needs them, and sometimes where it does not.
func (f formula) operand(t *rapid.T, binds int) string {
	if f.binds >= binds && rapid.Bool().Draw(t, "bare") {
		return f.text
	}
	space := rapid.SampledFrom([]string{"", " ", "\t"}).Draw(t, "space")
	return "(" + space + f.text + space + ")"
}

func drawFormula(t *rapid.T, depth int) formula {
	kind := rapid.IntRange(0, 4*min(depth, 1)).Draw(t, "kind")
	if kind == 0 {
		terms := map[string]uint8{
			"*": 0xff, "n3": 0x08, "n[0-3]": 0x0f, "pool": 0xaa, "master": 0, "L@n0,n7": 0x81,
			"E@n(1|2)": 0x06, "G@half:1": 0xf0, "I@pair:1": 0x0c, "S@10.0.0.4/31": 0x30, "N@ends": 0x81,
		}
		text := rapid.SampledFrom(value.FromMap(terms).Keys()).Draw(t, "term").(string)
		return formula{text, terms[text], bindsNot}
	}
	a, b := drawFormula(t, depth-1), drawFormula(t, depth-1)
	switch kind {
	case 1:
		return formula{"not " + a.operand(t, bindsNot), ^a.set, bindsNot}
	case 2:
		return formula{a.operand(t, bindsAnd) + " and " + b.operand(t, bindsAnd), a.set & b.set, bindsAnd}
	case 3:
		return formula{a.operand(t, bindsAnd) + " not " + b.operand(t, bindsNot), a.set &^ b.set, bindsAnd}
	}
	return formula{a.operand(t, bindsOr) + " or " + b.operand(t, bindsOr), a.set | b.set, bindsOr}
}

func TestAgreesWithSetAlgebra(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := drawFormula(t, 5)
		expr, err := target.Parse(want.text, target.Groups{"ends": "n0 or n7"})
		require.NoError(t, err)
		var got uint8
		for i := range 8 {
			if picks(t, expr, target.Node{
				ID:     fmt.Sprint("n", i),
				Grains: value.NewDict("half", i/4, "roles", value.ListOf([]string{"web", "pool"}[:1+i%2]), "ipv4", fmt.Sprint("10.0.0.", i)),
				Pillar: func() *value.Dict { return value.NewDict("pair", i/2) },
			}) {
				got |= 1 << i
			}
		}
		require.Equal(t, want.set, got, want.text)
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"pool and not (master or L@a,b)", `P|@place|site|(a|o)\w`, `G@"os:a b"`, "S@::1/128 N@loop", "web[!a-c]?*"} {
		f.Add(seed)
	}
	node := webNode(f)
	f.Fuzz(func(t *testing.T, expression string) {
		expr, err := target.Parse(expression, groups())
		if err != nil {
			var syntax *target.SyntaxError
			require.ErrorAs(t, err, &syntax)
			require.LessOrEqual(t, syntax.Column, utf8.RuneCountInString(expression)+1)
			return
		}
		if strings.Count(expression, "(")+strings.Count(expression, "not") < 50 {
			opposite, err := target.Parse("not ( "+expression+" )", groups())
			require.NoError(t, err)
			require.NotEqual(t, picks(t, expr, node), picks(t, opposite, node))
		}
	})
}
