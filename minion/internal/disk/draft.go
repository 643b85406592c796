package disk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// MaxTogether is how many drafts [Together] should be given. Each is an open file, and a crash can leave them all behind.
const MaxTogether = 48

// Draft is the next content of a file. It is written under a hidden name, synced, and only then renamed.
type Draft struct {
	Path string
	// Want is the owner and mode. What it leaves open is kept from the old file, or else follows the umask.
	Want Perms
	Open func(context.Context) (io.ReadCloser, error)

	// file is set while the content is under the hidden name.
	file      *os.File
	size      int64
	replacing bool
	renamed   bool
}

var errKernelSetting = errors.New("the kernel's files cannot be replaced")

// Place replaces Path itself, even if it is a link, and passes its folder to sync. Inside [Together] it may only have to rename.
func (d *Draft) Place(ctx context.Context, sync func(dir string) error) error {
	if d.file != nil {
		return d.rename()
	}
	defer d.discard()
	err := d.write(ctx)
	if errors.Is(err, errKernelSetting) {
		return d.withContent(ctx, func(content io.Reader) error { return overwrite(d.Path, content, d.Want) })
	}
	if err == nil {
		err = d.file.Sync()
	}
	if err == nil {
		err = d.rename()
	}
	if err != nil || !d.renamed {
		return err
	}
	return sync(filepath.Dir(d.Path))
}

// Together writes and syncs drafts of different files, calls place, which places those that it wants,
// and passes each folder to sync once. It returns the errors of those folders, by draft.
//
// The first draft that cannot be written or synced here is left to [Draft.Place], which tries it alone and so gives its own error.
// So are all after it, which would take its room on a full disk, or wait in turn for a source that does not answer.
func Together(ctx context.Context, drafts []*Draft, place func(), sync func(dir string) error) map[*Draft]error {
	var written []*Draft
	for _, d := range drafts {
		defer d.discard()
		if d.write(ctx) != nil {
			break
		}
		written = append(written, d)
	}
	// With all contents on their way, the first sync commits the file system's journal for the rest.
	// syncfs would be one call, but would also wait for whatever other programs have written.
	for _, d := range written {
		_ = unix.SyncFileRange(int(d.file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE) // The sync reports any fault.
	}
	var synced []*Draft
	for _, d := range written {
		if d.file.Sync() != nil {
			break
		}
		synced = append(synced, d)
	}
	for _, d := range drafts[len(synced):] {
		d.discard()
	}
	place()
	byFolder, byDraft := map[string]error{}, map[*Draft]error{}
	for _, d := range synced {
		if !d.renamed {
			continue
		}
		folder := filepath.Dir(d.Path)
		if _, known := byFolder[folder]; !known {
			byFolder[folder] = sync(folder)
		}
		if err := byFolder[folder]; err != nil {
			byDraft[d] = err
		}
	}
	return byDraft
}

func (d *Draft) withContent(ctx context.Context, use func(io.Reader) error) error {
	content, err := d.Open(ctx)
	if err != nil {
		return err
	}
	defer content.Close()
	return use(content)
}

func (d *Draft) write(ctx context.Context) error {
	old, err := os.Lstat(d.Path)
	want := d.Want
	d.replacing, d.renamed = err == nil && old.Mode().IsRegular(), false
	switch {
	case d.replacing && IsKernelSetting(d.Path):
		return errKernelSetting
	case d.replacing:
		want = want.Or(PermsOf(old))
	case err == nil && old.Mode().Type() != fs.ModeSymlink:
		return fmt.Errorf("%s is not a regular file", d.Path)
	}
	firstMode := fs.FileMode(0o600)
	if want.Mode == nil {
		firstMode = 0o666
	}
	if err := d.withContent(ctx, func(content io.Reader) error { return d.create(content, firstMode) }); err != nil {
		return err
	}
	// By descriptor, because whoever can write to the folder can swap the name for a link.
	if err := d.file.Chown(want.IDs()); err != nil {
		return fmt.Errorf("cannot set the owner of %s: %w", d.Path, errors.Unwrap(err))
	}
	if d.replacing {
		CopyAttributes(d.Path, d.file)
	}
	if want.Mode == nil {
		return nil
	}
	return d.file.Chmod(want.Mode.FileMode())
}

func (d *Draft) create(content io.Reader, mode fs.FileMode) (err error) {
	if d.file, err = os.OpenFile(Sibling(d.Path), os.O_RDWR|os.O_CREATE|os.O_EXCL, mode); err != nil {
		return fmt.Errorf("cannot write %s: %w", d.Path, errors.Unwrap(err))
	}
	if d.size, err = io.Copy(d.file, content); err != nil {
		return fmt.Errorf("cannot write %s: %w", d.Path, err)
	}
	return nil
}

func (d *Draft) rename() error {
	if err := os.Rename(d.file.Name(), d.Path); errors.Is(err, syscall.EBUSY) {
		return overwrite(d.Path, io.NewSectionReader(d.file, 0, d.size), d.Want)
	} else if err != nil {
		return err
	}
	d.renamed = true
	if d.replacing {
		return nil
	}
	return Label(d.Path)
}

func (d *Draft) discard() {
	if d.file == nil {
		return
	}
	_ = d.file.Close() // It is synced, or not wanted.
	if !d.renamed {
		_ = os.Remove(d.file.Name()) // The state has its own error to report.
	}
	d.file = nil
}
