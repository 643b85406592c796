package builtin

import (
	"errors"
	"fmt"
	"io/fs"
	"path"

	"orch/internal/salt/function"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

type pillarItemsArgs struct {
	itemArgs
	Pillar *value.Dict `arg:"pillar" doc:"Laid over the node's pillar."`
	environmentArgs
}

func pillarFunctions() []function.Func {
	return []function.Func{
		readsPillar("pillar.get", "Return one value of the pillar, or a default.", pillarGet),
		readsPillar("pillar.fetch", "The same as pillar.get.", pillarGet),
		reads("pillar.items", "Return the whole pillar, or some of its values by key.", pillarItems),
		reads("pillar.data", "The same as pillar.items.", pillarItems),
		readsPillar("pillar.item", "Return some values of the pillar, by key.", func(pillar *value.Dict, a struct {
			itemArgs
			environmentArgs
		}) (any, error) {
			return a.from(pillar), nil
		}),
		readsPillar("pillar.raw", "Return the whole pillar, or one top-level value.", func(pillar *value.Dict, a struct {
			Key any `arg:"key"`
		}) (any, error) {
			if !value.Truthy(a.Key) {
				return pillar.Clone(), nil
			}
			return lookupOr(pillar, value.Tuple{a.Key}, "", value.NewDict()), nil
		}),
		readsPillar("pillar.ls", "Return the pillar's top-level keys.", func(pillar *value.Dict, _ struct{}) (any, error) {
			return value.NewList(pillar.Keys()...), nil
		}),
		readsPillar("pillar.keys", "Return the keys of a dict in the pillar.", func(pillar *value.Dict, a struct {
			keyArg
			delimiterArg
		}) (any, error) {
			dict, isDict := lookupOr(pillar, a.Key, a.Delimiter, nil).(*value.Dict)
			if !isDict {
				return nil, fmt.Errorf("the pillar has no dict at %s", value.Repr(a.Key))
			}
			return value.NewList(dict.Keys()...), nil
		}),
		reads("pillar.obfuscate", "Return the pillar with each value replaced by its type.", func(env *function.Env, a pillarItemsArgs) (any, error) {
			items, err := pillarItems(env, a)
			return obfuscate(items, 0), err
		}),
		reads("pillar.file_exists", "Report whether the pillar's tree has this file. Only the pillar's own templates may ask.", pillarHasFile),
		readsPillar("pillar.filter_by", "Return the entry of a table whose key matches a value of the pillar.", func(pillar *value.Dict, a struct {
			tableArg
			Path any `arg:"pillar,required"`
			filterArgs
		}) (any, error) {
			return a.filter(a.Table, pillar, a.Path)
		}),
	}
}

func pillarGet(pillar *value.Dict, a struct {
	keyArg
	defaultArg
	Merge      any  `arg:"merge" doc:"Lay the value over the default, if both are dicts or both are lists."`
	MergeLists bool `arg:"merge_nested_lists"`
	delimiterArg
	environmentArgs
}) (any, error) {
	v, found := lookup(pillar, a.Key, a.Delimiter)
	switch {
	case !value.Truthy(a.Merge) && found:
		return v, nil
	case !value.Truthy(a.Merge):
		return a.Default, nil
	case !found:
		return value.DeepCopy(a.Default), nil
	}
	// Inside a dict of one key, Merge treats dicts, lists and a mismatch each as is wanted here.
	_, isList := v.(*value.List)
	merged := value.NewDict("", value.DeepCopy(a.Default))
	value.Merge(merged, value.NewDict("", v), a.MergeLists || isList)
	return merged.At(""), nil
}

func pillarHasFile(env *function.Env, a struct {
	Path string `arg:"path,required"`
}) (any, error) {
	if !env.InPillar {
		return nil, errors.New("pillar.file_exists works only in the pillar's own files, since a node does not get them")
	}
	info, err := fs.Stat(env.Files, path.Clean(a.Path))
	if source.IsUnreadable(err) {
		return nil, err
	}
	return err == nil && !info.IsDir(), nil
}

func pillarItems(env *function.Env, a pillarItemsArgs) (any, error) {
	pillar, err := env.ReadPillar()
	if err != nil {
		// Salt's shape for this, which scripts look for.
		return nil, &function.Failed{Value: value.NewDict("_errors", value.NewList(env.PillarErr.Error())), Reason: err.Error(), Unfinished: true}
	}
	pillar = value.DeepCopy(pillar.Clone())
	value.Merge(pillar, a.Pillar, false)
	if len(a.Keys) > 0 {
		pillar = a.from(pillar)
	}
	return pillar, nil
}

func obfuscate(v any, depth int) any {
	if dict, isDict := v.(*value.Dict); isDict && depth < value.MaxDepth {
		hidden := value.NewDict()
		for key, member := range dict.All() {
			hidden.Set(key, obfuscate(member, depth+1))
		}
		return hidden
	}
	if items, isList := value.Items(v); isList && depth < value.MaxDepth {
		hidden := value.NewList()
		for _, member := range items {
			hidden.Append(obfuscate(member, depth+1))
		}
		return hidden
	}
	return "<" + value.TypeName(v) + ">"
}
