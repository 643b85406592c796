package reference

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/cpuguy83/go-md2man/v2/md2man"
	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"
)

const completions = "`%[1]s --version` prints the version, and `--help` works on every command. " +
	"`%[1]s completion SHELL` prints the completions for bash, zsh or fish, which the packages and `make install` put in place.\n\n"

// manPreamble keeps man from hyphenating flags and from stretching lines.
const manPreamble = `.\" Written by "make generate". Do not edit.
.nr HY 0
.ds AD l
.ad l
`

// CheckProgram fails unless a program's page in docs/reference and its man page say what its commands do.
func CheckProgram(t *testing.T, program *cobra.Command) {
	keepCurrent(t, "docs/reference/"+program.Name()+".md", commandsPage(program))
	keepCurrent(t, "deploy/man/"+program.Name()+".1", manPage(program))
}

// CheckSettings fails unless the section of settings.md under a heading lists the program's settings.
func CheckSettings(t *testing.T, program *cobra.Command, heading string) {
	const name = "docs/reference/settings.md"
	page := read(t, name)
	table := regexp.MustCompile(`(?m)^## ` + heading + `\n(?:[^|#\n].*\n|\n)*((?:\|.*\n)+)`).FindStringSubmatchIndex(page)
	require.NotNil(t, table, "%s has no table under %q", name, heading)
	keepCurrent(t, name, page[:table[2]]+settingsTable(program)+page[table[3]:])
}

// subcommands returns all that are under a command, each before its own.
func subcommands(command *cobra.Command) (all []*cobra.Command) {
	for _, member := range command.Commands() {
		if member.IsAvailableCommand() {
			all = append(all, member)
			all = append(all, subcommands(member)...)
		}
	}
	return all
}

// isGroup reports whether a command only holds others.
func isGroup(command *cobra.Command) bool { return command.HasSubCommands() && command.Args == nil }

func commandsPage(program *cobra.Command) string {
	var page strings.Builder
	fmt.Fprintf(&page, "<!-- Written by `make generate` from the help texts in cmd/%s. Do not edit. -->\n\n", program.Name())
	fmt.Fprintf(&page, "# %s\n\n%s", program.Name(), description(program))
	page.WriteString(codeBlock("sh", program.Example))
	fmt.Fprintf(&page, completions, program.Name())
	if program.Runnable() {
		page.WriteString("With no command it runs the daemon. [Settings](settings.md) lists the daemon's flags.\n\n")
	} else {
		page.WriteString("Every command takes these flags, which are also [settings](settings.md).\n\n" + flagsTable(program))
	}
	page.WriteString("| Command | What it does |\n|---|---|\n")
	for _, command := range subcommands(program) {
		if path := command.CommandPath(); !isGroup(command) {
			fmt.Fprintf(&page, "| [`%s`](#%s) | %s |\n", path, strings.ReplaceAll(path, " ", "-"), cell(command.Short))
		}
	}
	page.WriteString("\n")
	for _, command := range subcommands(program) {
		level := strings.Repeat("#", len(strings.Fields(command.CommandPath())))
		fmt.Fprintf(&page, "%s %s\n\n%s", level, command.CommandPath(), section(command, flagsTable))
	}
	return strings.TrimSuffix(page.String(), "\n")
}

func manPage(program *cobra.Command) string {
	var page strings.Builder
	name := program.Name()
	fmt.Fprintf(&page, "# %s 1 \"\" orch \"orch manual\"\n\n", strings.ToUpper(name))
	fmt.Fprintf(&page, "## NAME\n\n%s - %s\n\n", name, prose(program.Short))
	fmt.Fprintf(&page, "## SYNOPSIS\n\n**%s** %s\n\n", name, prose("[COMMAND] [flags]"))
	page.WriteString("## DESCRIPTION\n\n" + description(program))
	fmt.Fprintf(&page, completions, name)
	page.WriteString("## OPTIONS\n\n" + flagsList(program))
	page.WriteString("## EXAMPLES\n\n" + codeBlock("", program.Example))
	page.WriteString("## COMMANDS\n\n")
	for _, command := range subcommands(program) {
		if !isGroup(command) {
			fmt.Fprintf(&page, "### %s\n\n%s", command.CommandPath(), section(command, flagsList))
		}
	}
	page.WriteString("## SEE ALSO\n\n**orchctl**(1), **orch-master**(1), **orch-minion**(1), and the manual in docs/ of orch's source.\n")
	return manPreamble + string(md2man.Render([]byte(page.String())))
}

// section describes one command, with its flags in the given form.
func section(command *cobra.Command, flags func(*cobra.Command) string) string {
	if isGroup(command) {
		return description(command)
	}
	text := description(command) + codeBlock("", command.UseLine())
	if len(command.Aliases) > 0 {
		text += fmt.Sprintf("It is also called `%s`.\n\n", strings.Join(command.Aliases, "` and `"))
	}
	text += flags(command)
	if command.Example != "" {
		text += "For example:\n\n" + codeBlock("sh", command.Example)
	}
	return text
}

func description(command *cobra.Command) string {
	if command.Long == "" {
		return prose(command.Short) + ".\n\n"
	}
	return prose(command.Long) + "\n\n"
}

func codeBlock(language, text string) string {
	unindented := regexp.MustCompile(`(?m)^  `).ReplaceAllString(text, "")
	return "```" + language + "\n" + unindented + "\n```\n\n"
}

// prose turns a help text into Markdown. What is in backquotes is code in both.
func prose(text string) string {
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = regexp.MustCompile(`[\\*_<\[\]]`).ReplaceAllString(parts[i], `\$0`)
	}
	return strings.Join(parts, "`")
}

func cell(text string) string { return strings.ReplaceAll(prose(text), "|", `\|`) }
