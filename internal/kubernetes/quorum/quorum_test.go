package quorum

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// report reads names, of which "c!" is down and "d?" is a learner.
func report(members string) (r Report) {
	for word := range strings.FieldsSeq(members) {
		m := Member{ID: word[:1], Name: word[:1], Learner: strings.HasSuffix(word, "?")}
		if len(word) > 1 {
			m.Problem = "is unwell"
		}
		r = append(r, m)
	}
	return r
}

func TestSpare(t *testing.T) {
	for _, c := range []struct{ members, going, refusal string }{
		{"a b c", "c", ""},
		{"a b c", "b c", ""},
		{"a b c", "x", ""},
		{"a b c!", "c", ""},
		{"a b c!", "c b", ""},
		{"a b d?", "b d", ""},
		{"a b c d! e!", "d e a", ""},
		{"a b c!", "b", "without b etcd would have no quorum: 1 of 2 voting members are healthy (the etcd member c is unwell)"},
		{"a b c!", "b c", "without b etcd would have no quorum"},
		{"a b c d! e!", "a", "2 of 4"},
		{"a b!", "b", "etcd has no quorum: 1 of 2"},
		{"a", "a", "a is the last member"},
		{"a d?", "a", "a is the last member"},
		{"a b c", "a b c", "c is the last member"},
	} {
		err := report(c.members).Spare(strings.Fields(c.going)...)
		if c.refusal == "" {
			assert.NoError(t, err, c)
		} else {
			assert.ErrorContains(t, err, c.refusal, c)
		}
	}
}
