package lint

import (
	"context"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"sync"

	"orch/internal/salt/function"
	"orch/internal/salt/python"
	"orch/internal/salt/python/outline"
	"orch/internal/salt/sls"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

var pythonPatterns = sync.OnceValue(func() (p struct{ call, state, imported, literal, gap *regexp.Regexp }) {
	p.call = regexp.MustCompile(`\b(?:__)?salt(?:__)?\[['"](\w+\.\w+)['"]\]`)
	p.state = regexp.MustCompile(`__states__\[['"](\w+\.\w+)['"]\]|['"]([a-z_]+\.[a-z_]+)['"]\s*:\s*\[`)
	p.imported = regexp.MustCompile(`^(?:import|from) (salt\.[\w.]+)`)
	p.literal = regexp.MustCompile(`'[^'\n]+'|"[^"\n]+"`)
	p.gap = regexp.MustCompile(`%(?:\(\w+\))?[sd]|\{[^}]*\}`)
	return p
})

// ownPython is a [function.Python] that knows the tree's functions from their text. Lint runs no code of the tree's.
type ownPython struct{ modules, states []outline.File }

func readPython(tree fs.FS) ownPython {
	// What cannot be read is a finding already.
	modules, _ := outline.Read(tree, outline.Modules)
	states, _ := outline.Read(tree, outline.States)
	return ownPython{modules, states}
}

func (p ownPython) Function(_ *function.Env, name string) (function.Func, bool, error) {
	return onNodeOnly(name), outline.Defining(p.modules, name) != "", nil
}

func (p ownPython) HasModule(module string) bool {
	return slices.ContainsFunc(p.modules, func(f outline.File) bool { return f.MayBe(module) })
}

func (ownPython) Render(_ context.Context, _ *function.Env, name, _ string, _ *value.Dict) (any, error) {
	return nil, source.Position{File: name}.Errorf("it is Python, which lint does not run")
}

func (l *linter) hasPythonState(name string) bool {
	return outline.Defining(l.node.Python.(ownPython).states, name) != ""
}

func (l *linter) isPython(file string) bool {
	renderers, _ := sls.Renderers(file, l.tree.text(file), "")
	return slices.Contains(renderers, "py")
}

// checkPython warns of what a Python file calls or imports, and orch lacks. An import under an if or a try may have a fallback.
func (l *linter) checkPython(file string) {
	text, number := l.tree.text(file), 0
	for line := range strings.Lines(text) {
		number++
		at := source.Position{File: file, Line: number, Text: line}
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		for _, match := range pythonPatterns().call.FindAllStringSubmatch(line, -1) {
			l.checkFunction(match[1], at)
		}
		for _, match := range pythonPatterns().state.FindAllStringSubmatch(line, -1) {
			if match[1] != "" || strings.HasSuffix(file, ".sls") {
				l.checkState(Warning, match[1]+match[2], nil, at, nil)
			}
		}
		if match := pythonPatterns().imported.FindStringSubmatch(line); match != nil && !python.StandsIn(match[1]) {
			l.add(Error, at.Errorf("orch does not have Salt's %s; call a function through __salt__, or use Python's library", match[1]))
		}
	}
}

// sketchPython takes each text in a Python SLS for the name of a state that it may declare.
func (l *linter) sketchPython(file string) {
	declared := sketch{module: "*"}
	for _, literal := range pythonPatterns().literal.FindAllString(l.tree.text(file), -1) {
		declared.names = append(declared.names, pythonPatterns().gap.ReplaceAllString(literal[1:len(literal)-1], "*"))
	}
	l.sketched = append(l.sketched, declared)
}
