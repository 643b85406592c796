package file

import (
	"fmt"
	"io/fs"
	"os"

	"orch/internal/salt/function"
	"orch/minion/internal/disk"
)

// exposure warns of a file that holds a secret, and keeps a mode that lets everyone read it. info may be nil.
func exposure(path string, info fs.FileInfo, want disk.Perms) []string {
	if info == nil || isLink(info) || want.Mode != nil || info.Mode()&0o004 == 0 {
		return nil
	}
	return []string{fmt.Sprintf("%s holds a secret, and with its mode %s every user can read it; give it a mode", path, disk.ModeOf(info.Mode()))}
}

// permsOfCopy returns the owner and mode of the file at path, closed to others if it holds a secret.
func permsOfCopy(env *function.Env, path string) (disk.Perms, error) {
	info, err := os.Stat(path)
	if err != nil {
		return disk.Perms{}, err
	}
	if disk.HoldsSecret(env, path) {
		return disk.PermsOf(info).ForOwner(), nil
	}
	return disk.PermsOf(info), nil
}

// passOnSecret notes that to, which is about to get the content of from, holds a secret if that does.
func passOnSecret(env *function.Env, from, to string) error {
	if !disk.HoldsSecret(env, from) {
		return nil
	}
	return disk.NoteSecret(env, to, true)
}
