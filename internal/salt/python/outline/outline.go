// Package outline tells from their text which of a tree's Python files may provide a function, and runs none of them.
package outline

import (
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"orch/internal/salt/source"
)

// The folders in which Salt looks for Python.
const (
	Modules = "_modules"
	States  = "_states"
	Grains  = "_grains"
	Utils   = "_utils"
)

// File is a Python module: NAME.py, or NAME/__init__.py.
type File struct {
	Path, Text string
	// Names are those that it may go by: its own, and what its __virtual__ may return.
	Names []string
	// Functions are the names that it defines. A module can make more as it loads.
	Functions []string
	// Err is why it cannot be read. It then has only its own name.
	Err error
}

var patterns = sync.OnceValue(func() (p struct{ defined, virtual, constant, aliases, quoted, answer, ofSalt *regexp.Regexp }) {
	p.defined = regexp.MustCompile(`(?m)^(?:[ \t]*def[ \t]+([a-zA-Z]\w*)|([a-z]\w*)[ \t]*=[^=]|from \S+ import ([\w, ]+|\([^)]*\)))`)
	p.virtual = regexp.MustCompile(`(?m)^def __virtual__\(.*(?:\n(?:[ \t#].*)?)*`)
	p.constant = regexp.MustCompile(`(?m)^(\w+)[ \t]*(?::[^=\n]*)?=(.*)`)
	p.aliases = regexp.MustCompile(`__func_alias__[^{]*\{[^}]*\}`)
	p.quoted = regexp.MustCompile(`["'](\w+)["']`)
	p.answer = regexp.MustCompile(`["']return\\?["']\s*:|["']pending\\?["']\s*:|\bsys\.stdin\b`)
	p.ofSalt = regexp.MustCompile(`__(?:salt|opts|grains|pillar|states|virtual)__|(?m)^\s*(?:import|from) salt\b`)
	return p
})

// Read returns the modules in a folder, by name. A tree that is away altogether has none, so that commands still run.
func Read(tree fs.FS, folder string) ([]File, error) {
	if tree == nil {
		return nil, nil
	}
	entries, err := fs.ReadDir(tree, folder)
	if err != nil {
		if IsAway(tree) || errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		if info, statErr := fs.Stat(tree, folder); statErr == nil && !info.IsDir() {
			return nil, nil
		}
		return nil, err
	}
	var files []File
	for _, entry := range entries {
		stem, isPython := strings.CutSuffix(entry.Name(), ".py")
		if strings.HasPrefix(stem, "_") || strings.Contains(stem, ".") {
			continue
		}
		name := path.Join(folder, entry.Name())
		if !isPython {
			name += "/__init__.py"
		}
		info, err := fs.Stat(tree, name)
		if err != nil && !isPython && !source.IsUnreadable(err) {
			continue
		}
		var data []byte
		if err == nil {
			data, err = fs.ReadFile(tree, name)
		}
		if err != nil {
			files = append(files, File{Path: name, Names: []string{stem}, Err: err})
		} else if text := source.Text(data); !isPython || folder == Grains || !IsProgram(info.Mode(), text) {
			lines := strings.ReplaceAll(text, "\r", "\n") // To Python, either ends a line.
			files = append(files, File{Path: name, Text: text, Names: names(stem, lines), Functions: functions(lines)})
		}
	}
	return files, nil
}

// IsAway reports whether nothing is known of a tree.
func IsAway(tree fs.FS) bool {
	_, err := fs.Stat(tree, ".")
	return err != nil
}

// IsProgram tells an executable that answers orch's requests from a module of Salt's, which may be executable too.
func IsProgram(mode fs.FileMode, text string) bool {
	if mode&0o111 == 0 || !strings.HasPrefix(text, "#!") {
		return false
	}
	return !patterns().ofSalt.MatchString(text) && (patterns().answer.MatchString(text) || !strings.Contains(text, "\ndef "))
}

func names(stem, text string) []string {
	body := patterns().virtual.FindString(text)
	found := append([]string{stem}, quoted(body)...)
	for _, constant := range patterns().constant.FindAllStringSubmatch(text, -1) {
		if name := constant[1]; strings.HasPrefix(name, "__virtual") || strings.Contains(body, name) {
			found = append(found, quoted(constant[2])...)
		}
	}
	return found
}

func functions(text string) []string {
	found := quoted(patterns().aliases.FindString(text))
	for _, match := range patterns().defined.FindAllStringSubmatch(text, -1) {
		listed := strings.NewReplacer(",", " ", "(", " ", ")", " ").Replace(strings.Join(match[1:], ""))
		found = append(found, strings.Fields(listed)...)
	}
	return found
}

func quoted(text string) (words []string) {
	for _, match := range patterns().quoted.FindAllStringSubmatch(text, -1) {
		words = append(words, match[1])
	}
	return words
}

// MayBe reports whether the file may be the module of that name.
func (f File) MayBe(module string) bool { return slices.Contains(f.Names, module) }

// MayDefine reports whether the file's text has the function called name, as in "module.function".
func (f File) MayDefine(name string) bool {
	module, function, _ := strings.Cut(name, ".")
	return f.MayBe(module) && (f.Err != nil || slices.Contains(f.Functions, function))
}

// Defining returns the first of files that may define a function, or "".
func Defining(files []File, name string) string {
	for _, f := range files {
		if f.MayDefine(name) {
			return f.Path
		}
	}
	return ""
}
