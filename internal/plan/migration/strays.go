package migration

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"orch/internal/salt/source"
	"orch/internal/salt/source/suggest"
)

// A stray is a file that looks as if it were meant to run, and that nothing names. Which files a hook
// uses shows for sure only on its node, so here it is enough that the hook's text names them.

// isLitter reports whether a name is left by an editor, a merge or a file system, or was put aside on purpose.
func isLitter(name string) bool {
	endings := []string{".bak", ".orig", ".rej", ".swp", ".swo", ".tmp", ".save", ".disabled", ".example"}
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "#") || strings.HasSuffix(name, "~") ||
		slices.Contains(endings, path.Ext(name)) || slices.Contains([]string{"lost+found", "__pycache__", "CVS", "4913"}, name)
}

// intended returns the file of a migration that name is another spelling of, or "".
func intended(name string) string {
	stem, _, _ := strings.Cut(name, ".")
	letters := strings.NewReplacer("-", "", "_", "", " ", "")
	stem = letters.Replace(strings.ToLower(stem))
	if stem == "migration" || stem == "migrations" {
		return settingsFile
	}
	for _, point := range Points() {
		if stem == letters.Replace(point) {
			return point + ".sls"
		}
	}
	// A file such as rollback.sql may be for people.
	if stem == Rollback && strings.Contains(strings.ToLower(name), ".sls") {
		return Rollback + ".sls"
	}
	return ""
}

// looksRunnable reports whether a file, by its path in a migration, is more than data or prose.
func looksRunnable(file string) bool {
	folder, name := path.Split(file)
	ending := strings.ToLower(path.Ext(name))
	first, _, _ := strings.Cut(folder, "/")
	switch {
	case strings.Contains(strings.ToLower(name), ".sls"):
		return true
	case ending == ".md" || ending == ".rst":
		return false
	case folder != "" && folder != PlanPrefix:
		return intended(first) != "" || strings.EqualFold(first, "orch") && intended(name) != ""
	case intended(name) == settingsFile && ending == ".txt":
		return strings.Count(name, ".") > 1
	}
	return intended(name) != "" || slices.Contains([]string{".yml", ".yaml", ".sh", ".py"}, ending)
}

// reader holds the text of each file that has been read, without its comments.
type reader struct {
	tree     fs.FS
	texts    map[string]string
	comments *regexp.Regexp
	// citing is the tree's templates that speak of migrations/. It is nil until needed.
	citing []string
}

func newReader(tree fs.FS) *reader {
	return &reader{tree: tree, texts: map[string]string{}, comments: regexp.MustCompile(`(?s:\{#.*?#\})|(?m:^[ \t]*#.*$)`)}
}

func (r *reader) text(file string) string {
	if _, known := r.texts[file]; !known {
		data, _ := fs.ReadFile(r.tree, file) // one that cannot be read names nothing
		r.texts[file] = r.comments.ReplaceAllString(string(data), "")
	}
	return r.texts[file]
}

// files returns those under dir that are not litter.
func (r *reader) files(dir string) (files []string, err error) {
	err = fs.WalkDir(r.tree, dir, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case file != dir && isLitter(entry.Name()) && entry.IsDir():
			return fs.SkipDir
		case !entry.IsDir() && !isLitter(entry.Name()):
			files = append(files, file)
		}
		return err
	})
	return files, err
}

func isTemplate(file string) bool {
	return slices.Contains([]string{".sls", ".jinja", ".jinja2", ".j2"}, path.Ext(file))
}

// spelling returns a pattern for a path as an include or a source has it, with what must follow.
func spelling(file string) string {
	name, isSLS := strings.CutSuffix(file, ".sls")
	name, isInit := strings.CutSuffix(name, "/init")
	pattern := strings.ReplaceAll(regexp.QuoteMeta(name), "/", "[./]")
	if isInit {
		pattern += `(?:[./]init)?`
	}
	if isSLS {
		pattern += `(?:\.sls)?`
	}
	return pattern + `(?:[^\w./:-]|$)`
}

// citedElsewhere reports whether some template of the tree has the whole path of a file.
func (r *reader) citedElsewhere(file string) bool {
	if r.citing == nil {
		r.citing = []string{}
		all, _ := r.files(".") // what cannot be listed names nothing
		for _, other := range all {
			if isTemplate(other) && strings.Contains(r.text(other), Dir) {
				r.citing = append(r.citing, other)
			}
		}
	}
	whole := regexp.MustCompile(spelling(file))
	return slices.ContainsFunc(r.citing, func(other string) bool { return other != file && whole.MatchString(r.text(other)) })
}

// reference returns what matches a mention of a file, by its path in the migration called name, from within that migration.
func reference(name, file string) *regexp.Regexp {
	// It follows the migration's name, a variable such as tpldir, the dots of a relative name, or a quote.
	before := `(?:` + regexp.QuoteMeta(name) + `[./]|\}\}[./]|[\s\[,'"]\.+/?|['"]/?)`
	const computed = `(?:[\w-]*(?:\{\{|\*)|['"]\s*[~+])`
	var forms []string
	parts := strings.Split(file, "/")
	for from := range parts {
		if rest := strings.Join(parts[from:], "/"); rest != "init.sls" {
			forms = append(forms, before+spelling(rest))
		}
	}
	for end := 1; end < len(parts) && parts[0]+"/" != PlanPrefix; end++ {
		folder := before + strings.ReplaceAll(regexp.QuoteMeta(strings.Join(parts[:end], "/")), "/", "[./]")
		forms = append(forms, folder+`[./]`+computed)
		if path.Ext(file) != ".sls" {
			forms = append(forms, folder+`/?(?:[\s'"]|$)`)
		}
	}
	// A name that is computed may be any file, but for a slip of a hook's name.
	if intended(parts[0]) == "" && hint(path.Base(file)) == "" {
		here := `(?:(?:` + regexp.QuoteMeta(name) + `|(?:tpldir|tpldot|slspath|slsdotpath)\s*\}\})[./]|[-\[,]\s*['"]?\./?)`
		forms = append(forms, here+computed)
	}
	return regexp.MustCompile(strings.Join(forms, "|"))
}

func hint(name string) string {
	if meant := intended(name); meant != "" {
		return fmt.Sprintf("; did you mean %q?", meant)
	}
	stem, _, _ := strings.Cut(name, ".")
	near := suggest.Nearest(stem, append(Names(), "migration"))
	// Too many short words are near to init.
	if near == "" || near == "init" && !strings.HasPrefix(stem, "in") {
		return ""
	}
	return fmt.Sprintf("; did you mean %q?", intended(near+".sls"))
}

// strays returns a fault for each file of m that a run would pass over.
func (r *reader) strays(m *Migration) []error {
	dir := path.Join(Dir, m.Name)
	files, err := r.files(dir)
	if err != nil {
		return []error{err}
	}
	var used []string
	unused := map[string]*regexp.Regexp{}
	for _, file := range files {
		inner := strings.TrimPrefix(file, dir+"/")
		hook, isSLS := strings.CutSuffix(inner, ".sls")
		switch {
		case isSLS && slices.Contains(slices.Concat(m.Hooks, m.RollbackHooks), hook):
			used = append(used, file)
		case inner != settingsFile && (looksRunnable(inner) || isTemplate(inner)):
			unused[file] = reference(m.Name, inner)
		}
	}
	for i := 0; i < len(used); i++ {
		for file, mention := range unused {
			if mention.MatchString(r.text(used[i])) {
				used = append(used, file)
				delete(unused, file)
			}
		}
	}
	var faults []error
	for _, file := range files {
		if inner := strings.TrimPrefix(file, dir+"/"); unused[file] != nil && looksRunnable(inner) && !r.citedElsewhere(file) {
			faults = append(faults, neverRuns(file, inner))
		}
	}
	if len(m.Hooks) == 0 && len(faults) == 0 {
		faults = append(faults, source.Position{File: dir}.Errorf("it has no hook, so it does nothing; the hooks are %s", strings.Join(Points(), ", ")))
	}
	return faults
}

func neverRuns(file, inner string) error {
	first, _, _ := strings.Cut(strings.TrimPrefix(inner, PlanPrefix), "/")
	remedy := hint(first)
	if remedy == "" {
		remedy = "; name it after a hook, include it from one, or delete it"
	}
	return source.Position{File: file}.Errorf("it is neither a hook nor included by one, so it never runs%s", remedy)
}

// loose returns a fault if a file directly in migrations/ looks as if it were meant to run.
func (r *reader) loose(name string) error {
	file := path.Join(Dir, name)
	if !looksRunnable(name) || r.citedElsewhere(file) {
		return nil
	}
	return source.Position{File: file}.Errorf("it is in no migration's folder, so it never runs; move it into one, as in %s", SLS("NAME", "init.sls"))
}

// misplaced returns a fault for each range in a folder whose name is a slip for migrations/.
func misplaced(tree fs.FS, releases Releases) (faults []error) {
	folders, _ := fs.ReadDir(tree, ".") // the caller reads the tree too, and reports why it cannot
	for _, folder := range folders {
		if !folder.IsDir() || folder.Name() == Dir || intended(folder.Name()) != settingsFile || isLitter(folder.Name()) {
			continue
		}
		entries, _ := fs.ReadDir(tree, folder.Name())
		for _, entry := range entries {
			dir := path.Join(folder.Name(), entry.Name())
			_, _, isRange := releases.split(entry.Name())
			if _, err := fs.Stat(tree, path.Join(dir, settingsFile)); isRange || err == nil {
				faults = append(faults, source.Position{File: dir}.Errorf("it never runs, since migrations are looked for only in %s/; move it there", Dir))
			}
		}
	}
	return faults
}
