package jinja

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// bigInt is an integer too large for an int, in decimal.
type bigInt = json.Number

func isNumber(v any) bool {
	switch v.(type) {
	case int, float64, bool, bigInt:
		return true
	}
	return false
}

func asInt(v any) (int, bool) {
	if v == true {
		return 1, true
	}
	whole, ok := v.(int)
	return whole, ok || v == false
}

func asFloat(v any) (float64, bool) {
	switch v := v.(type) {
	case float64:
		return v, true
	case bigInt:
		return parseFloat(string(v))
	}
	whole, ok := asInt(v)
	return float64(whole), ok
}

// asBig returns any integer, or nil.
func asBig(v any) *big.Int {
	if whole, ok := asInt(v); ok {
		return big.NewInt(int64(whole))
	}
	digits, _ := v.(bigInt)
	whole, _ := new(big.Int).SetString(string(digits), 10)
	return whole
}

func fromBig(whole *big.Int) any {
	if whole.IsInt64() {
		return int(whole.Int64())
	}
	checkBits(whole.BitLen())
	return bigInt(whole.String())
}

func checkBits(bits int) {
	if bits > MaxIntBits {
		fail("the integer grows past the limit of %d bits", MaxIntBits)
	}
}

// truncate is Python's int(number).
func truncate(number float64) any {
	if math.IsNaN(number) || math.IsInf(number, 0) {
		fail("%v cannot be an integer", number)
	}
	whole, _ := big.NewFloat(number).Int(nil)
	return fromBig(whole)
}

// parseInt is Python's int(text, base).
func parseInt(text string, base int) (any, bool) {
	if text = strings.TrimFunc(text, isSpace); len(text) > MaxIntBits {
		return nil, false
	}
	if whole, err := strconv.Atoi(text); err == nil && base == 10 {
		return whole, true
	}
	text = strings.ToLower(text)
	digits := strings.TrimLeft(text, "+-")
	sign := text[:len(text)-len(digits)]
	for i, prefix := range [...]string{"0b", "0o", "0x"} {
		if rest, found := strings.CutPrefix(digits, prefix); found && (base == 0 || base == [...]int{2, 8, 16}[i]) {
			digits, base = strings.TrimPrefix(rest, "_"), [...]int{2, 8, 16}[i]
			break
		}
	}
	base = cmp.Or(base, 10)
	if base < 2 || base > 36 || strings.ContainsAny(digits, "+-") || strings.Contains("_"+digits+"_", "__") {
		return nil, false
	}
	whole, ok := new(big.Int).SetString(sign+strings.ReplaceAll(digits, "_", ""), base)
	if !ok || whole.BitLen() > MaxIntBits {
		return nil, false
	}
	return fromBig(whole), true
}

// parseFloat is Python's float(text).
func parseFloat(text string) (float64, bool) {
	number, err := strconv.ParseFloat(strings.TrimFunc(text, isSpace), 64)
	return number, (err == nil || errors.Is(err, strconv.ErrRange)) && !strings.ContainsAny(text, "xX")
}

func compareNumbers(a, b any) int {
	x, smallA := asInt(a)
	y, smallB := asInt(b)
	if smallA && smallB {
		return cmp.Compare(x, y)
	}
	if x, y := asBig(a), asBig(b); x != nil && y != nil {
		return x.Cmp(y)
	}
	first, _ := asFloat(a)
	second, _ := asFloat(b)
	return cmp.Compare(first, second)
}

// arithmetic works on two numbers.
func (r *renderer) arithmetic(operator string, a, b any) any {
	first, _ := asFloat(a)
	second, _ := asFloat(b)
	if second == 0 && (operator == "/" || operator == "//" || operator == "%") || first == 0 && second < 0 && operator == "**" {
		fail("division by zero")
	}
	_, floatA := a.(float64)
	_, floatB := b.(float64)
	if operator == "**" {
		r.spend(stepsPerLoad)
	}
	switch {
	case floatA || floatB || operator == "/" || operator == "**" && second < 0:
		return floatArithmetic(operator, first, second)
	case operator != "**" && math.Abs(first) < 1<<31 && math.Abs(second) < 1<<31:
		return smallArithmetic(operator, int(first), int(second))
	}
	x, y := asBig(a), asBig(b)
	r.spend(stepsPerCall + (x.BitLen()+y.BitLen())/4)
	result := bigArithmetic(operator, x, y)
	r.spend(result.BitLen() / 4)
	return fromBig(result)
}

// plainArithmetic is +, - and *, which Go works as Python does.
func plainArithmetic[T int | float64](operator string, a, b T) (T, bool) {
	switch operator {
	case "+":
		return a + b, true
	case "-":
		return a - b, true
	}
	return a * b, operator == "*"
}

func smallArithmetic(operator string, a, b int) int {
	if result, ok := plainArithmetic(operator, a, b); ok {
		return result
	}
	remainder := (a%b + b) % b
	if operator == "%" {
		return remainder
	}
	return (a - remainder) / b
}

func bigArithmetic(operator string, a, b *big.Int) *big.Int {
	switch operator {
	case "+":
		return a.Add(a, b)
	case "-":
		return a.Sub(a, b)
	case "*":
		return a.Mul(a, b)
	case "**":
		if a.BitLen() > 1 {
			exponent, _ := b.Float64()
			checkBits(int(min(exponent, MaxIntBits+1)) * (a.BitLen() - 1))
		}
		return a.Exp(a, b, nil)
	}
	remainder := new(big.Int).Rem(a, b)
	if remainder.Sign()*b.Sign() < 0 {
		remainder.Add(remainder, b)
	}
	if operator == "%" {
		return remainder
	}
	return a.Quo(a.Sub(a, remainder), b)
}

func floatArithmetic(operator string, a, b float64) float64 {
	if result, ok := plainArithmetic(operator, a, b); ok {
		return result
	}
	switch operator {
	case "/":
		return a / b
	case "**":
		return power(a, b)
	}
	remainder := math.Mod(a, b)
	quotient := math.Round((a - remainder) / b)
	if remainder != 0 && remainder < 0 != (b < 0) {
		remainder, quotient = remainder+b, quotient-1
	}
	if operator == "%" {
		return math.Copysign(remainder, b)
	}
	return math.Copysign(quotient, a/b)
}

// power works a whole exponent out exactly, because [math.Pow] can miss the last digit that Python prints.
func power(base, exponent float64) float64 {
	result := math.Pow(base, exponent)
	if math.IsInf(result, 0) || math.IsNaN(result) {
		fail("%v ** %v has no result that a float can hold", base, exponent)
	}
	if exponent != math.Trunc(exponent) || math.Abs(exponent) > 64 || result == 0 {
		return result
	}
	exact := big.NewFloat(1).SetPrec(192)
	for range int(math.Abs(exponent)) {
		exact.Mul(exact, big.NewFloat(base))
	}
	if exponent < 0 {
		exact.Quo(big.NewFloat(1), exact)
	}
	result, _ = exact.Float64()
	return result
}
