package function

import (
	"fmt"
	"io/fs"
	"path"
	"strings"
)

// PythonOnly returns an error when it is Python in a tree's folder, "_modules" or
// "_states", that would provide the function called name. Otherwise it returns nil.
func PythonOnly(tree fs.FS, folder, name string) error {
	if tree == nil {
		return nil
	}
	module, function, _ := strings.Cut(name, ".")
	files, _ := fs.Glob(tree, folder+"/*.py")
	packaged, _ := fs.Glob(tree, folder+"/*/*.py")
	for _, file := range append(files, packaged...) {
		data, err := fs.ReadFile(tree, file)
		if err != nil {
			continue
		}
		code := strings.ReplaceAll(string(data), `"`, "'")
		// A module is named after its file, or by what __virtual__ returns.
		named := path.Base(file) == module+".py" || path.Base(path.Dir(file)) == module ||
			strings.Contains(code, "__virtualname__ = '"+module+"'") || strings.Contains(code, "return '"+module+"'")
		if named && (strings.Contains(code, "def "+function+"(") || strings.Contains(code, "def "+function+"_(")) {
			return fmt.Errorf("%s comes from the tree's own Python, %s, and orch does not run Python; "+
				"rewrite it as the executable %s/%s", name, file, folder, module)
		}
	}
	return nil
}
