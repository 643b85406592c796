package builtin

import (
	"errors"
	"slices"

	"orch/internal/salt/glob"
	"orch/internal/salt/value"
)

type keyArg struct {
	Key any `arg:"key,required" doc:"A path such as a:b:c."`
}

type defaultArg struct {
	Default any `arg:"default" default:"\"\""`
}

type delimiterArg struct {
	Delimiter string `arg:"delimiter" default:":"`
}

// environmentArgs are accepted because formulas pass them on.
type environmentArgs struct {
	Pillarenv any `arg:"pillarenv" doc:"Only the job's own."`
	Saltenv   any `arg:"saltenv" doc:"Only the job's own."`
}

type itemArgs struct {
	Keys []any `arg:"*args" doc:"Paths such as a:b:c."`
	defaultArg
	delimiterArg
}

// lookup follows a path, which is text or a list of keys.
func lookup(data, key any, delimiter string) (any, bool) {
	keys, isList := value.Items(key)
	if !isList {
		return value.Lookup(data, value.Str(key), delimiter)
	}
	for _, key := range keys {
		var found bool
		if data, found = value.Lookup(data, value.Str(key), "\x00"); !found {
			return nil, false
		}
	}
	return data, true
}

func lookupOr(data, key any, delimiter string, fallback any) any {
	if v, found := lookup(data, key, delimiter); found {
		return v
	}
	return fallback
}

func (a itemArgs) from(data *value.Dict) *value.Dict {
	picked := value.NewDict()
	for _, key := range a.Keys {
		picked.Set(value.Str(key), lookupOr(data, key, a.Delimiter, a.Default))
	}
	return picked
}

func contains(items []any, v any) bool {
	return slices.ContainsFunc(items, func(item any) bool { return value.Equal(item, v) })
}

type tableArg struct {
	Table *value.Dict `arg:"lookup_dict,required" doc:"Its keys may be globs."`
}

type filterArgs struct {
	Merge   any `arg:"merge" doc:"A dict to lay over the entry."`
	Default any `arg:"default" default:"default" doc:"The key to use when none matches."`
	Base    any `arg:"base" doc:"The key of a dict to lay the entry over."`
}

// filter picks the entry of table whose key matches what data holds at path.
// As in Salt, merge changes the table's own entry unless there is a base.
func (a filterArgs) filter(table, data *value.Dict, path any) (any, error) {
	entry := firstMatch(table, lookupOr(data, path, ":", value.NewList()))
	if entry == nil {
		entry = table.At(a.Default)
	}
	if base := table.At(a.Base); value.Truthy(a.Base) && entry == nil {
		entry = base
	} else if under, isDict := base.(*value.Dict); value.Truthy(a.Base) && isDict {
		over, isDict := entry.(*value.Dict)
		if !isDict {
			return nil, errors.New("filter_by: the base is a dict, so the entry must be one too")
		}
		under = value.DeepCopy(under)
		value.Merge(under, over, false)
		entry = under
	}
	return overlay(entry, a.Merge, false)
}

// overlay is the argument merge of the filter_by functions.
func overlay(entry, merge any, mergeLists bool) (any, error) {
	if !value.Truthy(merge) {
		return entry, nil
	}
	over, overIsDict := merge.(*value.Dict)
	under, underIsDict := entry.(*value.Dict)
	switch {
	case overIsDict && entry == nil:
		return over, nil
	case !overIsDict || !underIsDict:
		return nil, errors.New("filter_by: merge and the entry that it is laid over must both be dicts")
	}
	value.Merge(under, value.DeepCopy(over), mergeLists)
	return under, nil
}

func firstMatch(table *value.Dict, fact any) any {
	facts := []any{fact}
	if list, isList := fact.(*value.List); isList {
		facts = list.Items
	}
	for _, fact := range facts {
		for key, entry := range table.All() {
			if !glob.Match(value.Str(key), value.Str(fact)) {
				continue
			}
			if entry != nil {
				return entry
			}
			break
		}
	}
	return nil
}
