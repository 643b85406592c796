package catalog

import (
	"fmt"
	"strings"
)

// Help describes the function and its arguments, in Markdown that also reads well as it is.
func (e Entry) Help() string {
	var text strings.Builder
	text.WriteString(e.Doc)
	if e.Watches {
		text.WriteString(" It reacts to `watch` and `listen`.")
	}
	if len(e.Params) > 0 {
		text.WriteString("\n")
	}
	for _, param := range e.Params {
		facts := param.Type
		if param.Required {
			facts += ", required"
		} else if param.Default != "" {
			facts += ", default `" + param.Default + "`"
		}
		fmt.Fprintf(&text, "\n- `%s` (%s)", strings.Join(append([]string{param.Name}, param.Aliases...), "` or `"), facts)
		if param.Doc != "" {
			text.WriteString(": " + param.Doc)
		}
	}
	if len(e.Unsupported) > 0 {
		fmt.Fprintf(&text, "\n\nRefused: `%s`.", strings.Join(e.Unsupported, "`, `"))
	}
	return text.String() + "\n"
}
