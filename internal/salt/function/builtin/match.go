package builtin

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/glob"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
)

type targetArg struct {
	Target any `arg:"tgt,required"`
}

type minionArg struct {
	ID string `arg:"minion_id" doc:"An ID to match in place of this node's."`
}

// matcher is how the keys of a table are matched.
type matcher struct {
	Type string `arg:"tgt_type" default:"compound"`
	minionArg
}

func (m matcher) matches(env *function.Env, tgt any) (bool, error) {
	id := cmp.Or(m.ID, env.ID)
	if m.Type == "glob" {
		return glob.Match(value.Str(tgt), id), nil
	}
	expression, err := target.FromSalt(tgt, m.Type)
	if err != nil {
		return false, err
	}
	return matchExpression(env, expression, id)
}

func matchExpression(env *function.Env, expression, id string) (bool, error) {
	expr, err := target.Parse(expression, env.Groups)
	if err != nil {
		return false, err
	}
	return env.Matches(expr, id)
}

func matchFunctions() []function.Func {
	byType := func(tgtType, what string) function.Func {
		return reads("match."+tgtType, "Report whether this node matches "+what+".", func(env *function.Env, a struct {
			targetArg
			minionArg
		}) (any, error) {
			return matcher{tgtType, a.minionArg}.matches(env, a.Target)
		})
	}
	byData := func(name, kind, what string) function.Func {
		return reads("match."+name, "Report whether this node's "+what+".", func(env *function.Env, a struct {
			Target string `arg:"tgt,required"`
			delimiterArg
		}) (any, error) {
			if !strings.Contains(a.Target, a.Delimiter) {
				return false, nil
			}
			return matchExpression(env, target.Term(kind+a.Delimiter, a.Target), env.ID)
		})
	}
	return []function.Func{
		byType("compound", "a target"), byType("glob", "a glob on the ID"), byType("list", "a list of IDs"),
		byType("pcre", "a regular expression on the ID"), byType("ipcidr", "an address or a subnet"), byType("nodegroup", "a node group"),
		byData("grain", "G", "grains match KEY:GLOB"), byData("grain_pcre", "P", "grains match KEY:REGEX"),
		byData("pillar", "I", "pillar matches KEY:GLOB"), byData("pillar_pcre", "J", "pillar matches KEY:REGEX"),
		reads("match.filter_by", "Return the first entry of a table whose key is a target that matches this node.", matchFilterBy),
		reads("match.search_by", "Return the keys of a table whose lists hold a target that matches this node.", matchSearchBy),
		reads("match.ifelse", "Given pairs of a target and a value, and then a default, return the first value whose target matches.", matchIfElse),
	}
}

func matchFilterBy(env *function.Env, a struct {
	Table *value.Dict `arg:"lookup,required"`
	matcher
	Merge      any  `arg:"merge" doc:"A dict to lay over the entry."`
	MergeLists bool `arg:"merge_lists"`
	Default    any  `arg:"default" default:"default" doc:"The key to use when none matches."`
}) (any, error) {
	for key, entry := range a.Table.All() {
		if value.Equal(key, a.Default) {
			continue // It is no target, and need not be of the table's type.
		}
		if matched, err := a.matches(env, key); err != nil {
			return nil, err
		} else if matched {
			return overlay(entry, a.Merge, a.MergeLists)
		}
	}
	return a.Table.At(a.Default), nil
}

func matchSearchBy(env *function.Env, a struct {
	Table *value.Dict `arg:"lookup,required"`
	matcher
}) (any, error) {
	keys := value.NewList()
	for key, entry := range a.Table.All() {
		targets, isList := value.Items(entry)
		if !isList {
			return nil, fmt.Errorf("match.search_by: %s must hold a list of targets", value.Repr(key))
		}
		for _, tgt := range targets {
			if matched, err := a.matches(env, tgt); err != nil {
				return nil, err
			} else if matched {
				keys.Append(key)
			}
		}
	}
	if len(keys.Items) == 0 {
		return nil, nil
	}
	return keys, nil
}

func matchIfElse(env *function.Env, a struct {
	Args []any `arg:"*args"`
	matcher
}) (any, error) {
	if len(a.Args)%2 == 0 {
		return nil, errors.New("match.ifelse takes pairs of a target and a value, and then a default")
	}
	for ; len(a.Args) > 1; a.Args = a.Args[2:] {
		matched, isBool := a.Args[0].(bool)
		var err error
		if !isBool {
			matched, err = a.matches(env, a.Args[0])
		}
		if matched || err != nil {
			return a.Args[1], err
		}
	}
	return a.Args[0], nil
}
