package target

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"orch/internal/salt/glob"
	"orch/internal/salt/pyregex"
	"orch/internal/salt/value"
)

const maxLevels = 32

// path is a pattern such as a:b:c over grains or pillar. A value may hold the
// delimiter too, so only the data can tell where the keys end and the value begins.
type path []level

// level is one place where the value may begin.
type level struct {
	key     string
	index   int
	isIndex bool
	rest    string                    // this level and all that follow
	matches func(*trial, string) bool // rest, as the pattern of a value
}

func newPath(pattern, delimiter string, isRegex bool) (path, error) {
	keys := strings.SplitN(pattern, delimiter, maxLevels+1)
	if len(keys) < 2 || keys[0] == "" {
		return nil, fmt.Errorf("want KEY%sVALUE, not %.60q; KEY%[1]s* matches any value", delimiter, pattern)
	} else if len(keys) > maxLevels {
		return nil, fmt.Errorf("it has more than %d levels", maxLevels)
	}
	levels := make(path, len(keys))
	var invalid []error
	for i, key := range keys {
		rest := strings.Join(keys[i:], delimiter)
		index, err := strconv.Atoi(key)
		lower := strings.ToLower(rest)
		levels[i] = level{key: key, index: index, isIndex: err == nil, rest: rest,
			matches: func(_ *trial, text string) bool { return glob.Match(lower, strings.ToLower(text)) }}
		if isRegex && i > 0 {
			if levels[i].matches, err = regex(rest, pyregex.IgnoreCase); err != nil {
				invalid = append(invalid, err)
			}
		}
	}
	if len(invalid) == len(keys)-1 {
		return nil, invalid[0]
	}
	return levels, nil
}

func (p path) match(n *trial, v any) bool {
	if dict, isDict := v.(*value.Dict); isDict {
		return dict.Len() > 0 && (p[0].rest == "*" || dict.Has(p[0].rest) || p.below(n, dict))
	}
	items, isList := value.Items(v)
	if !isList {
		return p[0].matches(n, value.Str(v))
	}
	if index := p[0].index; p[0].isIndex && len(p) > 1 && -len(items) <= index && index < len(items) {
		if p[1:].match(n, items[(index+len(items))%len(items)]) {
			return true
		}
	}
	return slices.ContainsFunc(items, func(item any) bool {
		dict, isDict := item.(*value.Dict)
		return isDict && p.match(n, dict) || p[0].matches(n, value.Str(item))
	})
}

// below takes the first level as a key of dict.
func (p path) below(n *trial, dict *value.Dict) bool {
	if len(p) < 2 {
		return false
	}
	if p[0].key == "*" {
		for _, child := range dict.All() {
			if p[1:].match(n, child) {
				return true
			}
		}
		return p[1:].match(n, dict)
	}
	child, found := dict.Get(p[0].key)
	if !found && p[0].isIndex {
		child, found = dict.Get(p[0].index)
	}
	return found && p[1:].match(n, child)
}
