// Package layers holds the source to its layers. It reads the files, and builds nothing.
package layers

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// core is the folders that know nothing of Kubernetes.
var core = []string{
	"orchestrate", "internal/plan", "master/internal/runs", "master/internal/step", "master/internal/jobs", "master/internal/fleet",
}

// sources returns the text of each Go file in or under a folder, but for tests.
func sources(t *testing.T, folder string) map[string]string {
	root, files := os.DirFS("../.."), map[string]string{}
	require.NoError(t, fs.WalkDir(root, folder, func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(root, name)
		files[name] = string(text)
		return err
	}))
	require.NotEmpty(t, files, folder)
	return files
}

// imports returns what each of the module's packages imports.
func imports(t *testing.T) map[string][]string {
	graph := map[string][]string{}
	for _, folder := range []string{"cmd", "internal", "master", "minion", "orchestrate", "proto", "states"} {
		for name, text := range sources(t, folder) {
			file, err := parser.ParseFile(token.NewFileSet(), name, text, parser.ImportsOnly)
			require.NoError(t, err)
			for _, imported := range file.Imports {
				graph["orch/"+path.Dir(name)] = append(graph["orch/"+path.Dir(name)], strings.Trim(imported.Path.Value, `"`))
			}
		}
	}
	return graph
}

func isUnder(name string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(name+"/", folder+"/") })
}

// reached returns all that the packages under a folder link, each with one package that imports it.
func reached(graph map[string][]string, folder string) map[string]string {
	importers := map[string]string{}
	var visit func(string)
	visit = func(name string) {
		for _, imported := range graph[name] {
			if importers[imported] == "" {
				importers[imported] = name
				visit(imported)
			}
		}
	}
	for name := range graph {
		if isUnder(name, "orch/"+folder) {
			visit(name)
		}
	}
	return importers
}

func TestEachLayerLinksOnlyWhatItMay(t *testing.T) {
	const server = "github.com/nats-io/nats-server"
	rules := map[string][]string{
		"cmd/orch-master": {"orch/minion"},
		"cmd/orch-minion": {server, "k8s.io", "orch/master", "orch/orchestrate"},
		"cmd/orchctl":     {server, "k8s.io", "orch/master", "orch/minion", "orch/orchestrate"},
		"internal":        {server, "k8s.io", "orch/master", "orch/minion", "orch/orchestrate"},
		"internal/salt":   {"orch/internal/plan", "orch/internal/lint", "orch/internal/view", "orch/internal/kubernetes"},
		"orchestrate":     {"orch/master", "orch/minion"},
		// An extension reaches the master through package step alone.
		"master/internal/kubernetes": {"orch/master/internal/runs", "orch/master/internal/store", "orch/master/internal/jobs", "orch/master/internal/fleet"},
	}
	for _, folder := range []string{"cmd/orch-minion", "cmd/orchctl", "internal"} {
		rules[folder] = append(rules[folder], "github.com/coreos/go-oidc", "golang.org/x/oauth2", "html/template")
	}
	for _, folder := range core {
		rules[folder] = append(rules[folder], "k8s.io", "orch/internal/kubernetes", "orch/master/internal/kubernetes")
	}
	graph := imports(t)
	for folder, forbidden := range rules {
		linked := reached(graph, folder)
		require.NotEmpty(t, linked, folder)
		for name, importer := range linked {
			assert.False(t, isUnder(name, forbidden...), "%s must not link %s, which %s imports", folder, name, importer)
		}
	}
}

func TestOrchestrateDoesNoIO(t *testing.T) {
	for name, imported := range imports(t) {
		if isUnder(name, "orch/orchestrate") {
			assert.False(t, slices.ContainsFunc(imported, func(other string) bool { return isUnder(other, "os", "net", "syscall", "math/rand") }), name)
		}
	}
}

func TestTheCoreDoesNotNameKubernetes(t *testing.T) {
	// The name of a hook's file. Every update has that hook, with or without Kubernetes.
	const hook = `= "post-control-plane"`
	words := regexp.MustCompile(`(?i:kube|k8s|control.?plane|add-?ons?\b|cordon|drain|rbac|\bpods?\b)|\betcd|Etcd`)
	for _, folder := range core {
		for name, text := range sources(t, folder) {
			assert.Empty(t, words.FindAllString(strings.Replace(text, hook, "", 1), -1), name)
		}
	}
}
