package target

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"orch/internal/salt/value"
)

// FromSalt returns the expression that Salt's pair of tgt and tgt_type stands for.
// With no type, tgt is an expression already, or a list of IDs.
func FromSalt(tgt any, tgtType string) (string, error) {
	text := strings.TrimSpace(value.Str(tgt))
	if _, isDict := tgt.(*value.Dict); isDict || tgt == nil {
		return "", fmt.Errorf("a target is text or a list, not %.60s", text)
	}
	if items, isList := value.Items(tgt); isList {
		words := make([]string, len(items))
		for i, item := range items {
			words[i] = value.Str(item)
		}
		switch tgtType {
		case "compound":
			return strings.Join(words, " "), nil
		case "", "list", "glob":
			return Term("L", strings.Join(words, ",")), nil
		}
		return "", fmt.Errorf("a target of type %q cannot be a list", tgtType)
	}
	if tgtType == "glob" && validateName("ID", text) == nil {
		return Term("L", text), nil // an ID, and never a role
	}
	if tgtType == "" || tgtType == "glob" || tgtType == "compound" {
		return text, nil
	}
	kind, known := map[string]string{
		"list": "L", "pcre": "E", "grain": "G", "grain_pcre": "P", "pillar": "I", "pillar_pcre": "J", "ipcidr": "S", "nodegroup": "N",
	}[tgtType]
	if !known {
		return "", fmt.Errorf("%q is not a type of target; use glob, compound, list, pcre, grain, grain_pcre, pillar, pillar_pcre, ipcidr or nodegroup", tgtType)
	}
	return Term(kind, text), nil
}

// Term returns kind@pattern, quoted where that is needed to keep it one term.
func Term(kind, pattern string) string {
	if pattern == "" || strings.ContainsAny(pattern, `"()[]\`) || strings.ContainsFunc(pattern, unicode.IsSpace) {
		pattern = strconv.Quote(pattern)
	}
	return kind + "@" + pattern
}
