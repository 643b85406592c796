package pip

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// They are compiled when first needed, since most nodes never need them.
var (
	versionPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^v?(?:(\d+)!)?(\d+(?:\.\d+)*)(?:[-_.]?(alpha|beta|preview|pre|rc|a|b|c)[-_.]?(\d*))?` +
			`(-\d+|[-_.]?(?:post|rev|r)[-_.]?\d*)?([-_.]?dev[-_.]?\d*)?(?:\+(.+))?$`)
	})
	namedPattern = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^([A-Za-z0-9][\w.-]*)\s*(?:\[[^\]]*\])?\s*((?:[<>=!~][^;@/]*)?)$`)
	})
)

// version is one as PEP 440 has it.
type version struct {
	// release starts with the epoch.
	release []int
	// stage orders the versions of one release: the kind and number of a pre-release, then post, then dev.
	stage [4]int
	local string
}

const final = 3

func parseVersion(text string) (v version, ok bool) {
	parts := versionPattern().FindStringSubmatch(strings.ToLower(text))
	if parts == nil {
		return v, false
	}
	number := func(text string) int {
		n, _ := strconv.Atoi(strings.TrimLeft(text, "-_.postrevd")) // No digits mean 0.
		return n
	}
	for part := range strings.SplitSeq(parts[1]+"."+parts[2], ".") {
		v.release = append(v.release, number(part))
	}
	v.stage, v.local = [4]int{final, number(parts[4]), -1, math.MaxInt}, parts[7]
	switch {
	case parts[3] != "":
		v.stage[0] = min(int(parts[3][0]-'a'), 2) // a, b, and the rest for a candidate
	case parts[5] == "" && parts[6] != "":
		v.stage[0] = -1
	}
	if parts[5] != "" {
		v.stage[2] = number(parts[5])
	}
	if parts[6] != "" {
		v.stage[3] = number(parts[6])
	}
	return v, true
}

// padded returns the first count numbers of the release.
func (v version) padded(count int) []int {
	return slices.Concat(v.release, make([]int, count))[:count]
}

// meets reports whether v meets one clause, such as ">=1.2".
func (v version) meets(clause string) bool {
	text := strings.TrimLeft(clause, "<>=!~")
	operator := strings.TrimSuffix(clause, text)
	text, isPrefix := strings.CutSuffix(text, ".*")
	bound, ok := parseVersion(text)
	count := max(len(v.release), len(bound.release))
	sharesFirst := func(count int) bool { return slices.Equal(v.padded(count), bound.padded(count)) }
	order := slices.Compare(append(v.padded(count), v.stage[:]...), append(bound.padded(count), bound.stage[:]...))
	equal := order == 0 && (bound.local == "" || bound.local == v.local)
	if isPrefix {
		equal = sharesFirst(len(bound.release))
	}
	isPre := func(v version) bool { return v.stage[0] != final || v.stage[3] != math.MaxInt }
	return ok && map[string]bool{
		"==": equal, "===": equal, "!=": !equal, "<=": order <= 0, ">=": order >= 0,
		"<":  order < 0 && (!sharesFirst(count) || isPre(bound) || !isPre(v)),
		">":  order > 0 && (!sharesFirst(count) || bound.stage[2] >= 0 || v.stage[2] < 0),
		"~=": order >= 0 && sharesFirst(len(bound.release)-1),
	}[operator]
}

// meetsAll reports whether a version meets clauses with commas between.
func meetsAll(text, clauses string) bool {
	v, ok := parseVersion(text)
	for clause := range strings.SplitSeq(strings.ReplaceAll(clauses, " ", ""), ",") {
		if clause != "" && (!ok || !v.meets(clause)) {
			return false
		}
	}
	return true
}

// canonical is a project's name as indexes compare it.
func canonical(name string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '-' || r == '_' || r == '.' }), "-")
}
