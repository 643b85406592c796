// Command reference writes docs/reference/functions and the catalog's data from the functions themselves.
package main

//go:generate go run .

import (
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/salt/function/catalog"
	"orch/minion/internal/runner"
)

const (
	// root is the top of the repository, from this package's folder.
	root        = "../../.."
	pagesFolder = "docs/reference/functions"
	catalogFile = "internal/salt/function/catalog/catalog.json"
	notice      = "<!-- Written by `go generate ./minion/...` from the functions' own descriptions. Do not edit. -->\n\n"
)

const introduction = `# Functions

State functions are for SLS files. Execution functions are for ` + "`orchctl exec`" + ` and for templates, and take their
arguments in the order listed or by name. A state that is given an argument listed as refused fails.
[States](../states.md) has the requisites and guards that every state takes, and
[Your own functions](../extending.md) says how a tree adds more.

| Module | State functions | Execution functions |
|---|---|---|
`

func main() {
	if err := write(); err != nil {
		log.Fatal(err)
	}
}

func write() error {
	files, err := generate()
	if err != nil {
		return err
	}
	if err := os.RemoveAll(filepath.Join(root, pagesFolder)); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Join(root, pagesFolder), 0o755); err != nil {
		return err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(root, name), []byte(text), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// generate returns the content of each file, by its path in the repository.
func generate() (map[string]string, error) {
	all := runner.New().Catalog()
	data, err := compact(all)
	files := map[string]string{catalogFile: data}
	states, functions := byModule(all.States), byModule(all.Functions)
	modules := slices.AppendSeq(slices.Collect(maps.Keys(states)), maps.Keys(functions))
	slices.Sort(modules)
	index := notice + introduction
	for _, module := range slices.Compact(modules) {
		index += fmt.Sprintf("| [%s](%[1]s.md) | %s | %s |\n", module, shortNames(states[module]), shortNames(functions[module]))
		files[pagesFolder+"/"+module+".md"] = notice + "# " + module + "\n" +
			section("State functions", states[module]) + section("Execution functions", functions[module])
	}
	files[pagesFolder+"/README.md"] = index
	return files, err
}

// compact returns the catalog as JSON with a line for each function, which keeps diffs small.
func compact(all catalog.Catalog) (string, error) {
	data, err := json.Marshal(all)
	text := string(data)
	for _, entries := range []map[string]catalog.Entry{all.States, all.Functions} {
		for name := range entries {
			text = strings.ReplaceAll(text, fmt.Sprintf(`,%q:{"name"`, name), fmt.Sprintf(",\n%q:{\"name\"", name))
		}
	}
	return text + "\n", err
}

func byModule(entries map[string]catalog.Entry) map[string][]catalog.Entry {
	modules := map[string][]catalog.Entry{}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		module, _, _ := strings.Cut(name, ".")
		modules[module] = append(modules[module], entries[name])
	}
	return modules
}

func shortNames(entries []catalog.Entry) string {
	names := make([]string, len(entries))
	for i, entry := range entries {
		_, names[i], _ = strings.Cut(entry.Name, ".")
	}
	return strings.Join(names, ", ")
}

func section(title string, entries []catalog.Entry) string {
	if len(entries) == 0 {
		return ""
	}
	text := "\n## " + title + "\n"
	for _, entry := range entries {
		text += "\n### " + entry.Name + "\n\n" + entry.Help()
	}
	return text
}
