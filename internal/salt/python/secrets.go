package python

import (
	"encoding/base64"
	"encoding/hex"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"orch/internal/salt/hashes"
)

// Python cannot be run a second time, as a filter is, to see what it makes of a secret. So what it
// commonly makes of one is marked beforehand, and what it gives back is searched for an encoded one.

// Something shorter may stand in a text by chance.
const shortestRespelt = 9

// handOver notes a text that goes to Python.
func (r *request) handOver(text string) {
	for _, mark := range r.env.Secrets.Within(text) {
		if _, known := r.session.respelt.LoadOrStore(mark, true); !known {
			r.respell(mark)
		}
	}
}

func (r *request) respell(secret string) {
	reversed := []rune(secret)
	slices.Reverse(reversed)
	query := url.QueryEscape(secret)
	percent := strings.ReplaceAll(query, "+", "%20")
	spellings := []string{
		strings.ToUpper(secret), strings.ToLower(secret), string(reversed), hex.EncodeToString([]byte(secret)),
		query, percent, strings.ReplaceAll(percent, "%2F", "/"),
	}
	for _, kind := range []string{"md5", "sha1", "sha256", "sha512"} {
		sum, _ := hashes.New(kind)
		sum.Write([]byte(secret))
		spellings = append(spellings, hex.EncodeToString(sum.Sum(nil)))
	}
	for _, spelling := range spellings {
		if len(spelling) >= shortestRespelt && spelling != secret {
			r.session.respelt.Store(spelling, true)
			r.env.Secrets.Add(spelling)
		}
	}
}

// takeBack marks the words of a text from Python that are the base64 of something with a secret in it.
func (r *request) takeBack(text string) {
	secrets := r.env.Secrets
	if !secrets.Any() {
		return
	}
	isOutside := func(c rune) bool {
		return !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("+/-_", c)
	}
	for word := range strings.FieldsFuncSeq(text, isOutside) {
		if len(word) < shortestRespelt {
			continue
		}
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			if plain, err := encoding.DecodeString(word); err == nil && secrets.Holds(string(plain)) {
				secrets.Add(word)
			}
		}
	}
}
