// Package stock knows which execution functions Salt has, so that a template that asks for one
// which orch lacks does not quietly take its other branch.
package stock

import (
	_ "embed"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

//go:embed stock.txt
var listing string

// entry returns a module's programs, of which Salt needs one, and its functions. With programs alone, it has any.
func entry(module string) (programs, functions []string) {
	_, rest, _ := strings.Cut(listing, "\n"+module+" ")
	rest, _, _ = strings.Cut(rest, "\n")
	for word := range strings.FieldsSeq(rest) {
		if program, isProgram := strings.CutPrefix(word, "@"); isProgram {
			programs = append(programs, program)
		} else {
			functions = append(functions, word)
		}
	}
	return programs, functions
}

// HasModule reports whether Salt may have a module.
func HasModule(module string) bool {
	programs, functions := entry(module)
	return len(programs)+len(functions) > 0
}

// needingPrograms is asked at each call that a template makes.
var needingPrograms = sync.OnceValue(func() (modules []string) {
	for line := range strings.Lines(listing) {
		if module, rest, _ := strings.Cut(line, " "); strings.HasPrefix(rest, "@") {
			modules = append(modules, module)
		}
	}
	return modules
})

// Hidden reports whether Salt would not load a module on this machine, because its program is neither in PATH nor in folder.
func Hidden(module, folder string) bool {
	if !slices.Contains(needingPrograms(), module) {
		return false
	}
	programs, _ := entry(module)
	return !slices.ContainsFunc(programs, func(program string) bool {
		_, inPath := exec.LookPath(program)
		_, inFolder := exec.LookPath(filepath.Join(folder, program))
		return inPath == nil || inFolder == nil
	})
}

// Has reports whether Salt would have a function. onNode says that this machine's programs count.
func Has(name string, onNode bool) bool {
	module, function, _ := strings.Cut(name, ".")
	programs, functions := entry(module)
	if onNode && Hidden(module, "") {
		return false
	}
	return slices.Contains(functions, function) || onNode && programs != nil && functions == nil
}
