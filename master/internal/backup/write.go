// Package backup is the zip archive that holds a master's keys, log and snapshots.
package backup

import (
	"archive/zip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"
	"time"

	"orch/master/internal/store"
)

// Names in the archive, which are those in the data folder.
const (
	// Log is imported and deleted at the master's first start.
	Log = store.ExportFile
	// Snapshots is the folder of files by hash.
	Snapshots = "snapshots"
)

// The archive's comment is written last, and says how it ended.
const (
	finished   = "orch backup, format %d"
	unfinished = "unfinished: "
)

// carried reports whether a file of the data folder is one that backups hold: a key, or a file of a snapshot.
func carried(name string) bool {
	if hash, found := strings.CutPrefix(name, Snapshots+"/"); found {
		sum, err := hex.DecodeString(hash)
		return err == nil && len(sum) == sha256.Size
	}
	return name == path.Base(name) && (path.Ext(name) == ".key" || path.Ext(name) == ".pem")
}

// Source is a master's data.
type Source struct {
	Dir string
	// Export writes the log.
	Export func(io.Writer) error
	// Shared is set in a cluster, and opens the files of snapshots that the masters share.
	Shared func() (*store.Blobs, error)
	// Replaced is files to take in place of those in Dir. One that is nil is left out.
	Replaced map[string][]byte
	// Warn is told of each file of a snapshot that is left out.
	Warn func(string)
}

type writer struct {
	Source
	archive *zip.Writer
	written map[string]bool
	damaged map[string]bool
}

// Write writes a backup, and holds nothing up while it does. If it fails, the archive says why.
func Write(ctx context.Context, to io.Writer, source Source) error {
	w := writer{Source: source, archive: zip.NewWriter(to), written: map[string]bool{}, damaged: map[string]bool{}}
	err, comment := w.write(ctx), fmt.Sprintf(finished, store.Format)
	if err != nil {
		comment = unfinished + err.Error()
	}
	return errors.Join(err, w.archive.SetComment(comment), w.archive.Close())
}

// write takes the snapshots twice. One that the log names was either there at first,
// or is so new that it is still there afterwards.
func (w writer) write(ctx context.Context) error {
	for name, content := range w.Replaced {
		if content == nil {
			w.written[name] = true
		} else if err := w.add(name, func(to io.Writer) error { _, err := to.Write(content); return err }); err != nil {
			return err
		}
	}
	if err := w.addFolder("."); err != nil {
		return err
	} else if err := w.addSnapshots(ctx); err != nil {
		return err
	} else if err := w.add(Log, w.Export); err != nil {
		return err
	}
	return w.addSnapshots(ctx)
}

func (w writer) add(name string, fill func(io.Writer) error) error {
	if w.written[name] {
		return nil
	}
	w.written[name] = true
	header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Now()}
	header.SetMode(0o600)
	entry, err := w.archive.CreateHeader(header)
	if err != nil {
		return err
	}
	return fill(entry)
}

func (w writer) addFolder(folder string) error {
	entries, err := os.ReadDir(path.Join(w.Dir, folder))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if name := path.Join(folder, entry.Name()); err == nil && carried(name) && !w.written[name] && w.isSound(name) {
			err = w.add(name, func(to io.Writer) error { return copyFile(to, os.DirFS(w.Dir), name) })
		}
	}
	return err
}

// isSound holds the file of a snapshot to its name. What cannot be opened is reported when it is copied.
func (w writer) isSound(name string) bool {
	hash, isSnapshot := strings.CutPrefix(name, Snapshots+"/")
	if !isSnapshot {
		return true
	} else if w.damaged[name] {
		return false
	}
	if sum, err := sumOf(os.DirFS(w.Dir), name); sum != hash && (err == nil || errors.Is(err, syscall.EIO)) {
		w.damaged[name] = true
		w.Warn(path.Join(w.Dir, name) + " is damaged, and is left out. A run that needs it must be started again")
	}
	return !w.damaged[name]
}

func (w writer) addSnapshots(ctx context.Context) error {
	if err := w.addFolder(Snapshots); err != nil || w.Shared == nil {
		return err
	}
	shared, err := w.Shared()
	if err != nil {
		return err
	}
	for _, hash := range shared.Hashes() {
		if err == nil && shared.Has(hash) {
			err = w.add(path.Join(Snapshots, hash), func(to io.Writer) error { return shared.Get(ctx, hash, to) })
		}
	}
	return err
}

func copyFile(to io.Writer, from fs.FS, name string) error {
	file, err := from.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(to, file)
	return err
}
