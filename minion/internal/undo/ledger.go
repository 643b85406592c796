package undo

import (
	"fmt"
	"os"
	"strconv"
	"strings"
)

// The ledger has a line for each of the latest jobs, so that one which changed nothing
// is told from one whose record is gone. It costs a job two small writes, and no sync.
// A line starts with a mark, which is changed in place, as works on a full disk too.
const (
	// markRecorded is the first mark of a job of states, since no crash can make it untrue.
	markRecorded  = '+'
	markUnchanged = '='
	// markFunction is for a function that says nothing of what it changes.
	markFunction = '!'
	// markIncomplete is for a job with changes that are not in its record.
	markIncomplete = '?'

	// A ledger of this size, about 10,000 jobs, replaces the one before it.
	ledgerSize = 256 << 10
)

type ledger struct {
	name string
	file *os.File
	size int64
}

func (l *ledger) open() error {
	file, err := os.OpenFile(l.name, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		_ = file.Close()
		return err
	}
	l.file, l.size = file, info.Size()
	return nil
}

// rotate may be called only while no job's mark is still to change.
func (l *ledger) rotate() {
	if l.size > ledgerSize && os.Rename(l.name, l.name+".old") == nil {
		l.close()
	}
}

func (l *ledger) close() {
	if l.file != nil {
		_ = l.file.Close()
	}
	l.file, l.size = nil, 0
}

// add returns where the job's mark is, or -1 if it has none. The job then counts as no longer kept.
func (l *ledger) add(mark byte, job, function string) int64 {
	if l.file == nil && l.open() != nil {
		return -1
	}
	// The newline comes first, so that a line which was cut short spoils no other.
	line := fmt.Appendf(nil, "\n%c%q %.80q", mark, job, function)
	at := l.size
	if _, err := l.file.WriteAt(line, at); err != nil {
		return -1
	}
	l.size += int64(len(line))
	return at + 1
}

func (l *ledger) set(at int64, mark byte) {
	if at < 0 || l.file == nil && l.open() != nil {
		return
	}
	if _, err := l.file.WriteAt([]byte{mark}, at); err == nil && mark == markIncomplete {
		_ = l.file.Sync() // Nothing is left to try.
	}
}

// find returns a job's mark, or 0, and its function. at is -1 unless it is in the latest ledger.
func (l *ledger) find(job string) (mark byte, function string, at int64) {
	for _, name := range []string{l.name, l.name + ".old"} {
		data, _ := os.ReadFile(name) // One that cannot be read knows no job.
		key := strconv.Quote(job) + " "
		start := strings.LastIndex(string(data), key)
		if start < 1 {
			continue
		}
		quoted, _, _ := strings.Cut(string(data[start+len(key):]), "\n")
		function, _ = strconv.Unquote(quoted)
		if at = int64(start - 1); name != l.name {
			at = -1
		}
		return data[start-1], function, at
	}
	return 0, "", -1
}
