package saltyaml

import (
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"orch/internal/salt/value"
)

var errTooLong = fmt.Errorf("the YAML would be longer than the limit of %d MiB", MaxDump>>20)

const base64Line = 76

// Verbatim is a scalar of one line that [Dump] writes as it stands.
type Verbatim string

func (w *writer) scalar(v any, s slot) {
	indent := w.inside(s).indent
	switch v := v.(type) {
	case nil, bool, int:
		w.word(value.JSONKey(v))
	case Verbatim:
		w.word(string(v))
	case float64:
		w.word(floatText(v))
	case string:
		if !utf8.ValidString(v) {
			w.scalar(value.Bytes(v), s)
			return
		}
		w.text(v, indent, s)
	case value.Bytes:
		w.word("!!binary")
		encoded := base64.StdEncoding.EncodeToString([]byte(v))
		if s.flow || v == "" {
			w.word(`"` + encoded + `"`)
			return
		}
		w.word("|")
		for line := range slices.Chunk([]byte(encoded), base64Line) {
			w.newline(indent)
			w.write(string(line))
		}
	default:
		w.err = fmt.Errorf("%s cannot be written as YAML", value.Repr(v))
	}
}

func floatText(f float64) string {
	text := value.Repr(f)
	switch {
	case math.IsNaN(f), math.IsInf(f, 0):
		return strings.NewReplacer("nan", ".nan", "inf", ".inf").Replace(text)
	case !strings.Contains(text, "."):
		return strings.Replace(text, "e", ".0e", 1)
	}
	return text
}

// text writes a string with the least quoting that keeps it.
func (w *writer) text(text string, indent int, s slot) {
	quote := ""
	switch {
	case strings.ContainsFunc(text, w.escapes) || strings.Contains(text, " \n") || strings.Contains(text, "\n "):
		quote = `"`
	case readsAsOther(text) || hasPunctuation(text, s.flow):
		quote = "'"
	}
	w.word(quote)
	for i, r := range text {
		inner := i > 0 && i < len(text)-1
		folds := r == ' ' && !s.key && w.pastWidth() && inner && text[i-1] != ' '
		switch {
		case folds && text[i+1] != ' ':
			w.newline(indent)
		case folds && quote == `"`:
			w.newline(indent)
			w.write(`\`)
		case quote == `"`:
			w.write(w.escaped(r))
		case r == '\n':
			// A reader folds the first of a run of line breaks away.
			if i == 0 || text[i-1] != '\n' {
				w.lineBreak()
			}
			if w.lineBreak(); !strings.HasPrefix(text[i+1:], "\n") {
				w.newline(indent)
			}
		case r == '\'' && quote == "'":
			w.write("''")
		default:
			w.write(string(r))
		}
	}
	w.write(quote)
}

func isBreak(r rune) bool { return strings.ContainsRune("\n\r\u0085\u2028\u2029", r) }

// escapes reports whether r can be written only in double quotes.
func (w *writer) escapes(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' && r != '\n' || r == 0x7f
	}
	return w.ASCII || r < 0xa0 || r > 0xfffd || r == 0xfeff || isBreak(r)
}

func (w *writer) escaped(r rune) string {
	if !w.escapes(r) && !strings.ContainsRune("\n\"\\", r) {
		return string(r)
	}
	named := []rune("\x00\a\b\t\n\v\f\r\x1b\"\\\u0085\u00a0\u2028\u2029")
	switch i := slices.Index(named, r); {
	case i >= 0:
		return `\` + `0abtnvfre"\N_LP`[i:i+1]
	case r <= 0xff:
		return fmt.Sprintf(`\x%02X`, r)
	case r <= 0xffff:
		return fmt.Sprintf(`\u%04X`, r)
	}
	return fmt.Sprintf(`\U%08X`, r)
}

// readsAsOther reports whether text, unquoted, would be taken for something that is no string.
func readsAsOther(text string) bool {
	if _, isText := plain(text).(string); !isText || text == "<<" || text == "=" {
		return true
	}
	// Other readers take these for a date, or for a number past 64 bits.
	isDate := len(text) >= 10 && text[4] == '-' && text[7] == '-' && only(text[:4]+text[5:7]+text[8:10], digits) &&
		(len(text) == 10 || strings.Count(text, ":") >= 2 && only(text[10:], digits+"TtZ:.+- "))
	return isDate || text[0] != '0' && only(text, digits)
}

// hasPunctuation reports whether text, which is not empty, holds something that YAML would act on.
func hasPunctuation(text string, flow bool) bool {
	spaced := text + " "
	starts := func(prefix string) bool { return strings.HasPrefix(spaced, prefix) }
	return strings.ContainsAny(text[:1], " #,[]{}&*!|>'\"%@`") || strings.HasSuffix(text, " ") ||
		slices.ContainsFunc([]string{"- ", "? ", "---", "..."}, starts) ||
		strings.Contains(spaced, ": ") || strings.Contains(text, " #") || strings.Contains(text, "\n") ||
		flow && strings.ContainsAny(text, ",?[]{}:")
}
