// Package review groups what a test would change, so that equal changes are shown once.
package review

import (
	"bytes"
	"hash/fnv"
	"strconv"

	"orch/internal/salt/value"
)

// OwnID stands where a node's own ID was.
const OwnID = "<id>"

// AppendAnonymous appends text with [OwnID] in place of id, except where that is part of a longer word, as w1 is of w10.
func AppendAnonymous(to, text []byte, id string) []byte {
	done := 0
	for from := 0; id != ""; {
		at := bytes.Index(text[from:], []byte(id))
		if at < 0 {
			break
		}
		start, end := from+at, from+at+len(id)
		if inWord(text, start-1) || inWord(text, end) {
			from = start + 1
			continue
		}
		to = append(append(to, text[done:start]...), OwnID...)
		from, done = end, end
	}
	return append(to, text[done:]...)
}

func inWord(text []byte, at int) bool {
	if at < 0 || at >= len(text) {
		return false
	}
	c := text[at]
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}

// AppendValue appends a form of v to compare. Texts stay as they are, since an escape could run into an ID.
func AppendValue(to []byte, v any) []byte {
	switch v := v.(type) {
	case string:
		to = append(append(to, '"'), v...)
	case int:
		to = strconv.AppendInt(append(to, '#'), int64(v), 10)
	case *value.Dict:
		to = append(to, '{')
		for key, member := range v.All() {
			to = AppendValue(AppendValue(to, key), member)
		}
	default:
		items, isList := value.Items(v)
		if !isList {
			return append(append(to, value.Str(v)...), 0)
		}
		to = append(to, '[')
		for _, item := range items {
			to = AppendValue(to, item)
		}
	}
	return append(to, 0)
}

// Label ties a predicted change to the key that its state has in the return.
func Label(key []byte) uint64 {
	sum := fnv.New64a()
	_, _ = sum.Write(key) // it never fails
	return sum.Sum64()
}
