package pip

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestVersionsAreInTheOrderOfPEP440(t *testing.T) {
	ordered := strings.Fields("0.9 1.0.dev1 1.0a1.dev1 1.0a1 1.0a2 1.0b1 1.0b1.post1 1.0rc1 1.0 1.0.post1.dev1 1.0-1 1.0.1 1.10 1!0.1")
	for i, a := range ordered {
		for j, b := range ordered {
			assert.Equal(t, i >= j, meetsAll(a, ">="+b), "%s >= %s", a, b)
			assert.Equal(t, i == j, meetsAll(a, "=="+b), "%s == %s", a, b)
		}
	}
}

func TestClauses(t *testing.T) {
	for text, want := range map[string]bool{
		"1.4.0 == 1.4": true, "1.4+x ==1.4": true, "1.4+x ==1.4+y": false, "1.4.7 ==1.4.*": true, "1.40 ==1.4.*": false,
		"1.4.7 ~=1.4.2": true, "1.5 ~=1.4.2": false, "1.9 ~=1.4": true, "2.0rc1 <2": false, "1.0.post1 >1.0": false,
		"1.5 >1, <2, !=1.6": true, "1.6 >1,<2,!=1.6": false, "1.0 =1.0": false, "odd ": true, "odd >1": false,
	} {
		version, clauses, _ := strings.Cut(text, " ")
		assert.Equal(t, want, meetsAll(version, clauses), text)
	}
}
