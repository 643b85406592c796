package content

import (
	"slices"
	"strings"
	"sync"

	"orch/internal/rpc/wire"
	"orch/internal/salt/environment"
	"orch/internal/salt/function/catalog"
	"orch/internal/salt/python/outline"
	"orch/internal/salt/value"
	"orch/proto"
)

// A remote that is down must not keep an operator from running a command, perhaps on the git server.
// Such a job still gets the last fetch, since its pillar says what to mask.

var sparedFunctions = sync.OnceValue(func() map[string]bool {
	modules := []string{"cmd", "disk", "file", "group", "network", "pkg", "ps", "service", "status", "system", "user"}
	known, _ := catalog.Load() // it is part of the program, and a test reads it
	names := map[string]bool{}
	for name := range known.Functions {
		if module, _, _ := strings.Cut(name, "."); slices.Contains(modules, module) {
			names[name] = true
		}
	}
	return names
})

// Spared returns a call's function if it reads neither tree, and otherwise "".
func Spared(call *proto.Call) string {
	readsTree := func(text string) bool {
		return strings.Contains(text, "salt://") || slices.Contains([]string{"template", environment.StatesArgument, environment.PillarArgument}, text)
	}
	positional, keywords := wire.Arguments(call)
	texts := value.Texts(value.NewList(value.NewList(positional...), keywords))
	if !sparedFunctions()[call.GetFunction()] || slices.ContainsFunc(texts, readsTree) {
		return ""
	}
	return call.GetFunction()
}

// checkSpared refuses a function that stale states replace.
func (s *Snapshot) checkSpared(function string) error {
	stale := slices.IndexFunc(s.commits, func(commit *proto.Commit) bool { return commit.Stale && commit.Tree == "states" })
	if stale < 0 {
		return nil
	}
	modules, _ := outline.Read(s.States, outline.Modules) // the node says what cannot be read
	if file := outline.Defining(modules, function); file != "" {
		return unreadable("%s comes from %s, and %s cannot be fetched\n%s", function, file, s.commits[stale].Remote, staleAdvice)
	}
	return nil
}
