package jinja

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
	"strings"
)

func numberMethods(t table) {
	t.define("is_integer(self)", func(c *call) any { return c.float(0) == math.Trunc(c.float(0)) })
	t.define("bit_length(self)", func(c *call) any { return big.NewInt(int64(c.int(0))).BitLen() })
}

func numberFilters(t table) {
	t.define("abs(value)", func(c *call) any {
		if math.Signbit(c.float(0)) {
			return c.arithmetic("*", c.args[0], -1)
		}
		return c.arithmetic("*", c.args[0], 1)
	})
	t.define("int(value, default=0, base=10)", func(c *call) any {
		if _, isText := c.args[0].(string); isText {
			if whole, ok := parseInt(c.str(0), c.int(2)); ok {
				return whole
			}
		} else if whole := asBig(c.args[0]); whole != nil {
			return fromBig(whole)
		}
		if number, ok := c.toFloat(0); ok && !math.IsNaN(number) && !math.IsInf(number, 0) {
			return truncate(number)
		}
		return c.args[1]
	})
	t.define("float(value, default=0.0)", func(c *call) any {
		if number, ok := c.toFloat(0); ok {
			return number
		}
		return c.args[1]
	})
	t.define("round(value, precision=0, method='common')", round)
	t.define("to_num|str_to_num(text)", func(c *call) any {
		if _, isText := c.args[0].(string); !isText {
			return truncate(c.float(0))
		}
		return toNumber(c.str(0))
	})
	t.define("is_hex(value)", func(c *call) any {
		text, _ := c.args[0].(string)
		c.spend(len(text))
		_, ok := parseInt(text, 16)
		return ok
	})
	t.define("filesizeformat(value, binary=False)", fileSize)
	t.define("human_to_bytes(size, default_unit='B', handle_metric=False)", humanToBytes)
}

// toFloat is Python's float() of an argument.
func (c *call) toFloat(i int) (float64, bool) {
	if _, isText := defined(c.args[i]).(string); isText {
		return parseFloat(c.str(i))
	}
	return asFloat(c.args[i])
}

// toNumber returns the number that text spells, or else text.
func toNumber(text string) any {
	if whole, ok := parseInt(text, 10); ok {
		return whole
	}
	if number, ok := parseFloat(text); ok {
		return number
	}
	return text
}

func round(c *call) any {
	number, digits := c.float(0), max(-300, min(c.int(1), 300))
	scale := math.Pow10(digits)
	switch c.str(2) {
	case "ceil":
		return math.Ceil(number*scale)/scale + 0
	case "floor":
		return math.Floor(number*scale)/scale + 0
	case "common":
	default:
		fail("round's method must be common, ceil or floor")
	}
	rounded := math.RoundToEven(number/math.Pow10(-digits)) * math.Pow10(-digits)
	whole := asBig(c.args[0])
	switch {
	case whole != nil && digits >= 0:
		return fromBig(whole)
	case whole != nil:
		return truncate(rounded)
	case digits >= 0:
		c.spend(stepsPerCall + digits)
		rounded, _ = parseFloat(strconv.FormatFloat(number, 'f', digits, 64))
	}
	return rounded
}

func fileSize(c *call) any {
	size, ok := c.toFloat(0)
	if !ok {
		c.refuse(0, "a number")
	}
	base, units := 1000.0, strings.Fields("kB MB GB TB PB EB ZB YB")
	if c.flag(1) {
		base, units = 1024, strings.Fields("KiB MiB GiB TiB PiB EiB ZiB YiB")
	}
	if size == 1 {
		return "1 Byte"
	} else if size < base {
		return c.text(truncate(size)) + " Bytes"
	}
	unit := base
	for ; len(units) > 1 && size >= unit*base; units = units[1:] {
		unit *= base
	}
	return strconv.FormatFloat(size/unit, 'f', 1, 64) + " " + units[0]
}

func humanToBytes(c *call) any {
	text := strings.TrimSpace(c.printed(0))
	unit := strings.TrimLeft(text, "0123456789.")
	amount := toNumber(text[:len(text)-len(unit)])
	unit = strings.ToLower(cmp.Or(strings.TrimSpace(unit), c.str(1), "b"))
	exponent, suffix := strings.IndexByte("bkmgtpezy", unit[0]), unit[1:]
	if !isNumber(amount) || exponent < 0 || suffix != "" && (exponent == 0 || suffix != "b" && suffix != "ib") {
		return 0
	}
	base := 1024
	if suffix == "b" && c.flag(2) {
		base = 1000
	}
	size := c.arithmetic("*", amount, c.arithmetic("**", base, exponent))
	if number, ok := size.(float64); ok {
		return truncate(number)
	}
	return size
}
