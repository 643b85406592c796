package builtin

import (
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/glob"
	"orch/internal/salt/value"
)

type omissions struct {
	Opts   bool `arg:"omit_opts"`
	Pillar bool `arg:"omit_pillar"`
	Master bool `arg:"omit_master" doc:"Leave out the pillar's key master."`
	Grains bool `arg:"omit_grains"`
}

// sources returns where a setting is looked for, the strongest first.
func (o omissions) sources(env *function.Env) ([]*value.Dict, error) {
	pillar, err := env.ReadPillar()
	if err != nil && !o.Pillar {
		return nil, err
	}
	master, _ := pillar.At("master").(*value.Dict)
	sources := []*value.Dict{env.Opts(), env.Grains, pillar, master}
	for i, omitted := range []bool{o.Opts, o.Grains, o.Pillar, o.Master} {
		if omitted {
			sources[i] = nil
		}
	}
	return sources, nil
}

func configFunctions() []function.Func {
	return []function.Func{
		reads("config.get", "Return a setting from opts, the grains or the pillar, whichever has it first.", configGet),
		reads("config.option", "Like config.get, for a top-level key that may hold colons.", configOption),
		reads("config.merge", "Return a top-level setting from opts and the pillar, with dicts merged.", func(env *function.Env, a struct {
			Key string `arg:"value,required"`
			defaultArg
			omissions
		}) (any, error) {
			a.Grains = true
			sources, err := a.sources(env)
			return lookupOr(layered(sources, a.Key, true), value.Tuple{a.Key}, "", a.Default), err
		}),
		reads("config.items", "Return opts.", func(env *function.Env, _ struct{}) (any, error) { return env.Opts(), nil }),
		pure("config.manage_mode", "Return a file mode as four octal digits.", func(a struct {
			Mode any `arg:"mode,required"`
		}) (any, error) {
			if a.Mode == nil {
				return nil, nil
			}
			digits := strings.TrimLeft(value.Str(a.Mode), `"'0o`)
			digits = strings.TrimRight(digits, `"'`)
			return strings.Repeat("0", max(0, 4-len(digits))) + digits, nil
		}),
	}
}

func configGet(env *function.Env, a struct {
	keyArg
	defaultArg
	delimiterArg
	Merge any `arg:"merge" doc:"recurse merges the dicts of all sources; overwrite takes the strongest one's top-level key."`
	omissions
}) (any, error) {
	sources, err := a.sources(env)
	if err != nil {
		return nil, err
	}
	if a.Merge != nil {
		top, _, _ := strings.Cut(value.Str(a.Key), a.Delimiter)
		sources = []*value.Dict{layered(sources, top, a.Merge != "overwrite")}
	}
	for _, source := range sources {
		v, found := lookup(source, a.Key, a.Delimiter)
		if text, _ := v.(string); strings.HasPrefix(text, "sdb://") {
			return nil, fmt.Errorf("%v is an sdb:// address, which orch does not look up; read it with vault.read_secret in a pillar file", a.Key)
		} else if found {
			return v, nil
		}
	}
	return a.Default, nil
}

// layered returns a dict of one key, with a copy of what the sources hold under it.
func layered(sources []*value.Dict, key string, recurse bool) *value.Dict {
	merged := value.NewDict()
	for _, source := range slices.Backward(sources) {
		if v, found := source.Get(key); found && recurse {
			value.Merge(merged, value.NewDict(key, value.DeepCopy(v)), false)
		} else if found {
			merged.Set(key, value.DeepCopy(v))
		}
	}
	return merged
}

func configOption(env *function.Env, a struct {
	Key     string `arg:"value,required"`
	Default any    `arg:"default"`
	omissions
	OmitAll  bool `arg:"omit_all"`
	Wildcard bool `arg:"wildcard" doc:"Take the key as a glob, and return a dict of all that match."`
}) (any, error) {
	sources, err := a.sources(env)
	if err != nil {
		return nil, err
	}
	matches := value.NewDict()
	for _, source := range slices.Backward(sources) {
		for key, v := range source.All() {
			if !a.OmitAll && (key == a.Key || a.Wildcard && glob.Match(a.Key, value.Str(key))) {
				matches.Set(key, v)
			}
		}
	}
	switch {
	case a.Wildcard && (matches.Len() > 0 || a.Default == nil):
		return matches, nil
	case matches.Len() > 0:
		return matches.At(a.Key), nil
	case a.Default == nil:
		return "", nil
	}
	return a.Default, nil
}
