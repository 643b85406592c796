package undo

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// DefaultLimit is how many bytes a store may hold.
	DefaultLimit = 1 << 30
	keptJobs     = 200
	// No other job pushes out the record of one under confirm or rollback for this long.
	protection = 6 * time.Hour

	recordSuffix = ".record"
)

// Store is the records of a minion's latest jobs. It touches the disk only once it is used.
type Store struct {
	dir   string
	limit int64
	kinds map[string]*Kind

	mu     sync.Mutex
	ledger ledger
	// jobs is oldest first, and nil until a job has changed something.
	jobs []*kept
}

// kept is a job in the store: the file NAME.record, and the folder NAME if contents did not fit in that.
type kept struct {
	number         int
	protectedUntil int64
	job            string
	size           int64
}

func (k *kept) name() string {
	return fmt.Sprintf("%010d-%d-%s", k.number, k.protectedUntil, url.PathEscape(k.job))
}

// NewStore returns the store in dir, which holds at most limit bytes, and can put back subjects of these kinds.
func NewStore(dir string, limit int64, kinds []*Kind) *Store {
	s := &Store{dir: dir, limit: limit, kinds: map[string]*Kind{}, ledger: ledger{name: filepath.Join(dir, "jobs")}}
	for _, kind := range kinds {
		s.kinds[kind.Name] = kind
	}
	return s
}

// Close closes its files.
func (s *Store) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ledger.close()
}

func (s *Store) folder(k *kept) string { return filepath.Join(s.dir, k.name()) }

// note adds a job to the ledger. The caller holds mu.
func (s *Store) note(mark byte, job, function string) int64 {
	if s.ledger.file == nil {
		_ = os.Mkdir(s.dir, 0o700) // Whatever needs it says why it is missing.
	}
	return s.ledger.add(mark, job, function)
}

// NoteRead remembers a job that only reads, so that to undo it is no error.
func (s *Store) NoteRead(job string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.note(markUnchanged, job, "")
}

// load lists the jobs, once. The caller holds mu.
func (s *Store) load() error {
	if s.jobs != nil {
		return nil
	}
	entries, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	s.jobs = []*kept{}
	for _, entry := range entries {
		name, isRecord := strings.CutSuffix(entry.Name(), recordSuffix)
		k := &kept{}
		if _, err := fmt.Sscanf(name, "%10d-%d-%s", &k.number, &k.protectedUntil, &k.job); err != nil {
			continue
		}
		k.job, _ = url.PathUnescape(k.job)
		if isRecord {
			k.size = sizeOf(s.folder(k))
			s.jobs = append(s.jobs, k)
		} else if _, err := os.Lstat(s.folder(k) + recordSuffix); errors.Is(err, os.ErrNotExist) {
			s.drop(k) // A crash cut its removal short.
		}
	}
	return nil
}

func sizeOf(folder string) (size int64) {
	if info, err := os.Stat(folder + recordSuffix); err == nil {
		size = info.Size()
	}
	entries, _ := os.ReadDir(folder) // Most jobs have none.
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			size += info.Size()
		}
	}
	return size
}

// drop removes the record first, so that none is left without its contents. The caller holds mu.
func (s *Store) drop(k *kept) {
	if err := os.Remove(s.folder(k) + recordSuffix); err == nil || errors.Is(err, os.ErrNotExist) {
		_ = os.RemoveAll(s.folder(k)) // The next start tries again.
	}
	s.jobs = slices.DeleteFunc(s.jobs, func(other *kept) bool { return other == k })
}

// find returns a job that has a record, or nil. The caller holds mu.
func (s *Store) find(job string) (*kept, error) {
	err := s.load()
	for _, k := range slices.Backward(s.jobs) {
		if k.job == job {
			return k, nil
		}
	}
	return nil, err
}

// add starts a job's record. The caller holds mu.
func (s *Store) add(job string, protected bool) (*kept, *record, error) {
	if err := errors.Join(os.MkdirAll(s.dir, 0o700), s.load()); err != nil {
		return nil, nil, err
	}
	k := &kept{job: job}
	if len(s.jobs) > 0 {
		k.number = s.jobs[len(s.jobs)-1].number + 1
	}
	if protected {
		k.protectedUntil = time.Now().Add(protection).Unix()
	}
	file, err := os.OpenFile(s.folder(k)+recordSuffix, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, nil, err
	}
	s.jobs = append(s.jobs, k)
	return k, &record{file: file}, nil
}

func (k *kept) protected() bool { return time.Now().Unix() < k.protectedUntil }

// trim drops the jobs that are not among the latest. The caller holds mu.
func (s *Store) trim() {
	for _, k := range slices.Clone(s.jobs[:max(0, len(s.jobs)-keptJobs)]) {
		if !k.protected() {
			s.drop(k)
		}
	}
}

// reserve makes room for size more bytes of a job, by dropping the oldest others. It drops none in vain. The caller holds mu.
func (s *Store) reserve(own *kept, size int64) error {
	var used, fixed int64
	for _, k := range s.jobs {
		if used += k.size; k == own || k.protected() {
			fixed += k.size
		}
	}
	var system unix.Statfs_t
	if err := unix.Statfs(s.dir, &system); err != nil {
		return err
	}
	// Whoever deletes files to make room must get some.
	room := min(s.limit, (int64(system.Bavail)*int64(system.Bsize)+used)/2) //nolint:unconvert // Its type differs among machines.
	switch {
	case fixed+size <= room:
	case room < s.limit:
		return fmt.Errorf("it takes %s, and the disk of %s is too full", inMiB(size), s.dir)
	default:
		return fmt.Errorf("it takes %s, and %s of the minion's undo-limit of %s are left", inMiB(size), inMiB(max(0, room-fixed)), inMiB(room))
	}
	for _, k := range slices.Clone(s.jobs) {
		if used+size > room && k != own && !k.protected() {
			used -= k.size
			s.drop(k)
		}
	}
	own.size += size
	return nil
}

func inMiB(size int64) string { return fmt.Sprintf("%.1f MiB", float64(size)/(1<<20)) }
