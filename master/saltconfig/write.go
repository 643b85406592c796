package saltconfig

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
)

// settingsText returns master.yaml. It may hold credentials.
func (i *Import) settingsText() string {
	return "# From the Salt master in " + i.dir + ", by `orch-master import-salt`.\n" + dump(i.Settings)
}

// Write writes the settings to a file, and the other files to their folder. If either is there already, it writes nothing.
func (i *Import) Write(settingsFile string) (written []string, err error) {
	files := map[string]File{settingsFile: {Text: i.settingsText(), Private: i.private}}
	for name, file := range i.Files {
		files[filepath.Join(i.folder, name)] = file
	}
	names := slices.Sorted(maps.Keys(files))
	for _, name := range names {
		if _, err := os.Lstat(name); err == nil {
			return nil, fmt.Errorf("%s is there already, so nothing was written; move it away, or name a file in another folder with --config", name)
		}
	}
	for _, name := range names {
		if err := create(name, files[name]); err != nil {
			for _, earlier := range written {
				err = errors.Join(err, os.Remove(earlier))
			}
			return nil, err
		}
		written = append(written, name)
	}
	return written, nil
}

func create(name string, file File) error {
	if err := makeFolder(filepath.Dir(name)); err != nil {
		return err
	}
	created, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = created.WriteString(file.Text)
	if err = errors.Join(err, openToMaster(created, file.Private), created.Sync(), created.Close()); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return nil
}

// makeFolder makes folders that the master's user can enter, whatever root's umask is.
func makeFolder(name string) error {
	if _, err := os.Stat(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	} else if err := makeFolder(filepath.Dir(name)); err != nil {
		return err
	}
	return errors.Join(os.Mkdir(name, 0o755), os.Chmod(name, 0o755))
}

// openToMaster lets the packaged master's user read a file. A private one stays its owner's where there is no such user.
func openToMaster(file *os.File, private bool) error {
	if !private {
		return file.Chmod(0o644)
	}
	group, _ := user.LookupGroup("orch")
	if group == nil || os.Geteuid() != 0 {
		return nil
	}
	id, err := strconv.Atoi(group.Gid)
	if err != nil {
		return err
	}
	return errors.Join(file.Chown(-1, id), file.Chmod(0o640))
}
