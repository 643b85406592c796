package grains

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"orch/internal/daemon/datadir"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/source"
	"orch/internal/salt/tree/stamp"
	"orch/internal/salt/value"
)

// stored is the two files of grains, as they were read.
type stored struct{ static, byJobs file }

// file has no text if it is absent.
type file struct{ path, text string }

func (s *Store) readFiles() (stored, error) {
	static, staticErr := s.static.refresh(s.staticFile, read)
	byJobs, err := s.byJobs.refresh(s.jobFile, readJobFile)
	return stored{static, byJobs}, cmp.Or(staticErr, err)
}

// lastRead spares reading a file that has not changed, before and after each job and every few seconds.
type lastRead struct {
	stamp stamp.Stamp
	file  file
}

func (l *lastRead) refresh(path string, read func(string) (file, error)) (file, error) {
	info, err := os.Stat(path)
	if err != nil {
		return read(path)
	}
	now, settled := stamp.Of(info)
	if settled && now == l.stamp {
		return l.file, nil
	}
	found, err := read(path)
	if settled && err == nil {
		*l = lastRead{now, found}
	}
	return found, err
}

func read(path string) (file, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return file{}, fmt.Errorf("read the grains: %w", err)
	}
	return file{path, source.Text(data)}, nil
}

func (f stored) grains() (*value.Dict, error) {
	grains, err := f.static.parse()
	if err != nil {
		return nil, err
	}
	set, deleted, err := f.jobChanges()
	for _, key := range deleted {
		grains.Delete(key)
	}
	grains.Update(set)
	return grains, err
}

func (f stored) jobChanges() (set *value.Dict, deleted []any, err error) {
	changes, err := f.byJobs.parse()
	set, _ = changes.At("set").(*value.Dict)
	deleted, _ = value.Items(changes.At("deleted"))
	return set.Clone(), deleted, err
}

func (f file) parse() (*value.Dict, error) {
	loaded, err := saltyaml.Load(f.text)
	if err != nil {
		return nil, fmt.Errorf("the grains in %s: %w", f.path, err)
	}
	dict, isDict := loaded.(*value.Dict)
	if !isDict && loaded != nil {
		return nil, fmt.Errorf(`the grains in %s: want lines of "name: value", not a %s`, f.path, value.TypeName(loaded))
	}
	return dict.Clone(), nil
}

func writeStatic(path string, content *value.Dict) error {
	if path == "" {
		return errors.New("there is nowhere to store a grain; give --config-dir")
	}
	text, err := saltyaml.Dump(content, saltyaml.DumpOptions{})
	if err != nil {
		return err
	}
	return writeText(path, text, 0o644)
}

func writeText(path, text string, mode fs.FileMode) error {
	if linked, err := filepath.EvalSymlinks(path); err == nil {
		path = linked
	}
	folder := filepath.Dir(path)
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	if err := renameio.WriteFile(path, []byte(text), mode, renameio.WithTempDir(folder)); err != nil {
		return err
	}
	// The rename lasts through a power cut only once its folder is synced.
	return datadir.SyncDir(folder)
}
