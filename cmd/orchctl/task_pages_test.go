package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/manual"
)

// This covers the pages whose own tests need a Kubernetes cluster or a Salt master, and so are not in CI.
func TestTheCommandsOfTheTaskPagesParse(t *testing.T) {
	commandLine := regexp.MustCompile(`(?m)^orchctl ([^#>\n]+)`)
	word := regexp.MustCompile(`'[^']*'|\S+`)
	pages, err := os.ReadDir("../../docs/tasks")
	require.NoError(t, err)

	for _, page := range pages {
		parsed := 0
		for _, block := range manual.Read(t, page.Name()) {
			for _, line := range commandLine.FindAllStringSubmatch(block.Text, -1) {
				words := word.FindAllString(line[1], -1)
				for i := range words {
					words[i] = strings.Trim(words[i], "'")
				}
				assert.NoError(t, parseCommandLine(words), "%s: %s", block.Place, line[0])
				parsed++
			}
		}
		assert.NotZero(t, parsed, page.Name())
	}
}

func parseCommandLine(words []string) error {
	command, rest, err := newRootCommand(&ctl{}).Find(words)
	if err != nil {
		return err
	}
	if err := command.ParseFlags(rest); err != nil {
		return err
	}
	if command.HasSubCommands() && command.Args == nil {
		return command.RunE(command, nil) // A group says which commands it has.
	}
	return command.ValidateArgs(command.Flags().Args())
}
