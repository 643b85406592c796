// Package catalog describes every state and execution function, for programs that
// do not link them. `go generate ./minion/...` writes its data.
package catalog

import (
	_ "embed"
	"encoding/json"
	"slices"

	"orch/internal/salt/function/args"
)

//go:embed catalog.json
var generated string

// Catalog holds the functions by name, such as "file.managed".
type Catalog struct {
	States    map[string]Entry `json:"states"`
	Functions map[string]Entry `json:"functions"`
}

// Entry describes one function.
type Entry struct {
	Name   string       `json:"name"`
	Doc    string       `json:"doc"`
	Params []args.Param `json:"params,omitempty"`
	// Unsupported names Salt's arguments that a state function lacks, and that would change the outcome.
	Unsupported []string `json:"unsupported,omitempty"`
	// Watches is set for a state function that reacts to watch and listen.
	Watches bool `json:"watches,omitempty"`
	// ReadOnly is set for an execution function that changes nothing.
	ReadOnly bool `json:"read_only,omitempty"`
}

// Load returns the catalog of this version.
func Load() (Catalog, error) {
	var catalog Catalog
	err := json.Unmarshal([]byte(generated), &catalog)
	return catalog, err
}

// IsGlobal reports whether every state takes this argument, because the engine acts on it.
func IsGlobal(argument string) bool { return slices.Contains(globals(), argument) }

func globals() []string {
	return []string{
		"onlyif", "unless", "creates", "check_cmd", "cmd_opts_exclude", "retry", "failhard", "parallel", "runas", "umask",
		"saltenv", "reload_modules", "force_reload_modules", "reload_grains", "reload_pillar", "fire_event",
	}
}

// GuardOptions returns the arguments of a state that also apply to its onlyif and unless commands.
func GuardOptions() []string {
	return []string{"cwd", "root", "runas", "env", "prepend_path", "umask", "timeout", "success_retcodes", "shell"}
}
