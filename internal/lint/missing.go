package lint

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/python/outline"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

// A larger file is taken to be no template.
const largestTemplate = 1 << 20

// checkOtherFiles looks for missing functions in what is no SLS: templates, which may have any name, and Python.
func (l *linter) checkOtherFiles() {
	_ = fs.WalkDir(l.tree.fs, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || l.tree.shipped[file] || path.Ext(file) == ".sls" || strings.Contains("/"+file, "/.") {
			return nil
		}
		top, _, _ := strings.Cut(file, "/")
		switch info, _ := entry.Info(); {
		case info.Size() > largestTemplate, slices.Contains([]string{".md", ".rst"}, path.Ext(file)):
		case !slices.Contains([]string{outline.Modules, outline.States, outline.Grains, outline.Utils}, top):
			l.checkCalls(file, l.tree.text(file))
		case path.Ext(file) == ".py":
			l.checkPython(file)
		}
		return nil
	})
}

// checkFunction warns of an execution function that nothing provides.
func (l *linter) checkFunction(name string, at source.Position) {
	_, err := l.node.Find(name)
	if errors.Is(err, function.ErrNoFunction) {
		l.found.missing[name] = true
	}
	if err != nil {
		l.add(Warning, at.Errorf("%w", err))
	}
}

// checkModuleRun checks the functions that a module.run names, in either of its forms.
func (l *linter) checkModuleRun(arguments *value.Dict, at source.Position) {
	names := slices.DeleteFunc(value.Texts(value.NewList(arguments.Keys()...)), func(key string) bool { return !strings.Contains(key, ".") })
	if len(names) == 0 {
		names = value.Texts(arguments.At("name"))
	}
	for _, name := range names {
		if name, _, _ = strings.Cut(name, ":"); isFunction(name) && !strings.Contains(name, "*") {
			l.checkFunction(name, at)
		}
	}
}
