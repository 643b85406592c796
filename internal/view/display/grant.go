package display

import (
	"strings"

	"orch/proto"
)

// Grant returns what an operator may do, on one line.
func Grant(operator *proto.Operator) string {
	if operator.GetNeedsReview() {
		return rights(operator) + " (needs a review)"
	}
	return rights(operator)
}

func rights(operator *proto.Operator) string {
	if operator.Admin {
		return "everything"
	} else if len(operator.Rules) == 0 {
		return "nothing"
	}
	var rules []string
	for _, rule := range operator.Rules {
		var parts []string
		add := func(kind string, names []string) {
			if len(names) > 0 {
				parts = append(parts, kind+" "+strings.Join(names, ","))
			}
		}
		add("functions", rule.Functions)
		add("states", rule.States)
		add("plans", rule.Plans)
		add("hooks", rule.Hooks)
		if len(parts) == 0 {
			parts = []string{"read-only"}
		} else if rule.Overrides {
			parts = append(parts, "with --pillar")
		}
		add("in", rule.Envs)
		rules = append(rules, strings.Join(parts, " ")+" on "+rule.Target)
	}
	return strings.Join(rules, "; ")
}
