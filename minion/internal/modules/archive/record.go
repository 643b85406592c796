package archive

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/minion/internal/disk"
	"orch/minion/internal/fetch"
)

// overwritten is in a record, in place of the hash, once another archive has been extracted over its files.
const overwritten = "overwritten"

// wantedRecord is the key, in the job's memo, of a record whose archive a state of this job asks for.
type wantedRecord string

func (j *job) inCache(key string) string {
	return filepath.Join(j.env.Node.CacheDir(), "extracted", fmt.Sprintf("%x", sha256.Sum256([]byte(key))))
}

// record is the file in the minion's cache that holds the hash last extracted.
func (j *job) record() string { return j.inCache(string(j.Name) + "\x00" + j.source.String()) }

// listings is the folder that has, under the name of each record for this directory, the files of its archive.
func (j *job) listings() string { return j.inCache(string(j.Name)) }

func (j *job) remember() error {
	if err := os.MkdirAll(j.listings(), 0o700); err != nil {
		return err
	}
	files := map[string]bool{}
	for _, m := range j.members {
		if !m.kind.IsDir() {
			files[m.name] = true
		}
	}
	if err := j.outdateOthers(files); err != nil {
		return err
	}
	listing := strings.Join(slices.Sorted(maps.Keys(files)), "\x00")
	if err := disk.WriteText(filepath.Join(j.listings(), filepath.Base(j.record())), listing, 0o600); err != nil {
		return err
	}
	return disk.WriteText(j.record(), j.sum, 0o600)
}

// outdateOthers makes going back to an earlier version extract it again. An archive that
// this job asked for as well is meant to lie under this one, and the two must not take turns.
func (j *job) outdateOthers(files map[string]bool) error {
	entries, err := os.ReadDir(j.listings())
	if err != nil {
		return err
	}
	for _, entry := range entries {
		record, path := filepath.Join(filepath.Dir(j.listings()), entry.Name()), filepath.Join(j.listings(), entry.Name())
		if _, wanted := j.env.Memo.Load(wantedRecord(record)); wanted {
			continue
		}
		listing, err := disk.Read(path)
		if err == nil && slices.ContainsFunc(strings.Split(listing, "\x00"), func(name string) bool { return files[name] }) {
			err = errors.Join(disk.WriteText(record, overwritten, 0o600), os.Remove(path))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// isOutdated reports whether the files, which are all there, are not this archive's. With no record it compares them.
func (j *job) isOutdated(ctx context.Context, last string) (outdated bool, err error) {
	if last != "" {
		return last != j.sum, nil
	}
	err = j.each(ctx, func(m member, content io.Reader) error {
		path := filepath.Join(string(j.Name), m.name)
		switch {
		case outdated:
		case m.kind == fs.ModeSymlink:
			target, _ := os.Readlink(path)
			outdated = target != m.target
		case m.kind.IsRegular() && m.target == "":
			packed, err := fetch.SumOf(content, "sha256")
			present, _ := fetch.SumOfFile(path, "sha256") // One that cannot be read is not the archive's.
			outdated = packed != present
			return err
		}
		return nil
	})
	return outdated, err
}
