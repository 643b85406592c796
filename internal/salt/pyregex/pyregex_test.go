package pyregex_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/pyregex"
)

func TestSub(t *testing.T) {
	for _, c := range []struct {
		pattern, replacement, text, want string
		flags                            pyregex.Flags
	}{
		{`(?P<k>\w+)=(\d)`, `\2=\g<k>\g<1>0`, "é a=1 é=2", "é 1=aa0 2=éé0", 0},
		{`(?P<c>.)(?P=c)`, `$1\n\.`, "abbc", "a$1\n\\.c", 0},
		{`a\Z`, "x", "a\n", "a\n", 0},
		{`^a$`, "x", "A\na\n", "x\nx\n", pyregex.Multiline | pyregex.IgnoreCase},
		{`(?i)a{,2}b`, "x", "AAAB", "Ax", 0},
		{`[][a-c-[]+\_`, "x", "][-b_", "x", 0},
		{`x*`, "-", "axb", "-a--b-", 0},
		{`(a)|b`, `[\1]`, "ab", "[a][]", 0},
		{`b`, `\0\101`, "\xff\xfeb\xff", "\xff\xfe\x00A\xff", 0},
		{"(?x) a # one (\n b", "x", "ab", "x", 0},
		{`\w+`, "x", "éa", "éx", pyregex.ASCII},
		{`\U0001F600`, "x", "a😀", "ax", 0},
		{`(?:.|\n)*`, "", strings.Repeat("line\n", 20000), "", 0},
	} {
		re, err := pyregex.Compile(c.pattern, c.flags)
		require.NoError(t, err)
		got, _, err := re.Sub(c.replacement, c.text, 0)
		require.NoError(t, err, c.pattern)
		assert.Equal(t, c.want, got, c.pattern)
	}
}

func TestAnchoring(t *testing.T) {
	re, err := pyregex.Compile("a|ab", 0)
	require.NoError(t, err)
	matched := func(m *pyregex.Match, err error) bool {
		require.NoError(t, err)
		return m != nil
	}
	assert.True(t, matched(re.Search("xab")))
	assert.False(t, matched(re.Match("xab")))
	assert.True(t, matched(re.Match("abc")))
	assert.False(t, matched(re.FullMatch("abc")))
	assert.True(t, matched(re.FullMatch("ab")))
	assert.Equal(t, `a\.b\ \*é`, pyregex.Escape("a.b *é"))
}

func TestRefusals(t *testing.T) {
	_, err := pyregex.Compile("a(", 0)
	require.ErrorContains(t, err, `"a(" is not a valid regular expression`)
	_, err = pyregex.ParseFlag("MULTI")
	require.ErrorContains(t, err, "MULTILINE")

	re, err := pyregex.Compile(`^(a|aa|a?a)+\1$`, 0)
	require.NoError(t, err)
	for replacement, want := range map[string]string{`\2`: "group 2", `\g<x>`: "group x", `\d`: "bad escape", `\`: "bad escape"} {
		_, _, err = re.Sub(replacement, "", 0)
		require.ErrorContains(t, err, want)
	}
	_, err = re.Search(strings.Repeat("a", 80) + "secret")
	require.ErrorContains(t, err, "backtracks")
	assert.NotContains(t, err.Error(), "secret")
}
