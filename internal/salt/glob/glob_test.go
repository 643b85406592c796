package glob_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/internal/salt/glob"
)

func TestMatch(t *testing.T) {
	for pattern, name := range map[string]string{
		"": "", "**": "", "/etc/*.conf": "/etc/a/b.conf", "*ab*c": "aabxabc", "k?ge": "køge", "[a-c]": "b", "[!a-c]": "d",
		"[]]": "]", "[a-]": "-", "[^a]": "^", "a[": "a[", `a\*`: `a\b`, "[!]": "[!]",
	} {
		assert.True(t, glob.Match(pattern, name), "%s %s", pattern, name)
	}
	for pattern, name := range map[string]string{"": "a", "?": "", "a": "A", "*a": "ab", "[a-c]": "d", "[!a]": "a", "[^a]": "b"} {
		assert.False(t, glob.Match(pattern, name), "%s %s", pattern, name)
	}
}
