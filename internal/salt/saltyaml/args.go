package saltyaml

import (
	"fmt"
	"strings"
	"unicode"

	"orch/internal/salt/value"
)

// ParseArgs reads the ARG and KEY=VALUE words of a command line.
func ParseArgs(words []string) (positional []any, keywords *value.Dict, err error) {
	keywords = value.NewDict()
	for _, word := range words {
		key, text, found := strings.Cut(word, "=")
		if !found || !isKeyword(key) || strings.HasPrefix(text, "=") {
			positional = append(positional, ParseArg(word))
			continue
		}
		if keywords.Has(key) {
			return nil, nil, fmt.Errorf("the argument %s is given twice", key)
		}
		keywords.Set(key, ParseArg(text))
	}
	return positional, keywords, nil
}

func isKeyword(key string) bool {
	for i, r := range key {
		if r != '_' && !unicode.IsLetter(r) && (i == 0 || !unicode.IsDigit(r) && r != '.' && r != '-') {
			return false
		}
	}
	return key != ""
}

// ParseArg reads one value of a command line. It is YAML only where that cannot
// damage a shell command: "echo a: b" and "ls # all" stay as they are.
func ParseArg(text string) any {
	trimmed := strings.TrimSpace(text)
	if text == "None" {
		return nil
	} else if trimmed == "" || trimmed == "---" || trimmed == "..." || strings.Contains(text, "_") && only(trimmed, digits+"_") {
		return text
	}
	v, err := Load(text)
	if err != nil {
		return text
	}
	switch v.(type) {
	case *value.Dict:
		if text[0] != '{' {
			return text
		}
	case *value.List:
		if text[0] != '[' {
			return text
		}
	default:
		if strings.ContainsAny(text, "#\t\r\n") || text == "|" || text == "!" {
			return text
		}
	}
	return v
}
