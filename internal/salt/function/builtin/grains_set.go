package builtin

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

type grainArgs struct {
	Key   string `arg:"key,required"`
	Value any    `arg:"val,required"`
}

type storeArgs struct {
	Destructive   bool `arg:"destructive" doc:"Let a value of None remove the grain."`
	RefreshPillar any  `arg:"refresh_pillar" doc:"No effect: every job gets a fresh pillar."`
}

type setArgs struct {
	Key         string `arg:"key,required" doc:"A path such as a:b:c."`
	Value       any    `arg:"val" default:"\"\""`
	Force       bool   `arg:"force" doc:"Allow a list or a dict to replace, or be replaced by, another value."`
	Destructive bool   `arg:"destructive" doc:"Let a value of None remove the key."`
	delimiterArg
}

func grainsSetters() []function.Func {
	return []function.Func{
		changes("grains.setval", "Store a top-level grain.", func(env *function.Env, a struct {
			grainArgs
			storeArgs
		}) (any, error) {
			return a.store(env, value.NewDict(a.Key, a.Value))
		}),
		changes("grains.setvals", "Store several top-level grains.", func(env *function.Env, a struct {
			Grains *value.Dict `arg:"grains,required"`
			storeArgs
		}) (any, error) {
			return a.store(env, a.Grains)
		}),
		changes("grains.set", "Store a grain at any depth.", setGrain),
		changes("grains.delval", "Set a grain to None, or remove it.", func(env *function.Env, a struct {
			Key         string `arg:"key,required"`
			Destructive bool   `arg:"destructive" doc:"Remove the key too."`
			Force       bool   `arg:"force" doc:"Also if it is a list or a dict."`
		}) (any, error) {
			return setGrain(env, setArgs{Key: a.Key, Force: a.Force, Destructive: a.Destructive, delimiterArg: delimiterArg{":"}})
		}),
		changes("grains.delkey", "Remove a grain.", func(env *function.Env, a struct {
			Key   string `arg:"key,required"`
			Force bool   `arg:"force" doc:"Also if it is a list or a dict."`
		}) (any, error) {
			return setGrain(env, setArgs{Key: a.Key, Force: a.Force, Destructive: true, delimiterArg: delimiterArg{":"}})
		}),
		changes("grains.append", "Add a value, or those of a list, to a grain that is a list.", appendGrain),
		changes("grains.remove", "Remove a value from a grain that is a list.", removeFromGrain),
	}
}

// CheckGrain refuses a secret as the key or the value of a grain. A grain that holds one already can still be emptied.
func CheckGrain(env *function.Env, key, v any) error {
	if v == nil {
		if _, found := lookup(env.Grains, key, ":"); found {
			return nil
		}
	}
	if err := env.RefuseSecrets("every operator can read grains", key, v); err != nil {
		return fmt.Errorf("the grain %s is refused: %w", value.Str(key), err)
	}
	return nil
}

func (a storeArgs) store(env *function.Env, grains *value.Dict) (any, error) {
	for key, v := range grains.All() {
		if err := CheckGrain(env, key, v); err != nil {
			return nil, err
		}
	}
	return storeGrains(env, grains, a.Destructive)
}

func storeGrains(env *function.Env, grains *value.Dict, destructive bool) (any, error) {
	if env.Node == nil {
		return nil, errors.New("grains can be set only on a node, not while the master renders")
	}
	for key, v := range grains.All() {
		name := value.Str(key)
		if v == nil && destructive {
			if err := env.Node.DeleteGrain(name); err != nil {
				return nil, err
			}
			env.Grains.Delete(name)
			continue
		}
		if err := env.Node.SetGrain(name, v); err != nil {
			return nil, err
		}
		env.Grains.Set(name, value.DeepCopy(v))
	}
	return grains, nil
}

func isContainer(v any) bool {
	_, isList := value.Items(v)
	_, isDict := v.(*value.Dict)
	return isList || isDict
}

// setGrain returns a verdict in the shape of a state's, as Salt's does.
func setGrain(env *function.Env, a setArgs) (any, error) {
	verdict := func(ok bool, changes any, comment string) (any, error) {
		return value.NewDict("comment", comment, "changes", changes, "result", ok), nil
	}
	existing, found := lookup(env.Grains, a.Key, a.Delimiter)
	if err := CheckGrain(env, a.Key, added(existing, a.Value)); err != nil {
		return nil, err
	}
	switch {
	case found && value.Equal(existing, a.Value) && (a.Value != nil || !a.Destructive):
		return verdict(true, value.NewDict(), "Grain is already set")
	case existing != nil && !a.Force && (isContainer(existing) || isContainer(a.Value)):
		return verdict(false, value.NewDict(), fmt.Sprintf("%s exists, and its old or new value is a dict or a list; give force=True to replace it", a.Key))
	}
	top, err := a.topGrain(env.Grains)
	if err != nil {
		return verdict(false, value.NewDict(), err.Error())
	}
	changed, err := storeGrains(env, top, a.Destructive)
	if err != nil {
		return nil, err
	}
	return verdict(true, changed, "")
}

// added returns what is new in v: of a list that replaces a list, the members that it gains.
func added(existing, v any) any {
	old, wasList := value.Items(existing)
	items, isList := value.Items(v)
	if !wasList || !isList {
		return v
	}
	return value.NewList(slices.DeleteFunc(slices.Clone(items), func(item any) bool { return contains(old, item) })...)
}

// topGrain returns, by its name, a copy of the top-level grain with the value put in its place.
func (a setArgs) topGrain(grains *value.Dict) (*value.Dict, error) {
	keys, v := strings.Split(a.Key, a.Delimiter), a.Value
	for depth := len(keys) - 1; depth > 0; depth-- {
		key := keys[depth]
		parent := value.DeepCopy(lookupOr(grains, value.ListOf(keys[:depth]), "", value.NewDict()))
		switch typed := parent.(type) {
		case *value.Dict:
			if typed.Set(key, v); v == nil && a.Destructive {
				typed.Delete(key)
			}
		case *value.List:
			setInList(typed, key, v)
		default:
			if !a.Force && parent != key {
				return nil, fmt.Errorf("%s is %s, not a dict; give force=True to replace it", strings.Join(keys[:depth], a.Delimiter), value.Repr(parent))
			}
			parent = value.NewDict(key, v)
		}
		v = parent
	}
	return value.NewDict(keys[0], v), nil
}

// setInList treats a list as a dict whose keys are its members, or the keys of those that are dicts.
func setInList(list *value.List, key string, v any) {
	found := false
	for i, item := range list.Items {
		if dict, _ := item.(*value.Dict); dict.Has(key) {
			dict.Set(key, v)
			found = true
		} else if value.Equal(item, key) {
			list.Items[i], found = value.NewDict(key, v), true
		}
	}
	if !found {
		list.Append(value.NewDict(key, v))
	}
}

func storeList(env *function.Env, key string, delimiter delimiterArg, items []any) (any, error) {
	top, err := setArgs{Key: key, Value: value.NewList(items...), delimiterArg: delimiter}.topGrain(env.Grains)
	if err != nil {
		return nil, err
	}
	return storeGrains(env, top, false)
}

func notAList(key string) error {
	message := fmt.Sprintf("The key %s is not a valid list", key)
	return &function.Failed{Value: message, Reason: message}
}

func appendGrain(env *function.Env, a struct {
	grainArgs
	Convert bool `arg:"convert" doc:"Make a list of a grain that is not one."`
	delimiterArg
}) (any, error) {
	if err := CheckGrain(env, a.Key, a.Value); err != nil {
		return nil, err
	}
	existing := lookupOr(env.Grains, a.Key, a.Delimiter, value.NewList())
	items, isList := value.Items(existing)
	if !isList && !a.Convert {
		return nil, notAList(a.Key)
	} else if !isList && existing != nil {
		items = []any{existing}
	}
	if contains(items, a.Value) {
		return fmt.Sprintf("The val %s was already in the list %s", value.Str(a.Value), a.Key), nil
	}
	more, isList := value.Items(a.Value)
	if !isList {
		more = []any{a.Value}
	}
	return storeList(env, a.Key, a.delimiterArg, slices.Concat(items, more))
}

func removeFromGrain(env *function.Env, a struct {
	grainArgs
	delimiterArg
}) (any, error) {
	items, isList := value.Items(lookupOr(env.Grains, a.Key, a.Delimiter, value.NewList()))
	if !isList {
		return nil, notAList(a.Key)
	}
	at := slices.IndexFunc(items, func(item any) bool { return value.Equal(item, a.Value) })
	if at < 0 {
		return fmt.Sprintf("The val %s was not in the list %s", value.Str(a.Value), a.Key), nil
	}
	return storeList(env, a.Key, a.delimiterArg, slices.Concat(items[:at], items[at+1:]))
}
