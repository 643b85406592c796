package master

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
	"github.com/nats-io/nats.go"

	"orch/internal/daemon/datadir"
	"orch/internal/daemon/idle"
	"orch/master/internal/backup"
	"orch/master/internal/store"
	"orch/master/internal/store/logfiles"
)

// A checkpoint may cut the log, or a snapshot be deleted, while it is read.
const backupTries = 3

// Backup has the master that is running in dataDir write all that it keeps to a
// file, which is replaced only once the new one has been read back whole.
func Backup(ctx context.Context, dataDir, path string) error {
	var first error
	for range backupTries {
		err := fetchBackup(ctx, dataDir, path)
		if err == nil {
			return nil
		}
		// A master that has found damage says so once, and is then gone.
		first = cmp.Or(first, err)
		if !errors.Is(err, backup.ErrUnfinished) {
			break
		}
	}
	return first
}

func fetchBackup(ctx context.Context, dataDir, path string) error {
	socket, err := openBackupSocket(dataDir)
	if err != nil {
		return fmt.Errorf("%w; give the master's --data-dir, as root or as its owner", err)
	}
	defer socket.folder.Close()
	if user := uint32(os.Geteuid()); user != 0 && user != socket.owner {
		return fmt.Errorf("only root and the owner of %s may take a backup", dataDir)
	}
	conn, err := net.DialUnix("unix", nil, socket.address)
	if err != nil {
		return fmt.Errorf("no master is running in %s; start it, or give its --data-dir", dataDir)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if !trusted(conn, socket.owner) {
		return fmt.Errorf("what answers for %s is run by neither root nor the folder's owner", dataDir)
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	size, err := io.Copy(file, conn)
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return errors.New("the master stopped before the backup was whole")
	} else if err := backup.Verify(archive); err != nil {
		return err
	} else if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return datadir.SyncDir(filepath.Dir(path))
}

// backupSocket is where a data folder's master offers backups. They hold every key, so it lies in that
// folder: an abstract name would also be open to root in any container on the host's network.
type backupSocket struct {
	folder *os.File
	// address is good while folder is open. The folder's own path may be too long for one.
	address *net.UnixAddr
	owner   uint32
}

func openBackupSocket(dataDir string) (backupSocket, error) {
	info, err := os.Stat(dataDir)
	if err != nil {
		return backupSocket{}, err
	}
	folder, err := os.Open(dataDir)
	address := &net.UnixAddr{Net: "unix", Name: fmt.Sprintf("/proc/self/fd/%d/backup.sock", folder.Fd())}
	return backupSocket{folder: folder, address: address, owner: info.Sys().(*syscall.Stat_t).Uid}, err
}

// trusted reports whether the other end is root or the data folder's owner.
func trusted(conn *net.UnixConn, owner uint32) (is bool) {
	raw, err := conn.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) {
		peer, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
		is = err == nil && (peer.Uid == 0 || peer.Uid == owner)
	}) == nil && is
}

func (c Config) backupSource(ctx context.Context, log *nats.Conn, files *logfiles.Files) backup.Source {
	source := backup.Source{Dir: c.DataDir, Warn: func(text string) { c.Log.Warn().Msg("backup: " + text) }}
	source.Export = func(to io.Writer) error {
		err := store.Export(ctx, log, to, len(c.Peers))
		// Afterwards, so that it vouches for all that has been read.
		if damage := files.Scrub(ctx); damage != nil {
			files.Suspect()
			return damage
		}
		return cmp.Or(err, c.checkKeys())
	}
	if len(c.Peers) > 0 {
		source.Shared = func() (*store.Blobs, error) { return store.OpenBlobs(ctx, log, len(c.Peers)) }
	}
	return source
}

// listenForBackups returns what answers Backup until its context ends.
func listenForBackups(config Config, log *nats.Conn, files *logfiles.Files) func(context.Context) error {
	var listener *net.UnixListener
	socket, err := openBackupSocket(config.DataDir)
	if err == nil {
		_ = os.Remove(socket.address.Name) // a crash leaves one
		listener, err = net.ListenUnix("unix", socket.address)
	}
	if err != nil {
		// Not every file system can hold a socket, and that must not keep the master down.
		_ = socket.folder.Close()
		config.Log.Error().Err(err).Msg("`orch-master backup` will not work until the master is restarted")
		return func(context.Context) error { return nil }
	}
	answer := func(ctx context.Context, conn *net.UnixConn) {
		defer conn.Close()
		if trusted(conn, socket.owner) {
			err := backup.Write(ctx, conn, config.backupSource(ctx, log, files))
			config.Log.Info().AnErr("failed", err).Msg("backup")
		}
	}
	return func(ctx context.Context) error {
		defer socket.folder.Close()
		defer listener.Close()
		context.AfterFunc(ctx, func() { _ = listener.Close() })
		for ctx.Err() == nil {
			if conn, err := listener.AcceptUnix(); err == nil {
				go answer(ctx, conn)
			} else {
				idle.Pause(ctx, retryPause)
			}
		}
		return nil
	}
}

// Restore fills an empty data folder from a backup. The master that then starts
// there may be a single one or part of a cluster. revocations are earlier data
// folders, or their lists of what was revoked.
func Restore(dataDir, path string, revocations []string) error {
	archive, err := zip.OpenReader(path)
	if errors.Is(err, zip.ErrFormat) {
		return fmt.Errorf("%s is not a whole backup; give a file that `orch-master backup` wrote", path)
	} else if err != nil {
		return err
	}
	defer archive.Close()
	if err := backup.Verify(&archive.Reader); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	unlock, err := datadir.Lock(dataDir, "master")
	if err != nil {
		return err
	}
	defer unlock()
	revoked, err := backup.GatherRevoked(dataDir, revocations)
	if err != nil {
		return err
	} else if err := backup.Extract(&archive.Reader, dataDir, revoked); err != nil {
		return err
	}
	return dropRevokedAdmin(filepath.Join(dataDir, adminKey), revoked)
}

// noteRevoked does not fail a revocation, which the log holds anyway.
func (d *daemon) noteRevoked(name string) {
	if err := d.revoked.Add(name); err != nil {
		d.Log.Error().Err(err).Msg("a restore would not carry this revocation over; take a new backup")
	}
}
