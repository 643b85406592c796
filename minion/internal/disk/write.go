// Package disk changes files safely: a write is atomic and synced, keeps owner,
// mode and extended attributes, and is never readable more widely than its final mode.
package disk

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// MaxLinks is the kernel's limit on a chain of symbolic links.
const MaxLinks = 40

// Read returns a file's content, or "" when it is not there.
func Read(path string) (string, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(data), err
}

// WriteText replaces the content of path, or of the file that it links to. An
// existing file keeps its owner and mode; a new one gets newMode.
func WriteText(path, text string, newMode Mode) error {
	path, err := Resolve(path)
	if err != nil {
		return err
	}
	var want Perms
	if _, err := os.Lstat(path); err != nil {
		want.Mode = &newMode
	}
	return Write(path, strings.NewReader(text), want)
}

// Write replaces path itself, even if it is a link. What want leaves open is kept
// from the old file, or else follows the umask.
func Write(path string, content io.Reader, want Perms) error {
	return WriteThen(path, content, want, syncDir)
}

// WriteThen is [Write] with another way to sync the folder, once the file has its name there.
func WriteThen(path string, content io.Reader, want Perms, sync func(dir string) error) error {
	draft := Draft{Path: path, Want: want, Open: func(context.Context) (io.ReadCloser, error) { return io.NopCloser(content), nil }}
	return draft.Place(context.Background(), sync)
}

// Sibling returns an unused hidden name in path's folder, from which a rename to path is atomic.
func Sibling(path string) string {
	return filepath.Join(filepath.Dir(path), siblingPrefix+rand.Text())
}

const siblingPrefix = ".orch-"

// IsSibling reports whether a name in a folder is of the form that [Sibling] gives.
func IsSibling(name string) bool {
	return strings.HasPrefix(name, siblingPrefix) && len(name) == len(siblingPrefix+rand.Text())
}

// IsKernelSetting reports whether path is in /proc, /sys or a cgroup.
func IsKernelSetting(path string) bool {
	var system unix.Statfs_t
	return unix.Statfs(path, &system) == nil &&
		(system.Type == unix.PROC_SUPER_MAGIC || system.Type == unix.SYSFS_MAGIC || system.Type == unix.CGROUP2_SUPER_MAGIC)
}

// overwrite is for a file that cannot be replaced: one of the kernel's, or a mount point, as /etc/hosts is in a container.
func overwrite(path string, content io.Reader, want Perms) error {
	if err := want.Set(path); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	if _, err = io.Copy(file, content); err == nil && !IsKernelSetting(path) {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// CopyAttributes carries over the SELinux label, ACL and user attributes, as far as the
// file system allows. Capabilities and signatures were granted to the old content, and go with it.
func CopyAttributes(from string, to *os.File) {
	const limit = 64 << 10 // The kernel's, for the list and for each value.
	if size, err := unix.Llistxattr(from, nil); err != nil || size == 0 {
		return
	}
	buffer := make([]byte, limit)
	size, err := unix.Llistxattr(from, buffer)
	if err != nil {
		return
	}
	for name := range strings.SplitSeq(string(buffer[:size]), "\x00") {
		if strings.HasPrefix(name, "security.") && name != "security.selinux" {
			continue
		}
		if size, err := unix.Lgetxattr(from, name, buffer); err == nil {
			_ = unix.Fsetxattr(int(to.Fd()), name, buffer[:size], 0)
		}
	}
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}

// Resolve follows path for as long as it is a link. The end need not exist.
func Resolve(path string) (string, error) {
	for range MaxLinks {
		target, err := os.Readlink(path)
		if err != nil {
			return path, nil // It is not a link.
		}
		if !filepath.IsAbs(target) {
			dir, err := filepath.EvalSymlinks(filepath.Dir(path))
			if err != nil {
				return "", err
			}
			target = dir + "/" + target
		}
		path = cleanOnDisk(target)
	}
	return "", fmt.Errorf("%s: %w", path, syscall.ELOOP)
}

// cleanOnDisk is [filepath.Clean], but takes ".." after a link as the kernel does: from where the link leads.
func cleanOnDisk(path string) string {
	const up = "/../"
	if at := strings.LastIndex(path, up); at >= 0 {
		if folder, err := filepath.EvalSymlinks(path[:at+len(up)]); err == nil {
			return filepath.Join(folder, path[at+len(up):])
		}
	}
	return filepath.Clean(path)
}

// MakeDirs creates dir and any missing parents, each with want.
func MakeDirs(dir string, want Perms) error {
	if info, err := os.Stat(dir); err == nil {
		if !info.IsDir() {
			return fmt.Errorf("%s is not a directory", dir)
		}
		return nil
	}
	if parent := filepath.Dir(dir); parent != dir {
		if err := MakeDirs(parent, want); err != nil {
			return err
		}
	}
	firstMode := fs.FileMode(0o700)
	if want.Mode == nil {
		firstMode = 0o777
	}
	if err := os.Mkdir(dir, firstMode); err != nil {
		if info, statErr := os.Stat(dir); statErr == nil && info.IsDir() {
			return nil // A parallel state made it.
		}
		return err
	}
	return errors.Join(want.Set(dir), Label(dir))
}
