// Package standin shows what became of one piece of a text. The work is done a second
// time with a plain word in place of the piece, and the two results are compared.
package standin

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// Word passes unchanged through quoting, escaping and changes of case, and means nothing to YAML.
const Word = "__90__"

var anyWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`__9\d+__`) })

// Numbered returns another such word. They sort by their numbers.
func Numbered(n int) string { return fmt.Sprintf("__9%07d__", n) }

// In reports whether text has a stand-in.
func In(text string) bool { return strings.Contains(text, "__9") && anyWord().MatchString(text) }

// Around returns what stands before, between and after the stand-ins of a text.
func Around(text string) []string { return anyWord().Split(text, -1) }

// Gaps returns what text has in the place of each stand-in of shadow. It reports false if the two differ in anything else.
func Gaps(text, shadow string) ([]string, bool) {
	parts := Around(shadow)
	if len(parts) < 2 {
		return nil, text == shadow
	}
	text, starts := strings.CutPrefix(text, parts[0])
	text, ends := strings.CutSuffix(text, parts[len(parts)-1])
	if !starts || !ends {
		return nil, false
	}
	var gaps []string
	for _, part := range parts[1 : len(parts)-1] {
		gap, rest, found := strings.Cut(text, part)
		if !found {
			return nil, false
		}
		gaps, text = append(gaps, gap), rest
	}
	return append(gaps, text), true
}

// Alike reports whether text has all that shadow has around its stand-ins, apart from the layout and quotes that serializers choose by the data.
func Alike(text, shadow string) bool {
	if text == shadow {
		return true
	}
	if !In(shadow) {
		return false
	}
	bare := func(character rune) rune {
		if unicode.IsSpace(character) || strings.ContainsRune(`'"\`, character) {
			return -1
		}
		return character
	}
	_, aligned := Gaps(strings.Map(bare, text), strings.Map(bare, shadow))
	return aligned
}
