package saltyaml

import (
	"encoding/base64"
	"math"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"orch/internal/salt/value"
)

const digits = "0123456789"

func (b *builder) scalar(node *yaml.Node) (any, error) {
	if node.Style&yaml.TaggedStyle != 0 {
		return tagged(node)
	} else if node.Style != 0 {
		return node.Value, nil
	}
	v := plain(node.Value)
	if _, isInt := v.(int); isInt && b.octal && node.Value[0] == '0' {
		v = plain("+" + node.Value) // Salt's rule passes over a signed number.
	}
	if surprising(node.Value, v) {
		b.Surprises = append(b.Surprises, Surprise{node.Line, node.Value, v})
	}
	return v, nil
}

func surprising(written string, v any) bool {
	switch v.(type) {
	case int:
		return strings.Contains(written, ":")
	case float64:
		return strings.HasSuffix(written, "0") && !strings.HasSuffix(written, ".0") && !strings.ContainsAny(written, "eE")
	}
	return false
}

func tagged(node *yaml.Node) (any, error) {
	text := node.Value
	switch node.Tag {
	case secretTag, "!!str", "!!timestamp", "!!merge", "!!python/unicode":
		return text, nil
	case "!!null":
		return nil, nil
	case "!!binary":
		if data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), "")); err == nil {
			return value.Bytes(data), nil
		}
	case "!!bool":
		if truth, ok := plain(strings.ToLower(text)).(bool); ok {
			return truth, nil
		}
	case "!!int":
		if number, ok := plain(text).(int); ok {
			return number, nil
		}
	case "!!float":
		if number, ok := plain(text).(float64); ok {
			return number, nil
		} else if number, err := strconv.ParseFloat(text, 64); err == nil {
			return number, nil
		}
	default:
		return nil, unknownTag(node)
	}
	return nil, errorAt(node, "%q is not a valid %s", text, node.Tag)
}

// plain returns what a scalar with no quotes and no tag means.
func plain(text string) any {
	switch text {
	case "", "~", "null", "Null", "NULL":
		return nil
	case "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON":
		return true
	case "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF":
		return false
	case ".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF":
		return math.Inf(1)
	case "-.inf", "-.Inf", "-.INF":
		return math.Inf(-1)
	case ".nan", ".NaN", ".NAN":
		return math.NaN()
	}
	sign, body := "", text
	if text[0] == '-' || text[0] == '+' {
		sign, body = text[:1], text[1:]
	}
	if body == "" || body[0] != '.' && (body[0] < '0' || body[0] > '9') {
		return text
	}
	if strings.Contains(body, ".") {
		if number, ok := parseFloat(sign, body); ok {
			return number
		}
	} else if number, ok := parseInt(sign, body); ok {
		return number
	}
	return text
}

// parseInt fails for a number past 64 bits, which then keeps its digits as a string.
func parseInt(sign, body string) (int, bool) {
	base, allowed := 10, digits
	switch {
	case strings.HasPrefix(body, "0x"):
		base, allowed, body = 16, digits+"abcdefABCDEF", body[2:]
	case strings.HasPrefix(body, "0b"):
		base, allowed, body = 2, "01", body[2:]
	case body[0] == '0':
		// Salt drops the zeros of an octal, so that 0644 is 644. It overlooks a signed one.
		if allowed = digits[:8]; sign != "" {
			base = 8
		}
	case strings.Contains(body, ":"):
		number, ok := sexagesimal(sign, body)
		return int(number), ok && math.Abs(number) < 1<<53
	}
	if !only(body, allowed+"_") {
		return 0, false
	}
	number, err := strconv.ParseInt(sign+strings.ReplaceAll(body, "_", ""), base, 0)
	return int(number), err == nil
}

func parseFloat(sign, body string) (float64, bool) {
	whole, fraction, _ := strings.Cut(body, ".")
	if strings.Contains(whole, ":") {
		number, ok := sexagesimal(sign, whole)
		part, err := strconv.ParseFloat(sign+"0."+strings.ReplaceAll(fraction, "_", ""), 64)
		return number + part, ok && err == nil && only(fraction, digits+"_")
	}
	if at := strings.IndexAny(fraction, "eE"); at >= 0 {
		if exponent := fraction[at+1:]; len(exponent) < 2 || !only(exponent[:1], "+-") || !only(exponent[1:], digits) {
			return 0, false
		}
		fraction = fraction[:at]
	}
	if !only(whole, digits+"_") || !only(fraction, digits+"_") || whole == "" && (sign != "" || strings.HasPrefix(fraction, "_")) {
		return 0, false
	}
	number, err := strconv.ParseFloat(sign+strings.ReplaceAll(body, "_", ""), 64)
	return number, err == nil
}

// sexagesimal reads a number in base 60, such as 22:22.
func sexagesimal(sign, body string) (float64, bool) {
	first, rest, _ := strings.Cut(body, ":")
	number, err := strconv.ParseFloat(strings.ReplaceAll(first, "_", ""), 64)
	if err != nil || !only(first, digits+"_") {
		return 0, false
	}
	for part := range strings.SplitSeq(rest, ":") {
		digit, err := strconv.ParseUint(part, 10, 8)
		if err != nil || len(part) > 2 || digit >= 60 {
			return 0, false
		}
		number = number*60 + float64(digit)
	}
	if sign == "-" {
		number = -number
	}
	return number, true
}

func only(text, allowed string) bool { return strings.Trim(text, allowed) == "" }
