package value

import (
	"strconv"
	"strings"
)

// Lookup follows a path such as "a:b:0" into v, as Salt's pillar.get does.
func Lookup(v any, path, delimiter string) (any, bool) {
	for key := range strings.SplitSeq(path, delimiter) {
		var found bool
		if v, found = child(v, key); !found {
			return nil, false
		}
	}
	return v, true
}

func child(v any, key string) (any, bool) {
	number, err := strconv.Atoi(key)
	isNumber := err == nil
	if dict, ok := v.(*Dict); ok {
		if item, found := dict.Get(key); found || !isNumber {
			return item, found
		}
		return dict.Get(number)
	}
	items, _ := Items(v)
	for _, item := range items {
		if dict, ok := item.(*Dict); ok {
			if inner, found := child(dict, key); found {
				return inner, true
			}
		}
	}
	if number < 0 {
		number += len(items)
	}
	if isNumber && number >= 0 && number < len(items) {
		return items[number], true
	}
	return nil, false
}
