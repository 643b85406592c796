package builtin

import (
	"slices"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

func grainsFunctions() []function.Func {
	get := func(env *function.Env, a struct {
		keyArg
		defaultArg
		delimiterArg
		Ordered any `arg:"ordered" doc:"No effect: dicts always keep their order."`
	}) (any, error) {
		return lookupOr(env.Grains, a.Key, a.Delimiter, a.Default), nil
	}
	return []function.Func{
		reads("grains.get", "Return one grain, or a default.", get),
		reads("grains.fetch", "The same as grains.get.", get),
		reads("grains.items", "Return all grains.", func(env *function.Env, _ struct{}) (any, error) { return env.Grains.Clone(), nil }),
		reads("grains.item", "Return some grains, by key.", func(env *function.Env, a itemArgs) (any, error) { return a.from(env.Grains), nil }),
		reads("grains.ls", "Return the names of all grains, sorted.", func(env *function.Env, _ struct{}) (any, error) {
			var names []string
			for key := range env.Grains.All() {
				names = append(names, value.Str(key))
			}
			slices.Sort(names)
			return value.ListOf(names), nil
		}),
		reads("grains.has_value", "Report whether a grain exists.", func(env *function.Env, a keyArg) (any, error) {
			_, found := lookup(env.Grains, a.Key, ":")
			return found, nil
		}),
		reads("grains.equals", "Report whether a grain, as text, equals a value.", func(env *function.Env, a struct {
			keyArg
			Value any `arg:"value,required"`
		}) (any, error) {
			return value.Str(lookupOr(env.Grains, a.Key, ":", "")) == value.Str(a.Value), nil
		}),
		reads("grains.filter_by", "Return the entry of a table whose key matches a grain.", func(env *function.Env, a struct {
			tableArg
			Grain any `arg:"grain" default:"os_family"`
			filterArgs
		}) (any, error) {
			return a.filter(a.Table, env.Grains, a.Grain)
		}),
	}
}
