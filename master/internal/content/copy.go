package content

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/sync/errgroup"

	"orch/internal/salt/source"
	"orch/internal/salt/tree"
	"orch/internal/salt/tree/stamp"
	"orch/master/internal/git"
	"orch/proto"
)

const (
	// Syncs that run together share the file system's journal commits.
	parallelCopies = 32
	// For more new files than this, one sync of the whole file system is quicker.
	mostSyncs = 256
)

// changedError names a file that is no longer as the scan found it.
type changedError string

func (c changedError) Error() string { return string(c) + " changed while the master read it" }

// version is a file as it is at one time.
type version struct {
	onDisk  stamp.Stamp
	shipped string // the path of a file that is built in, and so has no other versions
	object  git.Object
	// screened is set where it must hold no secret.
	screened bool
}

// stored is what became of a version.
type stored struct {
	hash string
	size int64
}

func versionOf(file tree.Source, served bool) version {
	if file.Info.Sys() == nil {
		return version{shipped: file.Path}
	}
	onDisk, _ := stamp.Of(file.Info)
	object, _ := file.Info.Sys().(git.Object)
	return version{onDisk: onDisk, object: object, screened: served && tree.TakesSecretTag(file.Path)}
}

// putTree stores files, and returns their manifest. served says that nodes can read them. It needs l.pinning.
func (l *Library) putTree(ctx context.Context, p part, served bool) (*proto.Manifest, error) {
	if p.err != nil {
		// The second is for minions that would take the first for an empty folder.
		return &proto.Manifest{Files: []*proto.File{tree.Withheld(".", true, p.err), tree.Withheld(tree.TopFile, false, p.err)}}, nil
	}
	files := make([]*proto.File, len(p.sources))
	var unknown, large []int
	for i, file := range p.sources {
		files[i] = file.Entry()
		// Built-in files are read-only, and a copy of one on a node should not be.
		if file.Info.Sys() == nil {
			files[i].Mode |= 0o200
		}
		if file.Fault != nil || file.IsDir() {
			continue
		} else if served && file.Info.Size() > largeFile {
			l.copyLarge(file)
			large = append(large, i)
		} else if known, ok := l.known.Load(versionOf(file, served)); ok {
			files[i].Hash, files[i].Size = known.(stored).hash, known.(stored).size
		} else {
			unknown = append(unknown, i)
		}
	}
	// They have all begun, and so share one wait.
	for _, i := range large {
		files[i] = l.largeEntry(p.sources[i])
	}
	durable := len(unknown) <= mostSyncs
	l.progress.toRead.Store(int64(len(unknown)))
	defer l.progress.toRead.Store(0)
	copies, ctx := errgroup.WithContext(ctx)
	copies.SetLimit(parallelCopies)
	for _, i := range unknown {
		copies.Go(func() error {
			file, current := p.sources[i], versionOf(p.sources[i], served)
			copied, err := l.putFile(ctx, file, current.screened, durable)
			l.progress.toRead.Add(-1)
			if source.IsUnreadable(err) {
				files[i] = tree.Withheld(file.Path, false, err)
				return nil
			} else if err == nil {
				files[i].Hash, files[i].Size = copied.hash, copied.size
				l.known.Store(current, copied)
			}
			return err
		})
	}
	err := copies.Wait()
	if !durable {
		err = errors.Join(err, l.blobs.syncAll())
	}
	return &proto.Manifest{Files: files}, err
}

// putFile stores the version of a file that the scan found, or fails.
func (l *Library) putFile(ctx context.Context, file tree.Source, screened, durable bool) (stored, error) {
	open := func() (io.ReadCloser, error) { return openVersion(ctx, file) }
	if file.Info.Size() > smallBlob {
		hash, err := copyHashed(io.Discard, open)
		if err == nil && !l.blobs.has(hash) {
			err = l.blobs.putStream(hash, open)
		}
		return stored{hash, file.Info.Size()}, err
	}
	content, err := open()
	if err != nil {
		return stored{}, err
	}
	defer content.Close()
	data, err := io.ReadAll(content)
	if err == nil && screened {
		err = tree.WrittenSecret(file.Path, source.Text(data))
	}
	if err != nil {
		return stored{}, err
	}
	hash := tree.Sum(data)
	if !l.blobs.holds(hash, data) {
		err = l.blobs.putData(hash, data, durable)
	}
	return stored{hash, int64(len(data))}, err
}

// versionReader fails at the end of a file that is not the version that was wanted.
type versionReader struct {
	fs.File
	ctx    context.Context
	wanted tree.Source
}

func openVersion(ctx context.Context, wanted tree.Source) (io.ReadCloser, error) {
	file, err := wanted.Layer.Open(wanted.Path)
	if err == nil {
		return versionReader{file, ctx, wanted}, nil
	}
	if now, statErr := fs.Stat(wanted.Layer, wanted.Path); statErr != nil || !sameVersion(now, wanted.Info) {
		return nil, changedError(wanted.Path)
	}
	return nil, tree.CannotRead(wanted.Path, err)
}

func (r versionReader) Read(into []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	count, err := r.File.Read(into)
	if err == nil {
		return count, nil
	} else if !errors.Is(err, io.EOF) {
		return count, tree.CannotRead(r.wanted.Path, err)
	}
	now, err := r.Stat()
	if err != nil {
		return count, fmt.Errorf("%s: %w", r.wanted.Path, err)
	} else if !sameVersion(now, r.wanted.Info) {
		return count, changedError(r.wanted.Path)
	}
	return count, io.EOF
}
