// Package journal is what a minion remembers of its jobs across a crash: which
// it has started, and the results that the master has not yet stored.
package journal

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/daemon/datadir"
	"orch/proto"
)

// Each entry follows its length and its CRC-32.
const headerSize = 8

// Journal is an append-only file, emptied whenever nothing is owed.
type Journal struct {
	mu   sync.Mutex
	file *os.File
	size int64
	owed map[string]bool

	// Damaged counts the entries that Open could not read. What they said is unknown, so the
	// master calls their jobs interrupted. It never gives a second go-ahead, whatever is lost here.
	Damaged int
}

// Open returns the journal at path, and the results that are still to be
// delivered. A job that was started and has no result was interrupted.
func Open(path string) (*Journal, []*proto.Result, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, nil, err
	}
	data, err := io.ReadAll(file)
	results, intact, damaged := replay(data)
	// What follows the last whole entry is a write that a crash cut short.
	if err == nil {
		err = errors.Join(file.Truncate(intact), datadir.SyncDir(filepath.Dir(path)))
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	journal := &Journal{file: file, size: intact, owed: map[string]bool{}, Damaged: damaged}
	for _, result := range results {
		journal.owed[result.Job] = true
	}
	return journal, results, nil
}

// replay goes on after an entry whose length is sound, since each stands by itself.
func replay(data []byte) (results []*proto.Result, intact int64, damaged int) {
	without := func(job string) []*proto.Result {
		return slices.DeleteFunc(results, func(result *proto.Result) bool { return result.Job == job })
	}
	for rest := data; len(rest) > 0; {
		if len(rest) < headerSize {
			return results, intact, damaged + 1
		}
		length, sum := int(binary.BigEndian.Uint32(rest)), binary.BigEndian.Uint32(rest[4:])
		if length == 0 || length > len(rest)-headerSize {
			return results, intact, damaged + 1
		}
		body := rest[headerSize : headerSize+length]
		rest = rest[headerSize+length:]
		var entry proto.JournalEntry
		if crc32.ChecksumIEEE(body) != sum || protobuf.Unmarshal(body, &entry) != nil {
			damaged++
			continue
		}
		switch kind := entry.Kind.(type) {
		case *proto.JournalEntry_Started:
			results = append(results, &proto.Result{Job: kind.Started, Status: proto.NodeStatus_NODE_STATUS_INTERRUPTED})
		case *proto.JournalEntry_Finished:
			results = append(without(kind.Finished.Job), kind.Finished)
		case *proto.JournalEntry_Stored:
			results = without(kind.Stored)
		}
		intact = int64(len(data) - len(rest))
	}
	return results, intact, damaged
}

// Started is on disk before the job runs.
func (j *Journal) Started(job string) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.owed[job] = true
	return j.appendSynced(&proto.JournalEntry{Kind: &proto.JournalEntry_Started{Started: job}})
}

// Finished is on disk before the result is sent.
func (j *Journal) Finished(result *proto.Result) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.appendSynced(&proto.JournalEntry{Kind: &proto.JournalEntry_Finished{Finished: result}})
}

// Stored forgets a job. It is not synced: if it is lost, the result is only sent once more.
func (j *Journal) Stored(job string) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if delete(j.owed, job); len(j.owed) > 0 {
		return j.append(&proto.JournalEntry{Kind: &proto.JournalEntry_Stored{Stored: job}})
	}
	j.size = 0
	return j.file.Truncate(0)
}

func (j *Journal) appendSynced(entry *proto.JournalEntry) error {
	if err := j.append(entry); err != nil {
		return err
	}
	return j.file.Sync()
}

// append writes at the end of the last whole entry, so one that a full disk cut short is written over.
func (j *Journal) append(entry *proto.JournalEntry) error {
	data, err := protobuf.MarshalOptions{}.MarshalAppend(make([]byte, headerSize), entry)
	if err != nil {
		return err
	}
	binary.BigEndian.PutUint32(data, uint32(len(data)-headerSize))
	binary.BigEndian.PutUint32(data[4:], crc32.ChecksumIEEE(data[headerSize:]))
	if _, err := j.file.WriteAt(data, j.size); err != nil {
		return err
	}
	j.size += int64(len(data))
	return nil
}

// Close closes the file.
func (j *Journal) Close() error { return j.file.Close() }
