package logfiles

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

// folder is where JetStream keeps a stream, or the entries of a Raft group.
type folder struct {
	path     string
	subjects *regexp.Regexp
}

func (f folder) name() string { return filepath.Base(f.path) }

// blocks returns them in order. A purge that a crash cut short has left the ones that count in another place.
func (f folder) blocks() (blocks []block, err error) {
	for _, place := range []string{"__new_msgs__", "msgs"} {
		entries, err := os.ReadDir(filepath.Join(f.path, place))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		var numbers []int
		for _, entry := range entries {
			name, isBlock := strings.CutSuffix(entry.Name(), ".blk")
			if number, err := strconv.Atoi(name); isBlock && err == nil {
				numbers = append(numbers, number)
			}
		}
		slices.Sort(numbers)
		for _, number := range numbers {
			path := filepath.Join(f.path, place, fmt.Sprint(number, ".blk"))
			blocks = append(blocks, block{path, newChecksum(fmt.Sprint(f.name(), "-", number)), f.subjects})
		}
		if len(blocks) > 0 {
			break
		}
	}
	return blocks, nil
}

// contents is what a folder holds, as far as its first flaw.
type contents struct {
	// The last unbroken run of messages.
	first, last uint64
	// deleted is the highest sequence that is noted as gone.
	deleted uint64
	// flaw names the first record that is not whole, unless that is an append which was cut short.
	flaw error
}

// from returns the sequence before which something is missing or has been deleted.
func (c contents) from() uint64 { return max(c.first, c.deleted+1) }

// reached returns the last sequence that has been given out.
func (c contents) reached() uint64 { return max(c.last, c.deleted) }

// scan verifies every record, and visits the messages.
func (f folder) scan(visit func(record)) (c contents, err error) {
	blocks, err := f.blocks()
	if err != nil {
		return c, err
	}
	var torn error
	for _, b := range blocks {
		offset, rest, err := b.walk(func(r record) {
			if !r.live {
				c.deleted = max(c.deleted, r.sequence)
			} else if torn == nil && r.sequence > c.last {
				if c.first == 0 || r.sequence != c.last+1 {
					c.first = r.sequence
				}
				c.last = r.sequence
				visit(r)
			}
		})
		if err != nil {
			return c, err
		}
		if torn != nil && offset+len(rest) > 0 {
			c.flaw = torn
			break
		}
		if len(rest) == 0 {
			continue
		}
		torn = damaged(b.path, "the record at byte %d does not match its checksum", offset)
		if !b.endsTorn(rest) {
			c.flaw = torn
			break
		}
	}
	return c, nil
}

// endsTorn reports whether the rest of a block may be an append that was cut short, in which no message is or ever was whole.
func (b block) endsTorn(rest []byte) bool {
	if _, flipped := b.repair(rest); flipped {
		return false
	}
	torn := true
	b.rescue(b.skip(rest), func(r record) { torn = torn && !r.live })
	return torn
}

// settings returns the folder's configuration. JetStream ignores a stream whose own is damaged, and makes a new one in its place.
func (f folder) settings() (config server.StreamConfig, err error) {
	path, sumPath := filepath.Join(f.path, server.JetStreamMetaFile), filepath.Join(f.path, server.JetStreamMetaFileSum)
	text, err := readVital(path)
	if err != nil {
		return config, err
	}
	sum, err := readVital(sumPath)
	if err != nil {
		return config, err
	}
	if !bytes.Equal(sum, hex.AppendEncode(nil, newChecksum(f.name()).of(text))) {
		return config, damaged(path, "it does not match %s", sumPath)
	}
	return config, json.Unmarshal(text, &config)
}

// indexed returns the last sequence by the folder's index, or 0. JetStream rebuilds an index that is damaged or lost,
// but takes messages that a sound one names, and the blocks lack, as deleted.
func (f folder) indexed() (last uint64) {
	file, _ := os.ReadFile(filepath.Join(f.path, "msgs", "index.db"))
	index, whole := newChecksum(f.name()).open(file)
	if !whole || len(index) < 2 {
		return 0
	}
	// After its version come the messages, their bytes, the first sequence, its time, and the last.
	fields := bytes.NewReader(index[2:])
	for range 5 {
		last, _ = binary.ReadUvarint(fields)
	}
	return last
}

// readVital reads a file that must be there.
func readVital(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, damaged(path, "it is missing")
	}
	return data, err
}
