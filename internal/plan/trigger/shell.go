package trigger

import (
	"regexp"
	"slices"
	"strings"
)

// checkCommand refuses a call of cmd.* in which a value that was printed into the command line would be read as shell code.
// A command that is printed whole is the operator's own choice.
func (r *reaction) checkCommand(c call) error {
	line, _ := slices.Concat(c.positional, []any{c.keywords.At("cmd")})[0].(string)
	if !strings.HasPrefix(c.function, "cmd.") || r.sketch {
		return nil
	}
	var values []string
	written := r.replace(line, func(held *printed) string {
		values = append(values, held.text)
		return "\x00"
	})
	if written == "\x00" {
		return nil
	}
	var quote rune
	escaped := false
	for _, letter := range written {
		switch {
		case letter == 0 && len(values) > 0:
			if !staysText(values[0], quote) {
				return c.at.errorf("a value printed with {{ }} would be shell code in this command; write {{ VALUE | quote }}, outside any quotes")
			}
			values = values[1:]
		case escaped:
		case letter == quote:
			quote = 0
		case quote == 0 && (letter == '\'' || letter == '"'):
			quote = letter
		}
		escaped = !escaped && letter == '\\' && quote != '\''
	}
	return nil
}

// staysText reports whether a shell takes text for no more than words, inside a quote or outside any.
func staysText(text string, quote rune) bool {
	switch quote {
	case '\'':
		return !strings.Contains(text, "'")
	case '"':
		return !strings.ContainsAny(text, "\"$`\\")
	}
	// What the filter quote writes, and letters that mean nothing to a shell.
	return regexp.MustCompile(`^(?:'[^']*'|"'"|[^'"\\$;&|<>()#\x60\n])*$`).MatchString(text)
}
