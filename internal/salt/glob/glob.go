// Package glob matches shell wildcards as Python's fnmatch does. Unlike
// [path.Match], a star crosses slashes and a backslash is an ordinary character.
package glob

import (
	"strings"
	"unicode/utf8"
)

// IsPattern reports whether text holds a wildcard.
func IsPattern(text string) bool { return strings.ContainsAny(text, "*?[") }

// Match reports whether the whole of name matches pattern, which may hold *, ?, [set] and [!set].
func Match(pattern, name string) bool {
	// Only the last star ever needs to take more, so there is one place to go back to.
	starred, afterStar, untaken := false, "", ""
	for name != "" {
		if rest, isStar := strings.CutPrefix(pattern, "*"); isStar {
			starred, afterStar, untaken, pattern = true, rest, name, rest
			continue
		}
		r, size := utf8.DecodeRuneInString(name)
		if rest, matched := consume(pattern, r); matched {
			pattern, name = rest, name[size:]
			continue
		}
		if !starred {
			return false
		}
		_, size = utf8.DecodeRuneInString(untaken)
		untaken = untaken[size:]
		pattern, name = afterStar, untaken
	}
	return strings.Trim(pattern, "*") == ""
}

// consume matches r against the first element of pattern, and returns what follows that.
func consume(pattern string, r rune) (rest string, matched bool) {
	if pattern == "" {
		return "", false
	}
	if pattern[0] == '[' {
		body, negated := strings.CutPrefix(pattern[1:], "!")
		// A "]" that comes first is a member, and a set that never closes is a plain "[".
		if end := strings.IndexByte(body[min(1, len(body)):], ']') + 1; end > 0 {
			return body[end+1:], inSet([]rune(body[:end]), r) != negated
		}
	}
	first, size := utf8.DecodeRuneInString(pattern)
	return pattern[size:], first == '?' || first == r
}

func inSet(set []rune, r rune) bool {
	for i := 0; i < len(set); i++ {
		low, high := set[i], set[i]
		if i+2 < len(set) && set[i+1] == '-' {
			i += 2
			high = set[i]
		}
		if low <= r && r <= high {
			return true
		}
	}
	return false
}
