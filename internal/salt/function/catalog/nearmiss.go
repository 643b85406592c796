package catalog

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// NearMiss returns the candidate that name is one slip of the hand away from, or two for a long one, or else "".
func NearMiss(name string, candidates []string) (nearest string) {
	const long = 9
	least := 3
	for _, candidate := range candidates {
		slips := distance(plain(name), plain(candidate))
		if slips < least && (slips <= 1 || len(plain(candidate)) >= long) {
			nearest, least = candidate, slips
		}
	}
	return nearest
}

// plain returns a name without its case, and without what joins its words or marks it as a flag.
func plain(name string) string {
	return strings.Map(func(r rune) rune {
		if strings.ContainsRune("_- ", r) {
			return -1
		}
		return r
	}, strings.ToLower(name))
}

// distance counts the edits between two words. To swap two neighbours is one.
func distance(a, b string) int {
	for i := 0; len(a) == len(b) && i+1 < len(a); i++ {
		if a[i] != b[i] && a[i] == b[i+1] && a[i+1] == b[i] && a[:i] == b[:i] && a[i+2:] == b[i+2:] {
			return 1
		}
	}
	return levenshtein.ComputeDistance(a, b)
}
