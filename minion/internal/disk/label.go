package disk

import (
	"context"
	"fmt"
	"os"
	"strings"

	"orch/minion/internal/process"
)

// Label gives new paths the SELinux labels that the policy has for them. The kernel picks a label
// by the folder and the name at creation, which for an atomic write is that of the draft.
func Label(paths ...string) error { return restorecon(paths) }

// LabelTree is [Label] for a path and all that is under it.
func LabelTree(path string) error { return restorecon([]string{path}, "-R") }

func restorecon(paths []string, flags ...string) error {
	if len(paths) == 0 || os.Geteuid() != 0 || !hasSELinux() {
		return nil
	}
	command := process.Command{Argv: append([]string{"restorecon", "-0", "-f", "-"}, flags...), Stdin: strings.Join(paths, "\x00") + "\x00"}
	if _, err := command.Output(context.Background()); err != nil {
		return fmt.Errorf("%s is written, but may lack its SELinux label: %w", paths[0], err)
	}
	return nil
}

// hasSELinux asks as libselinux does. A container may see the first file, but has no policy.
func hasSELinux() bool {
	for _, sign := range []string{"/sys/fs/selinux/enforce", "/etc/selinux/config"} {
		if _, err := os.Stat(sign); err != nil {
			return false
		}
	}
	return true
}
