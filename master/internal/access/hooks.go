package access

import (
	"slices"

	"orch/internal/salt/glob"
)

// Hook refuses a name that no rule lets the operator post. The reactor may act on it as an administrator.
func (g Grant) Hook(name string) error {
	for _, rule := range g.Rules {
		if slices.ContainsFunc(rule.Hooks, func(pattern string) bool { return glob.Match(pattern, name) }) {
			return nil
		}
	}
	return g.Denied("post the hook %.80q", name)
}
