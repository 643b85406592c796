// Package logfiles verifies the files in which JetStream keeps a master's log, and never writes to them.
//
// JetStream cuts a block off at its first bad record, takes what is missing as deleted, and tells other
// replicas so. It must therefore not start on files that have not been checked here.
package logfiles

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/rs/zerolog"
)

const (
	// Folder is JetStream's, in the data folder.
	Folder = "log"

	syncInterval = time.Second
	// A running master checks its files this often at most, and for a thousandth of the time.
	scrubInterval = time.Minute
	scrubShare    = 1000
	// JetStream changes files under a check, so only a finding that lasts counts.
	scrubTries = 4
	scrubPause = 100 * time.Millisecond
)

// Damage is a file or folder that is not as it was written.
type Damage struct {
	Path, What string
	// OnlyStreams means that Raft's own files are sound.
	OnlyStreams bool
}

func (d *Damage) Error() string { return d.Path + " is damaged: " + d.What }

func damaged(path, format string, args ...any) error {
	return &Damage{Path: path, What: fmt.Sprintf(format, args...)}
}

// Files is the log of one data folder, and its mark.
type Files struct {
	dataDir string
	members []string // of its cluster
	log     zerolog.Logger

	unsynced, suspected chan struct{}

	mu      sync.Mutex
	mark    mark
	file    *os.File // the mark's, once it has been written
	written []byte
}

// Open reads the mark. members are the names of a cluster's masters, or none.
func Open(dataDir string, members []string, log zerolog.Logger) *Files {
	f := &Files{dataDir: dataDir, members: members, log: log, unsynced: make(chan struct{}, 1), suspected: make(chan struct{}, 1)}
	var err error
	if f.mark, err = readMark(dataDir); err != nil && exists(f.Path()) {
		log.Warn().Msgf("%s is missing or unreadable, as it is at the first start after an upgrade, and is written again. "+
			"The log is checked, but a loss at its very end would not show this once", filepath.Join(dataDir, MarkFile))
	}
	if f.mark.Groups == nil {
		f.mark.Groups = map[string]promise{}
	}
	return f
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Path returns the folder for JetStream.
func (f *Files) Path() string { return filepath.Join(f.dataDir, Folder) }

// Check reads every file while JetStream is stopped. If they have lost anything, its error is a *Damage.
func (f *Files) Check() error { return f.check(false) }

// Scrub is Check while JetStream runs.
func (f *Files) Scrub(ctx context.Context) (err error) {
	for try := range scrubTries {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Duration(try) * scrubPause):
		}
		if err = f.check(true); err == nil {
			break
		}
	}
	return err
}

func (f *Files) check(running bool) (err error) {
	defer func() {
		if failure, is := errors.AsType[*fs.PathError](err); is && errors.Is(err, syscall.EIO) {
			err = damaged(failure.Path, "the disk cannot read it")
		}
	}()
	// The mark is taken first, since the files only get ahead of it.
	noted := f.noted()
	if len(f.members) == 0 {
		return f.checkSingle(noted.Acknowledged)
	}
	groups, err := f.checkGroups(noted.Groups)
	if err != nil {
		return err
	}
	return f.checkReplicas(groups, running)
}

// Suspect has Watch check the files now.
func (f *Files) Suspect() { signal(f.suspected) }

// Watch syncs the mark and checks the files from time to time, until ctx ends or it finds damage.
func (f *Files) Watch(ctx context.Context) error {
	scrub := time.NewTimer(scrubInterval)
	defer scrub.Stop()
	var syncDue <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-f.unsynced:
			if syncDue == nil {
				syncDue = time.After(syncInterval)
			}
		case <-syncDue:
			syncDue = nil
			if err := f.sync(); err != nil {
				return fmt.Errorf("note how far the log has come: %w", err)
			}
		case <-f.suspected:
			scrub.Reset(0)
		case <-scrub.C:
			began := time.Now()
			if err := f.Scrub(ctx); IsDamage(err) {
				return err
			} else if err != nil && ctx.Err() == nil {
				f.log.Warn().Err(err).Msg("the log's files could not be checked")
			}
			scrub.Reset(max(scrubInterval, scrubShare*time.Since(began)))
		}
	}
}

// IsDamage reports whether err is, or wraps, a *Damage.
func IsDamage(err error) bool {
	_, is := errors.AsType[*Damage](err)
	return is
}
