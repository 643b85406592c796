package saltyaml

import (
	"fmt"
	"strings"

	"orch/internal/salt/value"
)

// ParseSecretArg is ParseArg that also returns the texts that it marks secret.
func ParseSecretArg(text string) (v any, secrets []string, err error) {
	// As YAML, a password would be cut at " #", or turn into a dict at ": ".
	if literal, marked := strings.CutPrefix(text, "!secret "); marked {
		return literal, []string{literal}, nil
	}
	if !strings.Contains(text, "!secret ") || text[0] != '{' && text[0] != '[' {
		return ParseArg(text), nil, nil
	}
	document, err := Parse(text)
	return document.Value, document.Secrets, err
}

// ParseSecretArgs is ParseArgs that also returns the texts that the words mark secret.
func ParseSecretArgs(words []string) (positional []any, keywords *value.Dict, secrets []string, err error) {
	if positional, keywords, err = ParseArgs(words); err != nil {
		return nil, nil, nil, err
	}
	positional = positional[:0]
	for i, word := range words {
		key, text, _ := strings.Cut(word, "=")
		alone, _, _ := ParseArgs([]string{word})
		if len(alone) > 0 {
			text = word
		}
		v, marked, err := ParseSecretArg(text)
		if err != nil {
			return nil, nil, nil, fmt.Errorf("argument %d: %w", i+1, err)
		}
		if len(alone) > 0 {
			positional = append(positional, v)
		} else {
			keywords.Set(key, v)
		}
		secrets = append(secrets, marked...)
	}
	return positional, keywords, secrets, nil
}

// Arguments is what [ParseArgList] makes of a list.
type Arguments struct {
	Positional []any
	Keywords   *value.Dict
	Secrets    []string
}

// ParseArgList reads Salt's list of arguments, in which a text such as "test=True" is a keyword, and so are
// the keys of a dict marked __kwarg__. With typed, any other text is read as on a command line too.
func ParseArgList(items []any, kwarg *value.Dict, typed bool) (Arguments, error) {
	all := Arguments{Keywords: value.NewDict()}
	for _, item := range items {
		word, isText := item.(string)
		if dict, _ := item.(*value.Dict); dict != nil && dict.At("__kwarg__") == true {
			all.Keywords.Update(dict)
			continue
		} else if !isText {
			all.Positional = append(all.Positional, item)
			continue
		}
		alone, named, marked, err := ParseSecretArgs([]string{word})
		if err != nil {
			return Arguments{}, err
		}
		if len(alone) > 0 && len(marked) == 0 && !typed {
			alone = []any{word}
		}
		all.Positional, all.Secrets = append(all.Positional, alone...), append(all.Secrets, marked...)
		all.Keywords.Update(named)
	}
	all.Keywords.Update(kwarg)
	all.Keywords.Delete("__kwarg__")
	return all, nil
}
