package harness

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/stretchr/testify/require"
)

// Harm is one thing that a disk does to a file.
type Harm struct {
	Name string
	// do is given a position in the file.
	do func(path string, at int64) error
}

// The harms.
var (
	Flip     = Harm{"flip a bit in", flipBit}
	Truncate = Harm{"truncate", os.Truncate}
	Lose     = Harm{"lose", func(path string, _ int64) error { return os.Remove(path) }}
)

// Harms returns all of them.
func Harms() []Harm { return []Harm{Flip, Truncate, Lose} }

// flipBit writes in place, so that a process which has the file open sees it.
func flipBit(path string, at int64) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	one := make([]byte, 1)
	if _, err := file.ReadAt(one, at); err != nil {
		return err
	}
	one[0] ^= 1
	_, err = file.WriteAt(one, at)
	return err
}

// Files returns the files in the fleet's folder that match any of the patterns, and are not empty.
func (f *Fleet) Files(patterns ...string) (names []string) {
	f.t.Helper()
	for _, pattern := range patterns {
		matches, err := fs.Glob(os.DirFS(f.Dir), pattern)
		require.NoError(f.t, err)
		for _, name := range matches {
			if info, err := os.Stat(f.Path(name)); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
				names = append(names, name)
			}
		}
	}
	return names
}

// Damage harms a file, at a share of its length from 0 up to 1.
func (f *Fleet) Damage(name string, harm Harm, at float64) error {
	info, err := os.Stat(f.Path(name))
	if err != nil {
		return err
	}
	return harm.do(f.Path(name), int64(at*float64(info.Size())))
}

// Contents returns every file under a folder, by its path there.
func (f *Fleet) Contents(dir string) map[string]string {
	f.t.Helper()
	files := map[string]string{}
	require.NoError(f.t, fs.WalkDir(os.DirFS(f.Path(dir)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files[name] = f.Read(filepath.Join(dir, name))
		}
		return err
	}))
	return files
}

// Alarms returns the lines of a master's log that call its log damaged.
func Alarms(logs string) []string { return alarm.FindAllString(logs, -1) }

var alarm = regexp.MustCompile(`.*(/log[/.].* is damaged|it is damaged).*`)

// Patterns for the files of a master's data folder.
const (
	LogStreamFolder = "/log/jetstream/store/streams/LOG"
	LogBlocks       = LogStreamFolder + "/msgs/*.blk"
	StreamFolders   = "/log/jetstream/store/streams/*"
	RaftFolders     = "/log/jetstream/system/_js_/*"
)
