package process

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"orch/internal/salt/value"
)

// WithHome returns user, or else the minion's own if it has no HOME, as under systemd. It is for programs that keep their settings there.
func WithHome(user string) string {
	if user == "" && os.Getenv("HOME") == "" {
		return strconv.Itoa(os.Geteuid())
	}
	return user
}

// Flags returns the flags that are wanted, of alternating names and values. A value is a
// bool for a flag that stands alone, or a string or a []string for NAME=VALUE.
func Flags(pairs ...any) []string {
	var flags []string
	for i := 0; i < len(pairs); i += 2 {
		name := pairs[i].(string)
		switch v := pairs[i+1].(type) {
		case bool:
			if v {
				flags = append(flags, name)
			}
		case string:
			if v != "" {
				flags = append(flags, name+"="+v)
			}
		case []string:
			for _, text := range v {
				flags = append(flags, name+"="+text)
			}
		}
	}
	return flags
}

// RefuseOptions returns an error for a word that a program would take for an option.
func RefuseOptions(words ...string) error {
	for _, word := range words {
		if strings.HasPrefix(word, "-") {
			return fmt.Errorf("%q starts with a dash, so it would be taken for an option", word)
		}
	}
	return nil
}

// Pairs is an argument that is written as a mapping, or as a list of mappings and KEY=VALUE. It holds KEY=VALUE.
type Pairs []string

// UnmarshalArg reads any of those forms.
func (p *Pairs) UnmarshalArg(v any) error {
	items, isList := value.Items(v)
	if !isList {
		items = []any{v}
	}
	for _, item := range items {
		if text, isText := item.(string); isText && strings.Contains(text, "=") {
			*p = append(*p, text)
			continue
		}
		dict, isDict := item.(*value.Dict)
		if !isDict {
			return fmt.Errorf("want a mapping or KEY=VALUE, not a %s", value.TypeName(item))
		}
		for key, v := range dict.All() {
			*p = append(*p, value.Str(key)+"="+value.Str(v))
		}
	}
	return nil
}

// Map returns the values by their keys.
func (p Pairs) Map() map[string]string {
	values := map[string]string{}
	for _, pair := range p {
		key, text, _ := strings.Cut(pair, "=")
		values[key] = text
	}
	return values
}

// TempFile writes text to a file that only user may read, which keeps it off a command line. The caller removes it.
func TempFile(user, text string) (string, error) {
	uid := -1
	if user != "" {
		account, err := LookupUser(user)
		if err != nil {
			return "", err
		}
		uid = account.UID
	}
	file, err := os.CreateTemp("", "orch-")
	if err != nil {
		return "", err
	}
	defer file.Close()
	if _, err = file.WriteString(text); err == nil {
		err = file.Chown(uid, -1)
	}
	if err != nil {
		os.Remove(file.Name())
		return "", err
	}
	return file.Name(), nil
}
