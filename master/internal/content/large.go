package content

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/salt/source"
	"orch/internal/salt/tree"
	"orch/internal/salt/tree/stamp"
	"orch/master/internal/bus/spool"
	"orch/master/internal/git"
	"orch/proto"
)

// A large file of the state tree is stored in the background. Until that is done it is pending:
// a manifest has a ticket for it in place of its hash, and only those who open it wait.
const (
	largeFile           = 16 << 20
	parallelLargeCopies = 2
	// A job waits this long for one that is new, since a snapshot with a ticket is of no use to another master.
	largeGrace = 500 * time.Millisecond
)

// largeCopy is the storing of one version. Its hash and err are set once done is closed.
type largeCopy struct {
	began time.Time
	done  chan struct{}
	hash  string
	err   error
}

func (c *largeCopy) isDone() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func ticketOf(info fs.FileInfo) string {
	if object, committed := info.Sys().(git.Object); committed {
		return tree.Sum([]byte("git " + object))
	}
	version, _ := stamp.Of(info)
	return tree.Sum(fmt.Append(nil, version))
}

// copyLarge returns the storing of a file, which it starts if need be.
func (l *Library) copyLarge(file tree.Source) *largeCopy {
	entry, started := l.large.LoadOrStore(ticketOf(file.Info), &largeCopy{began: time.Now(), done: make(chan struct{})})
	c := entry.(*largeCopy)
	if started {
		return c
	}
	go func() {
		defer close(c.done)
		l.largeSlots <- struct{}{}
		defer func() { <-l.largeSlots }()
		copied, err := l.putFile(l.lifetime, file, false, true)
		if c.hash, c.err = copied.hash, err; err == nil {
			c.err = l.share(l.lifetime, &Snapshot{}, c.hash)
		}
	}()
	return c
}

// largeEntry returns a large file's line of a manifest.
func (l *Library) largeEntry(file tree.Source) *proto.File {
	c, ticket, entry := l.copyLarge(file), ticketOf(file.Info), file.Entry()
	select {
	case <-c.done:
	case <-time.After(time.Until(c.began.Add(largeGrace))):
	}
	entry.Size = file.Info.Size()
	switch {
	case !c.isDone():
		entry.Hash, entry.Pending = ticket, true
	case c.err != nil:
		l.large.CompareAndDelete(ticket, c) // the next job tries again
		return tree.Withheld(file.Path, false, cannotStore(file.Path, c.err))
	default:
		entry.Hash = c.hash
	}
	return entry
}

func cannotStore(name string, err error) error {
	if source.IsUnreadable(err) {
		return err
	}
	return source.Unreadable(fmt.Sprintf("the master could not store %s: %v", name, err))
}

// await returns the hash of a file that is pending.
func (l *Library) await(ctx context.Context, file *proto.File) (string, error) {
	c, err := l.copyOf(file)
	if err != nil {
		return "", err
	}
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case <-c.done:
	}
	if c.err != nil {
		return "", cannotStore(file.Path, c.err)
	}
	return c.hash, nil
}

// copyOf starts again after a restart, if the tree still has that version.
func (l *Library) copyOf(file *proto.File) (*largeCopy, error) {
	if c, known := l.large.Load(file.Hash); known {
		return c.(*largeCopy), nil
	}
	layers, err := l.config.Trees.StateLayers()
	if err != nil {
		return nil, err
	}
	for _, layer := range layers {
		if info, err := fs.Stat(layer, file.Path); err == nil && ticketOf(info) == file.Hash {
			return l.copyLarge(tree.Source{Path: file.Path, Layer: layer, Info: info}), nil
		}
	}
	return nil, cannotStore(file.Path, errors.New("the version that this job began with is gone; start the job again"))
}

// hashIfStored returns the hash of a file, or "" while it is pending. To wait would hold up the node's other calls.
func (l *Library) hashIfStored(file *proto.File) (string, error) {
	if !file.Pending {
		return file.Hash, nil
	}
	c, err := l.copyOf(file)
	if err != nil || !c.isDone() {
		return "", err
	}
	return l.await(l.lifetime, file)
}

// withoutPending waits for a snapshot's large files, and returns it with a manifest that has their hashes.
func (l *Library) withoutPending(ctx context.Context, snapshot *Snapshot) (*Snapshot, error) {
	if len(snapshot.pending) == 0 {
		return snapshot, nil
	}
	spool.Release(ctx)
	var manifest proto.Manifest
	if err := protobuf.Unmarshal(snapshot.Manifest, &manifest); err != nil {
		return nil, err
	}
	for i, file := range manifest.Files {
		if !file.Pending {
			continue
		}
		hash, err := l.await(ctx, file)
		if file.Hash, file.Pending = hash, false; source.IsUnreadable(err) {
			manifest.Files[i] = tree.Withheld(file.Path, false, err)
		} else if err != nil {
			return nil, err
		}
	}
	encoded, err := protobuf.Marshal(&manifest)
	whole := *snapshot
	whole.Manifest, whole.ManifestHash = encoded, tree.Sum(encoded)
	return &whole, err
}

// copying reports whether a large file is being stored, whose hash nothing keeps yet.
func (l *Library) copying() bool {
	for _, entry := range l.large.Range {
		if !entry.(*largeCopy).isDone() {
			return true
		}
	}
	return false
}

// pruneLarge forgets the copies that nothing keeps, and adds to keep those whose tickets are in it.
func (l *Library) pruneLarge(keep map[string]bool) {
	for ticket, entry := range l.large.Range {
		switch c := entry.(*largeCopy); {
		case !c.isDone():
		case keep[ticket.(string)] || keep[c.hash]:
			keep[c.hash] = true
		default:
			l.large.Delete(ticket)
		}
	}
}
