package logfiles

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strconv"

	"orch/internal/daemon/datadir"
	"orch/master/internal/bus"
)

// MarkFile is beside the log's folder, so that it outlasts that.
const MarkFile = "log.mark"

// The mark is written over in place, which takes no room on a full disk, and one sector is never torn.
const markSize = 512

// mark says how far the log had come, which a log that has lost its end cannot. It is written after
// what it speaks of is on disk, and synced only later. So a power cut may leave it behind the log, but never ahead.
type mark struct {
	// Acknowledged is the last sequence of the log that anyone may have been told of.
	Acknowledged uint64 `json:"acknowledged"`
	// KeptFrom is where a checkpoint has let a replica begin. At a start JetStream may take that checkpoint back for a while.
	KeptFrom uint64             `json:"kept_from,omitempty"`
	Groups   map[string]promise `json:"groups,omitempty"`
}

// promise is what the other masters rely on this one to remember of a Raft group.
type promise struct {
	ballot
	// Index is of the last entry that it has taken, and Applied of the last that has reached the stream.
	Index   uint64 `json:"index"`
	Applied uint64 `json:"applied"`
	// current is as in bus.Progress, and is not stored.
	current bool
}

// kept returns the last entry that must still be there. A new leader may take back entries that were never committed, but no applied one.
func (p promise) kept(now ballot) uint64 {
	if now.Term > p.Term {
		return p.Applied
	}
	return p.Index
}

func (m mark) encode() []byte {
	text, _ := json.Marshal(m) // numbers and strings
	line := fmt.Appendf(nil, "%08x %s\n", crc32.ChecksumIEEE(text), text)
	return append(line, bytes.Repeat([]byte{'\n'}, max(markSize-len(line), 0))...)
}

func readMark(dataDir string) (m mark, err error) {
	path := filepath.Join(dataDir, MarkFile)
	file, err := readVital(path)
	if err != nil {
		return m, err
	}
	line, _, _ := bytes.Cut(file, []byte("\n"))
	sumText, text, _ := bytes.Cut(line, []byte(" "))
	sum, err := strconv.ParseUint(string(sumText), 16, 32)
	if err != nil || uint32(sum) != crc32.ChecksumIEEE(text) || json.Unmarshal(text, &m) != nil {
		return mark{}, damaged(path, "it does not match its checksum")
	}
	return m, nil
}

func (f *Files) noted() mark {
	f.mu.Lock()
	defer f.mu.Unlock()
	return mark{f.mark.Acknowledged, f.mark.KeptFrom, maps.Clone(f.mark.Groups)}
}

// allowCut notes where a checkpoint lets the log begin, and returns the latest such place.
func (f *Files) allowCut(keepFrom uint64) uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.mark.KeptFrom = max(f.mark.KeptFrom, keepFrom)
	return f.mark.KeptFrom
}

// Acknowledged returns the last sequence of the log that is known to have been acknowledged.
func (f *Files) Acknowledged() uint64 { return f.noted().Acknowledged }

// Acknowledge notes that the log has reached a sequence.
func (f *Files) Acknowledge(sequence uint64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.mark.Acknowledged = max(f.mark.Acknowledged, sequence)
	return f.write()
}

// Note is Acknowledge for a cluster, and notes the Raft groups too. It asks for them under its lock, so that no older answer is noted last.
func (f *Files) Note(acknowledged uint64, running func() map[string]bus.Progress) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.mark.Acknowledged = max(f.mark.Acknowledged, acknowledged)
	groups := running()
	for name := range f.mark.Groups {
		// JetStream has given up on a stream that it was making. That of a stream in use is missed at the next check.
		_, runs := groups[name]
		if _, err := os.Stat(f.groupFolder(name).path); !runs && len(groups) > 0 && errors.Is(err, fs.ErrNotExist) {
			delete(f.mark.Groups, name)
		}
	}
	for name, progress := range groups {
		earlier := f.mark.Groups[name]
		// From the file, since Raft's memory may be ahead of that.
		b, err := f.readBallot(f.groupFolder(name), earlier.ballot)
		if err != nil {
			b = earlier.ballot
			f.Suspect()
		}
		applied := max(progress.Applied, earlier.Applied)
		index := applied
		// Until this term's leader has given it an entry, that leader may take earlier ones back.
		if progress.Term >= b.Term {
			index = max(progress.Index, applied)
		}
		f.mark.Groups[name] = promise{b, index, applied, progress.Current}
	}
	return f.write()
}

// write needs the lock.
func (f *Files) write() (err error) {
	encoded := f.mark.encode()
	if bytes.Equal(encoded, f.written) {
		return nil
	}
	if f.file == nil {
		if f.file, err = os.OpenFile(filepath.Join(f.dataDir, MarkFile), os.O_WRONLY, 0); err != nil {
			return err
		}
	}
	if _, err := f.file.WriteAt(encoded, 0); err != nil {
		return err
	}
	f.written = encoded
	signal(f.unsynced)
	return nil
}

// Begin comes between a check that has passed and JetStream's start. It makes a mark, unless there is a sound one.
func (f *Files) Begin() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	stored, err := readMark(f.dataDir)
	if err != nil {
		return f.replaceMark()
	} else if stored.KeptFrom < f.mark.KeptFrom {
		return f.write()
	}
	return nil
}

// replaceMark needs the lock.
func (f *Files) replaceMark() error {
	if f.file != nil {
		_ = f.file.Close()
	}
	f.file, f.written = nil, nil
	return datadir.WriteFile(filepath.Join(f.dataDir, MarkFile), f.mark.encode())
}

// sync opens the file afresh, so that no commit waits for it. A mark that has been lost or damaged meanwhile is replaced.
func (f *Files) sync() error {
	if err := f.Begin(); err != nil {
		return err
	}
	file, err := os.Open(filepath.Join(f.dataDir, MarkFile))
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// Close syncs the mark.
func (f *Files) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file != nil {
		// At worst it is a little behind.
		_, _ = f.file.Sync(), f.file.Close()
	}
}

func signal(channel chan<- struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
