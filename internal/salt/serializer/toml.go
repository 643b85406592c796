package serializer

import (
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"orch/internal/salt/value"
)

// loadTOML sorts the keys. A value has no type for a date, so one becomes text.
func loadTOML(text string) (_ any, hasDates bool, _ error) {
	var document map[string]any
	if err := toml.Unmarshal([]byte(text), &document); err != nil {
		if bad, located := errors.AsType[*toml.DecodeError](err); located {
			line, _ := bad.Position()
			err = fmt.Errorf("line %d: %w", line, err)
		}
		return nil, false, err
	}
	var convert func(v any) any
	convert = func(v any) any {
		switch v := v.(type) {
		case map[string]any:
			for key, member := range v {
				v[key] = convert(member)
			}
			return value.FromMap(v)
		case []any:
			for i, member := range v {
				v[i] = convert(member)
			}
			return value.NewList(v...)
		case int64:
			return int(v)
		case time.Time:
			hasDates = true
			return v.Format(time.RFC3339Nano)
		case fmt.Stringer:
			hasDates = true
			return v.String()
		}
		return v
	}
	loaded := convert(document)
	return loaded, hasDates, nil
}

func rewriteTOML(text string, merged any, options *value.Dict) (string, error) {
	if _, hasDates, _ := loadTOML(text); hasDates {
		return "", errors.New("it holds a date, which would be written back as text")
	}
	return Dump("toml", merged, options)
}

type tomlTable struct {
	name    string
	members *value.Dict
}

// dumpTOML lays a document out as Python's toml does, so that a file which Salt wrote stays as it is.
func dumpTOML(v any) (string, error) {
	top, isDict := v.(*value.Dict)
	if !isDict {
		return "", fmt.Errorf("a TOML document is a mapping, and not a %s", value.TypeName(v))
	}
	if _, err := value.JSON(v); err != nil { // It contains itself, or nests too deeply.
		return "", err
	}
	text, tables := tomlTable{"", top}.body()
	for ; len(tables) > 0; tables = tables[1:] {
		body, inner := tables[0].body()
		if body != "" || len(inner) == 0 {
			if text != "" && !strings.HasSuffix(text, "\n\n") {
				text += "\n"
			}
			text += "[" + tables[0].name + "]\n" + body
		}
		tables = append(tables, inner...)
	}
	if !utf8.ValidString(text) {
		return "", errors.New("TOML holds only UTF-8")
	}
	_, _, err := loadTOML(text) // A list may hold None, or a mapping both 1 and "1".
	return text, err
}

// body returns a table's values and its arrays of tables, and the tables that are left to write.
func (t tomlTable) body() (text string, inner []tomlTable) {
	arrays := ""
	for key, v := range t.members.All() {
		name := strings.TrimPrefix(t.name+"."+tomlKey(key), ".")
		if members, isTable := v.(*value.Dict); isTable {
			inner = append(inner, tomlTable{name, members})
		} else if rows := tomlRows(v); rows != nil {
			for _, row := range rows {
				arrays += tomlTable{name, row}.row()
			}
		} else if v != nil {
			text += tomlKey(key) + " = " + tomlValue(v) + "\n"
		}
	}
	return text + arrays, inner
}

// row writes a member of an array of tables, with all that is inside it.
func (t tomlTable) row() string {
	body, tables := t.body()
	text, rest := "[["+t.name+"]]\n"+body, "\n"
	for ; len(tables) > 0; tables = tables[1:] {
		body, inner := tables[0].body()
		if body != "" || len(inner) == 0 {
			rest += "[" + tables[0].name + "]\n" + body
		}
		tables = append(tables, inner...)
	}
	return text + rest
}

// tomlRows returns nil unless v is a list of mappings alone.
func tomlRows(v any) (rows []*value.Dict) {
	items, _ := value.Items(v)
	for _, item := range items {
		row, isDict := item.(*value.Dict)
		if !isDict {
			return nil
		}
		rows = append(rows, row)
	}
	return rows
}

func tomlKey(key any) string {
	const bare = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"
	if text := value.Str(key); text != "" && strings.Trim(text, bare) == "" {
		return text
	}
	return tomlValue(value.Str(key))
}

func tomlValue(v any) string {
	var members []string
	switch v := v.(type) {
	case string, value.Bytes:
		quoted, _ := value.JSONStyle{}.Dumps(value.Texts(v)[0]) // JSON's escapes are TOML's.
		return strings.ReplaceAll(quoted, "\x7f", `\u007f`)
	case *value.Dict:
		for key, member := range v.All() {
			members = append(members, tomlKey(key)+" = "+tomlValue(member))
		}
		return "{ " + strings.Join(members, ", ") + " }"
	case *value.List, value.Tuple:
		items, _ := value.Items(v)
		for _, item := range items {
			members = append(members, " "+tomlValue(item)+",")
		}
		return "[" + strings.Join(members, "") + "]"
	}
	return strings.ToLower(value.Repr(v))
}
