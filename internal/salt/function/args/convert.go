package args

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"orch/internal/salt/value"
)

// Unmarshaler is a type that reads itself from an argument, such as a file mode.
type Unmarshaler interface {
	UnmarshalArg(v any) error
}

func convert(field reflect.Value, v any) (err error) {
	switch target := field.Addr().Interface().(type) {
	case Unmarshaler:
		return target.UnmarshalArg(v)
	case *any:
		*target = v
	case **value.Dict:
		var isDict bool
		if *target, isDict = v.(*value.Dict); !isDict {
			return mismatch("a dict", v)
		}
	case *string:
		*target, err = toString(v)
	case *bool:
		*target, err = toBool(v)
	case *int:
		if *target, err = strconv.Atoi(strings.TrimSuffix(value.Str(v), ".0")); err != nil {
			return mismatch("a whole number", v)
		}
	case *float64:
		if *target, err = strconv.ParseFloat(value.Str(v), 64); err != nil {
			return mismatch("a number", v)
		}
	case *time.Duration:
		*target, err = toDuration(v)
	default:
		return convertComposite(field, v)
	}
	return err
}

func convertComposite(field reflect.Value, v any) error {
	if field.Kind() == reflect.Pointer {
		field.Set(reflect.New(field.Type().Elem()))
		return convert(field.Elem(), v)
	}
	items, isList := value.Items(v)
	if !isList {
		items = []any{v}
	}
	field.Set(reflect.MakeSlice(field.Type(), len(items), len(items)))
	for i, item := range items {
		if err := convert(field.Index(i), item); err != nil {
			return err
		}
	}
	return nil
}

func toString(v any) (string, error) {
	switch v := v.(type) {
	case value.Bytes:
		return string(v), nil
	case string, int, float64, bool:
		return value.Str(v), nil
	}
	return "", mismatch("text", v)
}

func toBool(v any) (bool, error) {
	if truth, isBool := v.(bool); isBool {
		return truth, nil
	}
	switch strings.ToLower(value.Str(v)) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0", "", "none":
		return false, nil
	}
	return false, mismatch("true or false", v)
}

func toDuration(v any) (time.Duration, error) {
	text := value.Str(v)
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	duration, err := time.ParseDuration(text)
	if err != nil || duration < 0 {
		return 0, mismatch(`seconds, or a duration such as "5m"`, v)
	}
	return duration, nil
}

// Octal reads a file's mode, written as 644, "0644" or "0o644".
func Octal(v any) (uint32, error) {
	bits, err := strconv.ParseUint(strings.TrimPrefix(strings.Trim(value.Str(v), `"'`), "0o"), 8, 12)
	if err != nil {
		return 0, mismatch("an octal mode such as 0644", v)
	}
	return uint32(bits), nil
}

// Check returns what [Fill] would say of this argument among keywords, as far as
// its Type tells. It is for programs that have the description but not the struct.
func (p Param) Check(keywords *value.Dict) *Error {
	v := keywords.At(p.Name)
	for _, alias := range p.Aliases {
		if v == nil {
			v = keywords.At(alias)
		}
	}
	var err error
	switch {
	case v == nil && p.Required && (p.Type != "any" || !keywords.Has(p.Name)):
		return p.missing()
	case v == nil:
	case p.Type == "mode", p.Type == "filemode" && !strings.EqualFold(value.Str(v), "keep"):
		_, err = Octal(v)
	default:
		for _, field := range []any{new(string), new(bool), new(int), new(float64), new(time.Duration), new(*value.Dict)} {
			if field := reflect.ValueOf(field).Elem(); typeName(field.Type()) == p.Type {
				err = convert(field, v)
			}
		}
	}
	if err != nil {
		return p.refuse(err)
	}
	return nil
}

func mismatch(wanted string, got any) error {
	return fmt.Errorf("want %s, not %.60s", wanted, value.Repr(got))
}

func typeName(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[*value.Dict]():
		return "dict"
	case t.Kind() == reflect.Pointer:
		return typeName(t.Elem())
	case t.PkgPath() != "":
		return strings.ToLower(t.Name())
	case t.Kind() == reflect.Slice:
		return "list"
	case t.Kind() == reflect.Interface:
		return "any"
	case t.Kind() == reflect.Float64:
		return "number"
	}
	return t.Name()
}
