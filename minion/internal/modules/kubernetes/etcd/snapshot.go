package etcd

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"orch/internal/kubernetes/quorum"
	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
)

// draftName is a snapshot that has not been verified yet.
const draftName = ".unverified"

// shelf is where a node keeps its snapshots.
type shelf struct {
	Directory string `arg:"directory" default:"/var/backups/orch-etcd" doc:"The folder of snapshots."`
}

// names returns the snapshots, oldest first, with the second names of those that are kept from before an update.
func (s shelf) names() (names []string, _ error) {
	if !filepath.IsAbs(s.Directory) {
		return nil, fmt.Errorf("the folder of snapshots must be an absolute path, not %q", s.Directory)
	}
	entries, err := os.ReadDir(s.Directory)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if quorum.FirstName(entry.Name()) != "" {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func snapshots(_ context.Context, _ *function.Env, s shelf) (any, error) {
	names, err := s.names()
	var paths []string
	for _, name := range names {
		if !quorum.IsKept(name) || !slices.Contains(names, quorum.FirstName(name)) {
			paths = append(paths, filepath.Join(s.Directory, name))
		}
	}
	return value.ListOf(paths), err
}

type snapshotArgs struct {
	Keep int `arg:"keep" default:"5" doc:"How many snapshots to keep, with this one."`
	shelf
	host
}

func snapshot(ctx context.Context, env *function.Env, args snapshotArgs) (any, error) {
	older, err := args.names()
	switch {
	case err != nil:
		return nil, err
	case args.Keep < 1:
		return nil, fmt.Errorf("keep counts the new snapshot too, so it cannot be %d", args.Keep)
	case env.Test:
		return predicted, nil
	}
	g, err := args.gateway()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(args.Directory, time.Now().UTC().Format(quorum.SnapshotName))
	for _, endpoint := range g.endpoints {
		if err = g.save(ctx, endpoint, path); err == nil {
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf("no snapshot was saved, and none deleted: %w", err)
	}
	// The new one stays, even if the clock has gone back.
	older = slices.DeleteFunc(older, func(name string) bool { return name == filepath.Base(path) || quorum.IsKept(name) })
	for _, name := range older[:max(len(older)+1-args.Keep, 0)] {
		if err := os.Remove(filepath.Join(args.Directory, name)); err != nil {
			return nil, err
		}
	}
	return path, nil
}

// save writes the file that `etcdctl snapshot save` would. It holds every Secret of the cluster.
func (g *gateway) save(ctx context.Context, endpoint, path string) error {
	// A member that is cut off would hand out old data.
	if err := g.read(ctx, endpoint); err != nil {
		return err
	}
	s, err := g.status(ctx, endpoint)
	if err != nil {
		return err
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	} else if err := needRoom(dir, s.Size); err != nil {
		return err
	}
	stream, err := g.open(ctx, endpoint, "maintenance/snapshot", fields{})
	if err != nil {
		return err
	}
	defer stream.Close()
	draft := filepath.Join(dir, draftName)
	defer os.Remove(draft)
	if err := disk.Write(draft, &blobs{messages: json.NewDecoder(stream)}, disk.Perms{Mode: new(disk.Mode(0o600))}); err != nil {
		return err
	} else if err := verify(draft); err != nil {
		return err
	}
	return rename(draft, path)
}

// needRoom leaves as much free as it allows to be written, since etcd may be on the same disk.
func needRoom(dir string, size uint64) error {
	var system unix.Statfs_t
	if err := unix.Statfs(dir, &system); err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	if free := system.Bavail * uint64(system.Bsize); free < 2*size {
		return fmt.Errorf("%s has %d MiB free, and needs twice the %d MiB of etcd's data; make room", dir, free>>20, size>>20)
	}
	return nil
}

// blobs reads the bytes out of the messages of a snapshot stream.
type blobs struct {
	messages *json.Decoder
	unread   bytes.Buffer
}

func (b *blobs) Read(into []byte) (int, error) {
	for b.unread.Len() == 0 {
		var message struct {
			Result struct {
				Blob []byte `json:"blob"`
			} `json:"result"`
			Error *refusal `json:"error"`
		}
		if err := b.messages.Decode(&message); err != nil {
			return 0, err
		} else if message.Error != nil {
			return 0, errors.New(message.Error.Message)
		}
		b.unread.Write(message.Result.Blob)
	}
	return b.unread.Read(into)
}

// verify reads a snapshot back, and holds it against the SHA-256 that etcd put at its end.
func verify(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	hash := sha256.New()
	if _, err := io.CopyN(hash, file, max(info.Size()-sha256.Size, 0)); err != nil {
		return err
	}
	sum, err := io.ReadAll(file)
	if err == nil && !bytes.Equal(sum, hash.Sum(nil)) {
		return fmt.Errorf("%s does not end with its own checksum, so it is cut short, damaged or no etcd snapshot", path)
	}
	return err
}

// rename lasts through a power cut.
func rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(to))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
