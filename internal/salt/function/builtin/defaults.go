package builtin

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/serializer"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

type inPlaceArgs struct {
	InPlace     bool `arg:"in_place" default:"true" doc:"Change dest itself, and not a copy."`
	ConvertNone bool `arg:"convert_none" default:"true" doc:"Let None stand for an empty dict."`
}

// destination returns the dict to change.
func (a inPlaceArgs) destination(dest, other *value.Dict) (*value.Dict, error) {
	switch {
	case dest == nil && a.InPlace:
		return nil, errors.New("dest is None, which cannot be changed in place")
	case (dest == nil || other == nil) && !a.ConvertNone:
		return nil, errors.New("want two dicts, not None")
	case a.InPlace:
		return dest, nil
	}
	return value.DeepCopy(dest.Clone()), nil
}

func defaultsFunctions() []function.Func {
	return []function.Func{
		reads("defaults.get", "Return FORMULA:KEY from the formula's defaults.yaml or defaults.json.", defaultsGet),
		pure("defaults.deepcopy", "Return a copy that shares nothing with the value.", func(a struct {
			Source any `arg:"source,required"`
		}) (any, error) {
			return value.DeepCopy(a.Source), nil
		}),
		pure("defaults.merge", "Lay one dict over another, at every depth.", func(a struct {
			Dest       *value.Dict `arg:"dest"`
			Source     *value.Dict `arg:"src"`
			MergeLists bool        `arg:"merge_lists"`
			inPlaceArgs
		}) (any, error) {
			dest, err := a.destination(a.Dest, a.Source)
			if err == nil {
				value.Merge(dest, a.Source, a.MergeLists)
			}
			return dest, err
		}),
		pure("defaults.update", "Lay each member of a dict over the same defaults.", defaultsUpdate),
	}
}

func defaultsUpdate(a struct {
	Dest       *value.Dict `arg:"dest"`
	Defaults   *value.Dict `arg:"defaults"`
	MergeLists bool        `arg:"merge_lists" default:"true"`
	inPlaceArgs
}) (any, error) {
	dest, err := a.destination(a.Dest, a.Defaults)
	for key, member := range dest.All() {
		own, isDict := member.(*value.Dict)
		if !isDict && member != nil {
			return nil, fmt.Errorf("defaults.update: %s is a %s, not a dict", value.Repr(key), value.TypeName(member))
		}
		merged := value.DeepCopy(a.Defaults.Clone())
		value.Merge(merged, own, a.MergeLists)
		dest.Set(key, merged)
	}
	return dest, err
}

func defaultsGet(env *function.Env, a struct {
	Key string `arg:"key,required"`
	defaultArg
}) (any, error) {
	formula, key, _ := strings.Cut(a.Key, ":")
	var defaults any
	for _, name := range []string{"defaults.yaml", "defaults.json"} {
		name = path.Join(formula, name)
		data, err := fs.ReadFile(env.Files, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		if path.Ext(name) == ".yaml" {
			defaults, err = saltyaml.Load(source.Text(data))
		} else {
			defaults, err = serializer.Load("json", source.Text(data))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		break
	}
	if key == "" {
		return defaults, nil
	}
	return lookupOr(defaults, key, ":", a.Default), nil
}
