package lint

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"orch/internal/salt/function"
	"orch/internal/salt/glob"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/sls"
)

// patterns are compiled on first use, so that other commands do not pay for them.
var patterns = sync.OnceValue(func() (p struct{ tag, nodeData, undefined, call *regexp.Regexp }) {
	p.tag = regexp.MustCompile(`(?s)\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}`)
	p.nodeData = regexp.MustCompile(`\b(pillar|grains|salt|opts|node|nodes|due|run|slot|import\w*|include)\b`)
	p.undefined = regexp.MustCompile(`the variable "(\w+)" is undefined`)
	p.call = regexp.MustCompile(`\bsalt(?:\[['"](\w+\.\w+)['"]\]|\.(\w+\.\w+))\s*\(`)
	return p
})

func templated(text string) bool { return strings.Contains(text, "{{") || strings.Contains(text, "{%") }

// code returns the Jinja of a text, without its comments.
func code(text string) []string {
	return slices.DeleteFunc(patterns().tag.FindAllString(text, -1), func(tag string) bool { return strings.HasPrefix(tag, "{#") })
}

// varies reports whether a file may render differently on a real node.
func (l *linter) varies(file string) bool {
	if !strings.HasSuffix(file, ".sls") { // it may be handed anything by the file that imports it
		return templated(l.tree.text(file))
	}
	return l.isPython(file) || slices.ContainsFunc(code(l.tree.text(file)), patterns().nodeData.MatchString)
}

// judge records the faults of a rendering, unless they may be due to the stand-in node.
func (l *linter) judge(severity Severity, faults ...error) {
	for _, err := range sls.Errors(errors.Join(faults...)) {
		if missing, ok := errors.AsType[sls.NoTargetError](err); ok && l.mayDeclare(missing) {
			continue
		}
		if l.certain(err) {
			l.add(severity, err)
		} else if severity == Error {
			l.doubt(err)
		}
	}
}

// doubt records why a file was checked only in part.
func (l *linter) doubt(err error) {
	if f, shown := l.finding(err); shown && l.found.partial[f.File].File == "" {
		l.found.partial[f.File] = f
	}
}

// certain reports whether a fault would occur on a real node too.
func (l *linter) certain(err error) bool {
	at := position(err)
	_, inJinja := errors.AsType[sls.TemplateError](err)
	if match := patterns().undefined.FindStringSubmatch(err.Error()); inJinja && match != nil {
		// In a pillar, a variable can come from the defaults of an include.
		return l.prefix == "" && !l.maySet(at.File, match[1]) || !l.mentioned(at.File, match[1])
	}
	switch {
	case at.File == "" || !l.varies(at.File):
		return true
	case inJinja:
		return l.certainInJinja(err, at.Text)
	}
	// A line can be at fault for what the template under it left out.
	lines := strings.Split(l.tree.text(at.File), "\n")
	if at.Line < 1 || at.Line > len(lines) {
		return true
	}
	if own := strings.TrimSpace(lines[at.Line-1]); templated(own) || !strings.HasSuffix(own, ":") {
		return !templated(own) || failsAlone(own, err)
	}
	next, _, _ := strings.Cut(strings.TrimSpace(strings.Join(lines[at.Line:], "\n")), "\n")
	return !strings.HasPrefix(next, "{") || strings.Contains(err.Error(), "already used") || strings.Contains(err.Error(), "given twice")
}

// failsAlone reports whether a line has the YAML fault of err whatever its expressions give.
func failsAlone(line string, err error) bool {
	_, alone := saltyaml.Load(patterns().tag.ReplaceAllString(line, "x"))
	fault, ok := errors.AsType[*saltyaml.Error](alone)
	return ok && !strings.Contains(line, "{%") && strings.Contains(err.Error(), fault.Message)
}

func (l *linter) certainInJinja(err error, line string) bool {
	if errors.Is(err, function.ErrNoFunction) || strings.Contains(err.Error(), "the limit of") {
		return true
	}
	// A template that is named outright is missing for every node.
	_, quoted, isMissing := strings.Cut(err.Error(), `there is no template "`)
	name, _, _ := strings.Cut(quoted, `"`)
	return isMissing && strings.Contains(line, path.Base(name)) && !strings.Contains(line, "{{")
}

// maySet reports whether a variable could have a value in a file on another node.
func (l *linter) maySet(file, name string) bool {
	if !strings.HasSuffix(file, ".sls") {
		return true
	}
	sets := regexp.MustCompile(`(?s)^\{%[-+]?\s*(?:(?:set|with)\b[^=]*|(?:from|import\w*|load_\w+|for|macro)\b.*)\b` + name + `\b`)
	return l.varies(file) && slices.ContainsFunc(code(l.tree.text(file)), sets.MatchString)
}

// mentioned reports whether a file other than this one holds a word, or this one may set it.
func (l *linter) mentioned(file, word string) bool {
	return l.maySet(file, word) || slices.ContainsFunc(l.tree.all, func(other string) bool {
		return other != file && strings.Contains(l.tree.text(other), word)
	})
}

// mayDeclare reports whether any SLS of the tree could have a state that a requisite names.
// Whether the two are applied together is known only to the top file, for each node.
func (l *linter) mayDeclare(missing sls.NoTargetError) bool {
	if missing.Module == "sls" {
		_, err := sls.Find(l.env(), missing.Name)
		return err == nil
	}
	matches := func(name string) bool { return name == missing.Name || glob.Match(missing.Name, name) }
	for name, modules := range l.declared {
		if (missing.Module == "id" || modules[missing.Module]) && matches(name) {
			return true
		}
	}
	return slices.ContainsFunc(l.sketched, func(s sketch) bool {
		return (missing.Module == "id" || glob.Match(s.module, missing.Module)) && slices.ContainsFunc(s.names, func(name string) bool {
			return matches(name) || glob.Match(name, missing.Name) || glob.IsPattern(name) && glob.IsPattern(missing.Name)
		})
	})
}
