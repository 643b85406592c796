package logfiles

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	idSize = 8
	// A term that has risen by more since it was last noted did not get there by elections.
	mostElections = 1 << 20
)

var noSubject = regexp.MustCompile(`^$`)

// group is a Raft group as it is on disk.
type group struct {
	// stream is empty for the group that keeps the list of streams.
	stream string
	// snapshot is the state at the index snapshotAt.
	snapshot   []byte
	snapshotAt uint64
	// last is the index of its last entry.
	last uint64
	// applied is the index that is known to have reached the stream.
	applied uint64
	// current means that it runs, and is not catching up.
	current bool
}

func (f *Files) groupsPath() string { return filepath.Join(f.Path(), "jetstream", "system", "_js_") }

func (f *Files) groupFolder(name string) folder {
	return folder{filepath.Join(f.groupsPath(), name), noSubject}
}

// checkGroups returns the groups by their streams. One that was never noted, and has no entry, has promised nothing.
func (f *Files) checkGroups(noted map[string]promise) (map[string]group, error) {
	entries, err := os.ReadDir(f.groupsPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	for name := range noted {
		names = append(names, name)
	}
	slices.Sort(names)
	groups := map[string]group{}
	for _, name := range slices.Compact(names) {
		g, err := f.checkGroup(f.groupFolder(name), noted[name])
		if err != nil {
			return nil, err
		}
		if g.last >= groups[g.stream].last {
			groups[g.stream] = g
		}
	}
	return groups, nil
}

func (f *Files) checkGroup(dir folder, promised promise) (g group, err error) {
	if g.snapshot, g.snapshotAt, err = readSnapshot(dir); err != nil {
		return g, err
	}
	entries, err := dir.scan(func(record) {})
	g.last = max(g.snapshotAt, entries.last)
	g.applied, g.current = promised.Applied, promised.current
	switch {
	case err != nil:
		return g, err
	case entries.flaw != nil:
		return g, entries.flaw
	case entries.from() > g.snapshotAt+1:
		return g, damaged(dir.path, "Raft's entries before %d are missing, and its snapshot ends at %d", entries.from(), g.snapshotAt)
	case g.last == 0 && promised.Term == 0:
		return g, nil
	}
	config, err := dir.settings()
	if err != nil {
		return g, err
	}
	g.stream = config.Metadata["stream"]
	if err := f.checkMembers(filepath.Join(dir.path, "peers.idx")); err != nil {
		return g, err
	}
	now, err := f.readBallot(dir, promised.ballot)
	if kept := promised.kept(now); err == nil && g.last < kept {
		err = damaged(dir.path, "Raft's entries end at %d, and it had taken %d", g.last, kept)
	}
	return g, err
}

// readSnapshot returns the state in the latest one, which is: term(8) index(8) members' size(4) members state checksum(8).
func readSnapshot(dir folder) (state []byte, at uint64, err error) {
	entries, err := os.ReadDir(filepath.Join(dir.path, "snapshots"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, err
	}
	var path string
	var latest []uint64
	for _, entry := range entries {
		var term, index uint64
		_, err := fmt.Sscanf(entry.Name(), "snap.%d.%d", &term, &index)
		if err == nil && !strings.HasSuffix(entry.Name(), ".tmp") && slices.Compare([]uint64{term, index}, latest) > 0 {
			path, latest = filepath.Join(dir.path, "snapshots", entry.Name()), []uint64{term, index}
		}
	}
	if path == "" {
		return nil, 0, nil
	}
	file, err := readVital(path)
	if err != nil {
		return nil, 0, err
	}
	content, whole := newChecksum(dir.name()).open(file)
	if !whole || len(content) < 20 {
		return nil, 0, damaged(path, "it does not match its checksum")
	}
	return content[min(20+int(littleEndian.Uint32(content[16:])), len(content)):], littleEndian.Uint64(content[8:]), nil
}

// isMember reports whether Raft knows one of the masters by this ID.
func (f *Files) isMember(id []byte) bool {
	const digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	return slices.ContainsFunc(f.members, func(name string) bool {
		sum := sha256.Sum256([]byte(name))
		for i := range idSize {
			sum[i] = digits[int(sum[i])%len(digits)]
		}
		return string(sum[:idSize]) == string(id)
	})
}

// checkMembers reads the file from which Raft counts its majority. It has no checksum: size(4) count(4) IDs flags(2).
func (f *Files) checkMembers(path string) error {
	file, err := readVital(path)
	if err != nil {
		return err
	}
	wrong := damaged(path, "it does not list this cluster's masters")
	if len(file) < 10 {
		return wrong
	}
	size, count, ids := int(littleEndian.Uint32(file)), int(littleEndian.Uint32(file[4:])), file[8:len(file)-2]
	// While a cluster is founded, its size is that of the masters that are known so far.
	if len(ids) != count*idSize || size != len(f.members) && size != count {
		return wrong
	}
	for id := range slices.Chunk(ids, idSize) {
		if !f.isMember(id) {
			return wrong
		}
	}
	return nil
}

// ballot is the latest election that a master has heard of, and whom it voted for.
type ballot struct {
	Term uint64 `json:"term"`
	Vote string `json:"vote"`
}

// readBallot refuses one that cannot have followed the earlier. Its file has no checksum: term(8) ID(8).
func (f *Files) readBallot(dir folder, earlier ballot) (b ballot, err error) {
	path := filepath.Join(dir.path, "tav.idx")
	file, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && earlier.Term == 0:
		return b, nil
	case errors.Is(err, fs.ErrNotExist):
		return b, damaged(path, "it is missing")
	case err != nil:
		return b, err
	case len(file) != 8 && (len(file) != 8+idSize || !f.isMember(file[8:])):
		return b, damaged(path, "it holds no term and vote")
	}
	b = ballot{littleEndian.Uint64(file), string(file[8:])}
	switch {
	case b.Term < earlier.Term || earlier.Term > 0 && b.Term > earlier.Term+mostElections:
		return b, damaged(path, "its term is %d, and was %d", b.Term, earlier.Term)
	case b.Term == earlier.Term && earlier.Vote != "" && b.Vote != earlier.Vote:
		return b, damaged(path, "it lacks the vote that this master gave in term %d", b.Term)
	}
	return b, nil
}
