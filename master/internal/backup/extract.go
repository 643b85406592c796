package backup

import (
	"archive/zip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"orch/internal/daemon/datadir"
	"orch/master/internal/store"
)

const (
	// marker is in the data folder while it is being filled.
	marker = "restoring"
	// Syncs that run together share the file system's journal commits.
	parallelCopies = 32
)

// ErrUnfinished marks an archive whose master could not read all that it keeps.
var ErrUnfinished = errors.New("the master could not finish the backup")

// Verify reads a whole archive, and checks each file against its checksum.
func Verify(archive *zip.Reader) error {
	if why, failed := strings.CutPrefix(archive.Comment, unfinished); failed {
		return fmt.Errorf("%w: %s", ErrUnfinished, why)
	}
	var format int
	if _, err := fmt.Sscanf(archive.Comment, finished, &format); err != nil {
		return errors.New("it is not a backup; give a file that `orch-master backup` wrote")
	} else if format > store.Format {
		return fmt.Errorf("the backup has format %d: %w", format, store.ErrNewer)
	}
	for _, file := range archive.File {
		if file.Name != Log && !carried(file.Name) {
			return fmt.Errorf("it holds %q, which no backup does", file.Name)
		}
		sum, err := sumOf(archive, file.Name)
		if err != nil {
			return fmt.Errorf("the backup is damaged: %s: %w", file.Name, err)
		}
		// The archive's own checksums leave out the names.
		if hash, isSnapshot := strings.CutPrefix(file.Name, Snapshots+"/"); isSnapshot && sum != hash {
			return fmt.Errorf("the backup is damaged: %s does not have that hash", file.Name)
		}
	}
	for _, name := range []string{Log, "seal.key", "ca.pem", "signing-ca.pem"} {
		if _, err := fs.Stat(archive, name); err != nil {
			return fmt.Errorf("the backup is damaged: it lacks %s", name)
		}
	}
	return nil
}

// Extract puts a verified archive into a data folder that is locked, and otherwise empty.
func Extract(archive *zip.Reader, dir string, revoked *Revoked) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	mayStay := []string{"lock", "lost+found", revokedFile}
	if slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return !slices.Contains(mayStay, entry.Name()) }) {
		return fmt.Errorf("the data folder %s is not empty, and a restore overwrites nothing; move it aside, or give another --data-dir", dir)
	}
	if err := datadir.WriteFile(filepath.Join(dir, marker), nil); err != nil {
		return err
	} else if err := os.Mkdir(filepath.Join(dir, Snapshots), 0o700); err != nil {
		return err
	} else if err := revoked.save(); err != nil {
		return err
	}
	names := []string{"lock", Sums, Snapshots, revokedFile}
	var copies errgroup.Group
	copies.SetLimit(parallelCopies)
	for _, file := range archive.File {
		copies.Go(func() error { return extractFile(archive, dir, file.Name) })
		names = append(names, file.Name)
	}
	if err := copies.Wait(); err != nil {
		return err
	} else if err := WriteSums(dir); err != nil {
		return err
	}
	if err := errors.Join(giveToOwner(dir, names), datadir.SyncDir(filepath.Join(dir, Snapshots)), datadir.SyncDir(dir)); err != nil {
		return err
	}
	return errors.Join(os.Remove(filepath.Join(dir, marker)), datadir.SyncDir(dir))
}

func extractFile(archive *zip.Reader, dir, name string) error {
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(copyFile(file, archive, name), file.Sync(), file.Close())
}

// giveToOwner lets root restore for the user that the master runs as.
func giveToOwner(dir string, names []string) error {
	info, err := os.Stat(dir)
	if err != nil || os.Geteuid() != 0 {
		return err
	}
	owner := info.Sys().(*syscall.Stat_t)
	for _, name := range names {
		err = errors.Join(err, os.Lchown(filepath.Join(dir, name), int(owner.Uid), int(owner.Gid)))
	}
	return err
}

// CheckWhole refuses a data folder whose restore was cut short. A master would make new keys in place of the missing ones.
func CheckWhole(dir string) error {
	if _, err := os.Stat(filepath.Join(dir, marker)); err == nil {
		return fmt.Errorf("the restore into %s did not finish; empty that folder, and restore again", dir)
	}
	return nil
}
