package disk

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"orch/internal/salt/value"
	"orch/minion/internal/process"
)

// Path is an argument that names a file on the node. It is absolute and clean, with "~" expanded.
type Path string

// UnmarshalArg refuses a relative path, whose meaning would depend on where the minion started.
func (p *Path) UnmarshalArg(v any) error {
	name := ExpandHome(value.Str(v))
	if !filepath.IsAbs(name) {
		return fmt.Errorf("%.200q is not an absolute path", name)
	}
	*p = Path(filepath.Clean(name))
	return nil
}

// ExpandHome replaces a leading "~" or "~user", if there is such a user.
func ExpandHome(path string) string {
	rest, found := strings.CutPrefix(path, "~")
	if !found {
		return path
	}
	name, rest, _ := strings.Cut(rest, "/")
	if home, err := os.UserHomeDir(); err == nil && name == "" {
		return filepath.Join(home, rest)
	}
	account, err := process.LookupUser(cmp.Or(name, strconv.Itoa(os.Geteuid())))
	if err != nil {
		return path
	}
	return filepath.Join(account.Home, rest)
}
