package builtin

import (
	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

// saltutilFunctions have nothing to do, because every job starts with the tree, the
// grains and the pillar as they are then. Scripts and states still call them.
func saltutilFunctions() []function.Func {
	const doc = "Do nothing: every job sees the current tree, grains and pillar."
	kinds := []string{"grains", "modules", "pillar", "states", "utils"}
	functions := []function.Func{pure("saltutil.sync_all", doc, func(anyArgs) (any, error) {
		synced := value.NewDict()
		for _, kind := range kinds {
			synced.Set(kind, value.NewList())
		}
		return synced, nil
	})}
	for _, kind := range kinds {
		functions = append(functions, pure("saltutil.sync_"+kind, doc, func(anyArgs) (any, error) { return value.NewList(), nil }))
	}
	for _, name := range []string{"refresh_grains", "refresh_modules", "refresh_pillar", "pillar_refresh", "refresh_matchers", "clear_cache"} {
		functions = append(functions, pure("saltutil."+name, doc, func(anyArgs) (any, error) { return true, nil }))
	}
	return functions
}
