package jinja

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"

	"orch/internal/salt/value"
)

// formatSpec is Python's [[fill]align][sign][#][0][width][grouping][.precision][type].
type formatSpec struct {
	fill                        string
	align, sign, grouping, verb byte
	alternate                   bool
	width, precision            int // precision is -1 for none
}

// format is Python's format(v, text).
func (r *renderer) format(v any, text string) string {
	if text == "" {
		return r.text(v)
	}
	const aligns = "<>=^"
	c, spec := cursor{text}, formatSpec{precision: -1}
	if _, size := utf8.DecodeRuneInString(text); size < len(text) && strings.IndexByte(aligns, text[size]) >= 0 {
		spec.fill, c.rest = text[:size], text[size:]
	}
	spec.align, spec.sign, spec.alternate = c.oneOf(aligns), c.oneOf("+- "), c.oneOf("#") != 0
	zero := c.oneOf("0") != 0
	spec.width, spec.grouping = c.number(), c.oneOf(",_")
	if c.oneOf(".") != 0 {
		spec.precision = c.number()
	}
	if spec.verb = c.oneOf("sbcdoxXneEfFgG%"); c.rest != "" {
		fail("%q is not a valid format", text)
	}
	if zero {
		spec.fill = cmp.Or(spec.fill, "0")
	}
	spec.fill = cmp.Or(spec.fill, " ")
	if plain, isText := v.(string); isText && cmp.Or(spec.verb, 's') == 's' && spec.sign == 0 && spec.align != '=' {
		return r.formatText(spec, plain)
	}
	if _, isFloat := v.(float64); !isFloat && spec.precision >= 0 && strings.IndexByte("eEfFgG%", spec.verb) < 0 {
		fail("cannot format %s with a precision, unless as a float", describe(v))
	}
	if zero {
		spec.align = cmp.Or(spec.align, '=')
	}
	return r.formatNumber(spec, v)
}

func (r *renderer) formatText(spec formatSpec, text string) string {
	if spec.precision >= 0 && spec.precision < len(text) {
		characters := r.runes(text)
		text = string(characters[:min(spec.precision, len(characters))])
	}
	return r.pad(text, spec.width, spec.fill, spec.align)
}

func (r *renderer) formatNumber(spec formatSpec, v any) string {
	number, isNumber := asFloat(v)
	whole := asBig(v)
	wantsWhole := strings.IndexByte("bcdoxX", spec.verb) >= 0
	if !isNumber || spec.verb == 's' || wantsWhole && whole == nil {
		fail("cannot format %s as %q", describe(v), string(cmp.Or(spec.verb, 'g')))
	}
	r.spend(stepsPerCall + max(0, spec.precision))
	var prefix, digits string
	if whole != nil && (wantsWhole || spec.verb == 0 || spec.verb == 'n') {
		r.spend(whole.BitLen() / 8)
		prefix, digits = r.wholeDigits(spec, whole)
	} else {
		digits = floatDigits(spec, math.Abs(number))
	}
	if math.Signbit(number) && !math.IsNaN(number) {
		prefix = "-" + prefix
	} else if spec.sign == '+' || spec.sign == ' ' {
		prefix = string(spec.sign) + prefix
	}
	if spec.grouping != 0 {
		r.spend(spec.width)
		digits = groupDigits(spec, digits, spec.width-len(prefix))
	}
	if spec.align == '=' {
		return prefix + r.pad(digits, spec.width-len(prefix), spec.fill, '>')
	}
	return r.pad(prefix+digits, spec.width, spec.fill, cmp.Or(spec.align, '>'))
}

func (r *renderer) wholeDigits(spec formatSpec, whole *big.Int) (prefix, digits string) {
	base := 10
	switch spec.verb {
	case 'c':
		return "", string(rune(whole.Int64()))
	case 'b':
		base = 2
	case 'o':
		base = 8
	case 'x', 'X':
		base = 16
	}
	if digits = r.pad(whole.Abs(whole).Text(base), spec.precision, "0", '>'); spec.verb == 'X' {
		digits = strings.ToUpper(digits)
	}
	if spec.alternate && base != 10 {
		prefix = "0" + string(spec.verb)
	}
	return prefix, digits
}

func floatDigits(spec formatSpec, number float64) string {
	precision, suffix := spec.precision, ""
	if precision < 0 {
		precision = 6
	}
	var digits string
	switch verb := spec.verb | 0x20; { // in lower case
	case math.IsInf(number, 0) || math.IsNaN(number) || spec.verb == 0 && spec.precision < 0:
		digits = value.Repr(number)
	case verb == 'e' || verb == 'f':
		digits = strconv.FormatFloat(number, verb, precision, 64)
	case verb == '%':
		digits, suffix = strconv.FormatFloat(number*100, 'f', precision, 64), "%"
	default:
		digits = significantDigits(spec, number, max(1, precision))
	}
	if spec.verb >= 'A' && spec.verb <= 'Z' {
		digits = strings.ToUpper(digits)
	}
	return digits + suffix
}

// significantDigits is the format g, or the format without a type, which keeps a digit after the point.
func significantDigits(spec formatSpec, number float64, precision int) string {
	mantissa, power, _ := strings.Cut(strconv.FormatFloat(number, 'e', precision-1, 64), "e")
	exponent, _ := strconv.Atoi(power) // FormatFloat wrote it
	suffix, limit := "e"+power, precision
	if spec.verb == 0 {
		limit--
	}
	if exponent >= -4 && exponent < limit {
		mantissa, suffix = fmt.Sprintf("%.*f", precision-1-exponent, number), ""
	}
	if !spec.alternate && strings.Contains(mantissa, ".") {
		mantissa = strings.TrimSuffix(strings.TrimRight(mantissa, "0"), ".")
	}
	if spec.verb == 0 && suffix == "" && !strings.Contains(mantissa, ".") {
		suffix = ".0"
	}
	return mantissa + suffix
}

// groupDigits puts separators in the whole part, which it first fills with zeros if spec says so.
func groupDigits(spec formatSpec, digits string, width int) string {
	size, set := 3, "0123456789"
	if strings.IndexByte("boxX", spec.verb) >= 0 {
		size, set = 4, "0123456789abcdefABCDEF"
	}
	c := cursor{digits}
	whole := c.span(set)
	count := len(whole)
	for spec.fill == "0" && spec.align == '=' && count+(count-1)/size+len(c.rest) < width {
		count++
	}
	var out strings.Builder
	for i, digit := range strings.Repeat("0", count-len(whole)) + whole {
		if i > 0 && (count-i)%size == 0 {
			out.WriteByte(spec.grouping)
		}
		out.WriteRune(digit)
	}
	return out.String() + c.rest
}
