package ssh

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"orch/minion/internal/account"
	"orch/minion/internal/disk"
	"orch/minion/internal/lines"
)

const maxKeyFile = 16 << 20

// keyFile is a user's authorized_keys or known_hosts. The user can put links in its home, so root follows none out of it.
type keyFile struct {
	owner *account.User
	// base is the home, or for a file elsewhere its folder. name is relative to it.
	base, name string
	newMode    disk.Mode
}

func newKeyFile(owner *account.User, config string, newMode disk.Mode) keyFile {
	path := strings.NewReplacer("%%", "%", "%h", owner.Home, "%u", owner.Name, "%U", strconv.Itoa(owner.UID)).Replace(config)
	if !filepath.IsAbs(path) {
		path = filepath.Join(owner.Home, path)
	}
	if name, err := filepath.Rel(owner.Home, path); err == nil && filepath.IsLocal(name) && owner.Home != "/" {
		return keyFile{owner, owner.Home, name, newMode}
	}
	return keyFile{owner, filepath.Dir(path), filepath.Base(path), newMode}
}

func (f keyFile) String() string { return filepath.Join(f.base, f.name) }

func (f keyFile) read() ([]string, error) {
	text, err := f.text()
	return lines.Split(text), err
}

func (f keyFile) text() (string, error) {
	root, err := os.OpenRoot(f.base)
	var file *os.File
	if err == nil {
		defer root.Close()
		file, err = root.OpenFile(f.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", f, err)
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxKeyFile {
		return "", fmt.Errorf("%s is not a regular file of at most %d MiB", f, maxKeyFile>>20)
	}
	text, err := io.ReadAll(io.LimitReader(file, maxKeyFile))
	return string(text), err
}

func (f keyFile) write(entries []string) error {
	if err := disk.MakeDirs(f.base, disk.Perms{Mode: new(disk.Mode(0o755))}); err != nil {
		return err
	}
	root, err := os.OpenRoot(f.base)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := f.makeFolder(root, filepath.Dir(f.name)); err != nil {
		return err
	}
	old, err := f.text()
	if err != nil {
		return err
	}
	f.name = resolve(root, f.name)
	perms := disk.Perms{UID: &f.owner.UID, GID: &f.owner.GID, Mode: &f.newMode}
	var created []string
	if info, err := root.Stat(f.name); err == nil {
		perms = disk.PermsOf(info)
	} else {
		created = []string{f.String()}
	}
	name := disk.Sibling(f.name)
	draft, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.WriteString(lines.Rewrite(old, entries))
	disk.CopyAttributes(f.String(), draft)
	if err = errors.Join(err, draft.Chown(perms.IDs()), draft.Chmod(perms.Mode.FileMode().Perm()), draft.Sync(), draft.Close()); err == nil {
		err = root.Rename(name, f.name)
	}
	if err != nil {
		return errors.Join(err, root.Remove(name))
	}
	return disk.Label(created...)
}

// resolve follows name while it is a link, so that the link stays. root lets none lead out.
func resolve(root *os.Root, name string) string {
	for range disk.MaxLinks {
		target, err := root.Readlink(name)
		if err != nil || filepath.IsAbs(target) {
			break
		}
		dir, _ := filepath.Split(name)
		name = dir + target
	}
	return name
}

func (f keyFile) makeFolder(root *os.Root, name string) error {
	if _, err := root.Stat(name); !errors.Is(err, fs.ErrNotExist) || name == "." {
		return err
	}
	if err := f.makeFolder(root, filepath.Dir(name)); err != nil {
		return err
	}
	if err := root.Mkdir(name, 0o700); err != nil {
		return err
	}
	return errors.Join(root.Lchown(name, f.owner.UID, f.owner.GID), disk.Label(filepath.Join(f.base, name)))
}
