package migration

import (
	"errors"
	"fmt"
	"strings"

	"orch/internal/salt/target"
	"orch/internal/salt/value"
)

// Scaffold returns the files of a new migration by their paths in the tree. With a
// target it is a one-off, and without one a range.
func Scaffold(name, tgt string) (map[string]string, error) {
	if err := target.ValidateRole(name); err != nil {
		return nil, fmt.Errorf("%q cannot name a migration; use letters, digits, dots and dashes", name)
	}
	if tgt == "" && !strings.Contains(name, "-") {
		return nil, errors.New("name it <from>-<to> after two releases, or give it a target to make it a one-off")
	}
	files := map[string]string{
		SLS(name, "init.sls"): "# This file runs once on each node, just before its highstate. Its name says when:\n#   " +
			strings.Join(Names(), "\n#   ") + "\n\n" + value.Repr("migration-"+name) + ":\n  test.nop: []\n",
	}
	if tgt != "" {
		quoted, err := value.JSON(tgt)
		if err != nil {
			return nil, err
		}
		files[SLS(name, settingsFile)] = fmt.Sprintf("tgt: %s\n# true takes each node out of service and restarts it, as an update does.\ndisruptive: false\n", quoted)
	}
	return files, nil
}
