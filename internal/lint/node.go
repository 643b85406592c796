package lint

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"strings"
	"sync"

	"orch/internal/salt/function"
	"orch/internal/salt/function/builtin"
	"orch/internal/salt/function/catalog"
	"orch/internal/salt/jinja"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/python/outline"
	"orch/internal/salt/value"
)

const standInID = "node"

// standIn returns a node on which templates can run, but can reach nothing.
func standIn(known catalog.Catalog, overrides *value.Dict) function.Env {
	grains := value.NewDict(
		"id", standInID, "host", standInID, "nodename", standInID, "fqdn", standInID+".example", "domain", "example",
		"roles", value.NewList(), "cluster", "default", "kernel", "Linux", "init", "systemd", "virtual", "physical",
		"os", "Debian", "os_family", "Debian", "osfinger", "Debian-12", "oscodename", "bookworm",
		"osrelease", "12", "osmajorrelease", 12, "osarch", "amd64", "cpuarch", "x86_64",
		"num_cpus", 2, "mem_total", 4096, "ipv4", value.NewList("127.0.0.1", "192.0.2.1"),
	)
	value.Merge(grains, overrides, false)
	functions := function.Table{}
	for name := range known.Functions {
		functions[name] = onNodeOnly(name)
	}
	for _, f := range builtin.Functions() {
		if f.ReadOnly || f.HeedsTest {
			functions[f.Name] = f
		}
	}
	return function.Env{
		ID: value.Str(grains.At("id")), Grains: grains, Pillar: value.NewDict(), Functions: functions,
		Secrets: &secret.Set{}, Memo: &sync.Map{}, Templates: jinja.NewCache(),
		Missing: func(env *function.Env, name string) (function.Func, bool, error) {
			onMaster := env.InPillar && name == "saltutil.runner"
			return onNodeOnly(name), onMaster || hasProgram(env.Files, "_modules", name), nil
		},
	}
}

func onNodeOnly(name string) function.Func {
	return function.Func{Name: name, Call: func(context.Context, *function.Env, []any, *value.Dict) (any, error) {
		return nil, errors.New(name + " runs only on a node")
	}}
}

// hasProgram reports whether a tree's folder has an executable for the module of a function.
func hasProgram(tree fs.FS, folder, name string) bool {
	module, _, _ := strings.Cut(name, ".")
	entries, _ := fs.ReadDir(tree, folder)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && strings.TrimSuffix(entry.Name(), path.Ext(entry.Name())) == module && !info.IsDir() && info.Mode()&0o111 != 0 {
			data, _ := fs.ReadFile(tree, path.Join(folder, entry.Name()))
			if path.Ext(entry.Name()) != ".py" || outline.IsProgram(info.Mode(), string(data)) {
				return true
			}
		}
	}
	return false
}

// planVars returns what a plan is given when it is about one node.
func planVars() *value.Dict {
	return value.NewDict(
		"node", standInID, "nodes", value.NewList(standInID),
		"due", value.NewDict("release", "", "behind", true, "needs_reboot", true, "disruptive", true, "migrations", value.NewList()),
		"slot", value.NewDict("role", "master", "index", 0, "old", standInID, "old_is_node", true, "name", standInID),
		"run", value.NewDict("plan", "", "cluster", "default", "test", false),
	)
}
