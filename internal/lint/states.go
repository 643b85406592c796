package lint

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"orch/internal/salt/jinja"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/sls"
	"orch/internal/salt/source"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
)

func (l *linter) checkStates(reactions []string) {
	l.declared = map[string]map[string]bool{}
	entries, tops := l.checkTop()
	borrowed := l.tree.borrowed(l.tree.own, `\{%-?\s*(?:import|include|from)|salt://`)
	var inspections []sls.Inspection
	for _, file := range l.tree.all {
		own := !l.tree.shipped[file]
		if l.isPillarSample(file, entries) {
			l.doubt(source.Position{File: file}.Errorf("it looks like pillar, and no states; check its folder with --pillar"))
			continue
		}
		if own && !l.checkSyntax(file) && !l.varies(file) || tops[file] || borrowed[file] || slices.Contains(reactions, file) {
			continue
		}
		if l.varies(file) || !own {
			l.sketch(file)
		}
		if own {
			inspections = append(inspections, l.inspect(file))
		}
	}
	// What only shows when files meet: an ID in two, or a cycle through several.
	for _, names := range highstates(entries) {
		inspections = append(inspections, sls.Inspect(l.ctx, l.env(), names, nil))
	}
	for _, inspection := range inspections {
		for _, chunk := range inspection.Chunks {
			l.declare(chunk)
		}
	}
	for _, inspection := range inspections {
		l.checkInspection(inspection)
	}
	l.checkData()
	l.checkOtherFiles()
}

func (l *linter) declare(chunk *sls.Chunk) {
	for _, name := range []string{chunk.ID, chunk.Name} {
		if l.declared[name] == nil {
			l.declared[name] = map[string]bool{}
		}
		l.declared[name][chunk.Module] = true
	}
}

func (l *linter) inspect(file string) sls.Inspection {
	var vars *value.Dict
	hasStep := slices.ContainsFunc(sketches(file, l.tree.text(file)), func(s sketch) bool { return l.isStep(s.module) })
	if hasStep || strings.Contains("/"+file, "/orch/") {
		vars = planVars()
	}
	name := sls.NameOf(file)
	if found, _ := sls.Find(l.env(), name); !slices.Contains(found, file) && len(found) > 0 {
		l.add(Warning, source.Position{File: file}.Errorf("the name %s leads to %s, so this file is not used", name, found[0]))
	}
	return sls.Inspect(l.ctx, l.env(), []string{name}, vars)
}

// checkSyntax reports what is wrong with a file's first line or its Jinja, in any branch.
func (l *linter) checkSyntax(file string) bool {
	text := l.tree.text(file)
	renderers, err := sls.Renderers(file, text, "")
	if err == nil && renderers[0] == "jinja" {
		err = jinja.Check(file, text)
		l.checkCalls(file, text)
	} else if l.isPython(file) {
		l.checkPython(file)
	}
	l.add(Error, err)
	return err == nil
}

// checkCalls warns of the functions that a template calls and that nothing provides.
func (l *linter) checkCalls(file, text string) {
	for _, tag := range patterns().tag.FindAllStringIndex(text, -1) {
		for _, match := range patterns().call.FindAllStringSubmatchIndex(text[tag[0]:tag[1]], -1) {
			start := tag[0] + max(match[2], match[4])
			name := text[start : tag[0]+max(match[3], match[5])]
			guarded := strings.Contains(text, name+"' in salt") || strings.Contains(text, name+`" in salt`)
			if _, err := l.node.Find(name); err != nil && (!guarded || !l.node.Lacks(name, err)) && text[tag[0]+1] != '#' {
				l.checkFunction(name, source.At(file, text, 1+strings.Count(text[:start], "\n")))
			}
		}
	}
}

// isStep reports whether only plans have a module. States have "test" too.
func (l *linter) isStep(module string) bool {
	for kind := range l.vocabulary.Kinds {
		if module != "test" && strings.HasPrefix(kind, module+".") {
			return true
		}
	}
	return false
}

// sketch checks the states of a template in all its branches, and remembers them.
func (l *linter) sketch(file string) {
	if l.isPython(file) {
		l.sketchPython(file)
		return
	}
	for _, s := range sketches(file, l.tree.text(file)) {
		l.sketched = append(l.sketched, s)
		if name := s.module + "." + s.function; s.function != "" && !strings.Contains(name, "*") && !l.isStep(s.module) {
			severity := Error
			if s.conditional {
				severity = Warning
			}
			for _, key := range s.arguments.Keys() {
				if sls.IsKeyword(value.Str(key)) {
					s.arguments.Delete(key)
				}
			}
			l.checkState(severity, name, s.arguments, s.at, func(key string) source.Position { return s.argsAt[key] })
		}
	}
}

func (l *linter) checkInspection(inspection sls.Inspection) {
	l.judge(Error, inspection.Errors...)
	for _, warning := range inspection.Warnings {
		if strings.Contains(warning.Error(), "can be read as the number") { // as true of a value that a template wrote
			l.add(Warning, warning)
		} else {
			l.judge(Warning, warning)
		}
	}
	if slices.ContainsFunc(inspection.Chunks, func(chunk *sls.Chunk) bool { return l.isStep(chunk.Module) }) {
		if len(inspection.Errors) == 0 {
			_, err := l.vocabulary.FromProgram(&sls.Program{Chunks: inspection.Chunks}, standInID)
			l.judgePlan(err)
		}
		return
	}
	for _, chunk := range inspection.Chunks {
		if name := chunk.Module + "." + chunk.Function; chunk.Function != "" && !l.hasPythonState(name) {
			l.checkState(Error, name, chunk.Args, chunk.Position, chunk.ArgPosition)
			l.checkValues(chunk)
			l.checkSource(chunk)
		}
	}
}

// judgePlan trusts a fault of a step only if it is in a name, or if no value can differ in a real run.
func (l *linter) judgePlan(err error) {
	for _, err := range sls.Errors(err) {
		text := err.Error()
		if !l.varies(position(err).File) || strings.Contains(text, "has no argument") || strings.Contains(text, "not a kind of step") {
			l.add(Error, err)
		} else {
			l.doubt(err)
		}
	}
}

func (l *linter) checkState(severity Severity, name string, arguments *value.Dict, at source.Position, argumentAt func(string) source.Position) {
	if err := sls.CheckBeside(name); err != nil {
		l.add(severity, at.Errorf("%w", err))
		return
	} else if l.hasPythonState(name) {
		return
	}
	entry, known := l.catalog.States[name]
	if !known && !hasProgram(l.tree.fs, "_states", name) {
		l.found.missing[name] = true
		l.add(severity, at.Errorf("there is no state function %q%s", name, suggest.Hint(name, slices.Collect(maps.Keys(l.catalog.States)))))
	}
	if !known {
		return
	} else if strings.HasPrefix(name, "module.") {
		l.checkModuleRun(arguments, at)
	}
	for _, finding := range entry.Review(arguments, l.node.Environment) {
		err := argumentAt(finding.Argument).Errorf("%s", finding.Message)
		if finding.Fatal {
			l.add(severity, err)
		} else {
			l.add(Warning, err)
		}
	}
}

// checkValues checks the arguments whose values are the same on every node.
func (l *linter) checkValues(chunk *sls.Chunk) {
	for _, param := range l.catalog.States[chunk.Module+"."+chunk.Function].Params {
		fault := param.Check(chunk.Args)
		if fault == nil || chunk.IsSlot(value.Str(chunk.Args.At(param.Name))) {
			continue
		}
		switch at := chunk.ArgPosition(param.Name); {
		case l.varies(at.File) && (!chunk.Args.Has(param.Name) || templated(at.Text) || !value.Truthy(chunk.Args.At(param.Name))):
		case chunk.Args.Has(param.Name):
			l.add(Error, at.Errorf("%w", fault))
		default: // An extend in another file may give it.
			l.add(Warning, at.Errorf("%w", fault))
		}
	}
}

// checkSource checks the one salt:// file that a state names outright.
func (l *linter) checkSource(chunk *sls.Chunk) {
	at := chunk.ArgPosition("source")
	address, _ := chunk.Args.At("source").(string)
	file, inTree := strings.CutPrefix(address, "salt://")
	if !inTree || strings.Contains(file, "?") || templated(at.Text) && l.varies(at.File) {
		return
	}
	file = path.Clean(strings.TrimLeft(file, "|/"))
	info, err := fs.Stat(l.tree.fs, file)
	if err != nil {
		l.add(Warning, at.Errorf("%s is not in the tree%s", address, suggest.Hint(file, slices.Collect(maps.Keys(l.tree.shipped)))))
	} else if !info.IsDir() && chunk.Args.At("template") == "jinja" {
		l.add(Error, jinja.Check(file, l.tree.text(file)))
	}
}

// checkData warns of the numbers that look like text in the YAML that templates import.
func (l *linter) checkData() {
	imported := l.tree.borrowed(l.tree.data, "import_yaml")
	for _, file := range l.tree.data {
		if !imported[file] {
			continue
		}
		text := l.tree.text(file)
		document, _ := saltyaml.Parse(text) // it may be a template; a real fault shows when it is imported
		for _, surprise := range document.Surprises {
			l.add(Warning, source.At(file, text, surprise.Line).Errorf("%s", surprise))
		}
	}
}
