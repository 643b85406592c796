// Package stock knows which execution functions Salt has, so that a template that asks for one
// which orch lacks does not quietly take its other branch.
package stock

import (
	_ "embed"
	"os/exec"
	"slices"
	"strings"
)

//go:embed stock.txt
var listing string

func line(module string) []string {
	_, rest, _ := strings.Cut(listing, "\n"+module+" ")
	rest, _, _ = strings.Cut(rest, "\n")
	return strings.Fields(rest)
}

// HasModule reports whether Salt may have a module.
func HasModule(module string) bool { return len(line(module)) > 0 }

// Has reports whether Salt would have a function. onNode says that this machine's programs count.
func Has(name string, onNode bool) bool {
	module, function, _ := strings.Cut(name, ".")
	words := line(module)
	if len(words) == 1 && strings.HasPrefix(words[0], "@") && onNode {
		_, err := exec.LookPath(words[0][1:])
		return err == nil
	}
	return slices.Contains(words, function)
}
