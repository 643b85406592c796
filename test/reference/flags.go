package reference

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"orch/internal/daemon/config"
)

// flag is what the manual says of one. Its default and its meaning are Markdown.
type flag struct {
	name     string
	spelling string // such as "-b, --batch COUNT"
	fallback string
	meaning  string
}

func flagsOf(command *cobra.Command) (flags []flag) {
	command.LocalFlags().VisitAll(func(declared *pflag.Flag) {
		if !declared.Hidden {
			flags = append(flags, describe(declared))
		}
	})
	return flags
}

func describe(declared *pflag.Flag) flag {
	takes, usage := pflag.UnquoteUsage(declared)
	if slices.Contains([]string{"int", "uint", "uint32"}, takes) {
		takes = "n"
	}
	described := flag{name: declared.Name, fallback: defaultOf(declared)}
	described.spelling = strings.TrimSpace("--" + declared.Name + " " + strings.ToUpper(takes))
	if declared.Shorthand != "" {
		described.spelling = "-" + declared.Shorthand + ", " + described.spelling
	}
	if told := regexp.MustCompile(`^(.*) \(default:? (.*)\)$`).FindStringSubmatch(usage); told != nil {
		usage, described.fallback = told[1], cell(told[2])
	}
	described.meaning = cell(strings.ToUpper(usage[:1])+usage[1:]) + "."
	return described
}

func defaultOf(declared *pflag.Flag) string {
	text := declared.DefValue
	if slices.Contains([]string{"", "false", "0", "0s", "[]"}, text) {
		return ""
	}
	if list, isList := declared.Value.(pflag.SliceValue); isList {
		text = strings.Join(list.GetSlice(), "`, `")
	} else if declared.Value.Type() == "duration" {
		text = strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(text)
	}
	return "`" + text + "`"
}

func flagsTable(command *cobra.Command) string {
	var rows strings.Builder
	for _, f := range flagsOf(command) {
		fmt.Fprintf(&rows, "| `%s` | %s | %s |\n", strings.ReplaceAll(f.spelling, "|", `\|`), f.fallback, f.meaning)
	}
	if rows.Len() == 0 {
		return ""
	}
	return "| Flag | Default | Meaning |\n|---|---|---|\n" + rows.String() + "\n"
}

func settingsTable(program *cobra.Command) string {
	var rows strings.Builder
	for _, f := range flagsOf(program) {
		if f.name != config.FileFlag {
			fmt.Fprintf(&rows, "| `%s` | %s | %s |\n", f.name, f.fallback, f.meaning)
		}
	}
	return "| Setting | Default | Meaning |\n|---|---|---|\n" + rows.String()
}

// flagsList is for a man page, which is too narrow for a table.
func flagsList(command *cobra.Command) string {
	var list strings.Builder
	for _, f := range flagsOf(command) {
		fmt.Fprintf(&list, "`%s`\n: %s", f.spelling, f.meaning)
		if f.fallback != "" {
			fmt.Fprintf(&list, " Default: %s.", f.fallback)
		}
		list.WriteString("\n\n")
	}
	return list.String()
}
