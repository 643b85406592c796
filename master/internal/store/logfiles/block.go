package logfiles

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"regexp"
	"slices"

	"github.com/minio/highwayhash"
)

// A record is: size(4) sequence(8) time(8) subject's size(2) subject [headers' size(4) headers] data checksum(8).
const (
	headSize      = 22
	sumSize       = 8
	largestRecord = 32 << 20
	// Flags in the size and in the sequence.
	hasHeaders = 1 << 31
	erased     = 1 << 63
	tombstone  = 1 << 62
	// Trying every bit takes time that grows with the square of a record's size.
	largestRepair = 16 << 10
)

var littleEndian = binary.LittleEndian

// record is a message, or a note that one is gone. It points into the bytes that it was decoded from.
type record struct {
	size     int
	sequence uint64
	// live is false for a tombstone, and for a sequence that was skipped.
	live          bool
	subject, data []byte
}

// checksum is JetStream's, which is keyed by the name of what it guards.
type checksum struct{ digest *highwayhash.Digest64 }

func newChecksum(name string) checksum {
	key := sha256.Sum256([]byte(name))
	digest, _ := highwayhash.NewDigest64(key[:]) // only a key of another size is refused
	return checksum{digest}
}

func (c checksum) of(parts ...[]byte) []byte {
	c.digest.Reset()
	for _, part := range parts {
		_, _ = c.digest.Write(part)
	}
	return c.digest.Sum(nil)
}

// open returns a file's content without the checksum at its end, if that is right.
func (c checksum) open(file []byte) (content []byte, whole bool) {
	end := len(file) - sumSize
	if end < 0 || !bytes.Equal(c.of(file[:end]), file[end:]) {
		return nil, false
	}
	return file[:end], true
}

// block is a file of records.
type block struct {
	path     string
	sum      checksum
	subjects *regexp.Regexp
}

// sizeOf returns the size that the record at the start of raw claims, or 0 if none can have that.
func sizeOf(raw []byte) int {
	if len(raw) < headSize {
		return 0
	}
	size := littleEndian.Uint32(raw) &^ hasHeaders
	if size < headSize+sumSize || size > largestRecord {
		return 0
	}
	return int(size)
}

// decode reads the record at the start of raw. The checksum leaves out the sizes of the subject
// and of the headers, so those are checked by what they enclose.
func (b block) decode(raw []byte) (r record, whole bool) {
	if r.size = sizeOf(raw); r.size == 0 || r.size > len(raw) {
		return r, false
	}
	body, subjectSize := raw[headSize:r.size-sumSize], int(littleEndian.Uint16(raw[20:]))
	if subjectSize > len(body) {
		return r, false
	}
	r.subject, body = body[:subjectSize], body[subjectSize:]
	r.data = body
	if littleEndian.Uint32(raw)&hasHeaders != 0 {
		if len(body) < 4 || uint64(littleEndian.Uint32(body)) > uint64(len(body)-4) {
			return r, false
		}
		headersSize := int(littleEndian.Uint32(body))
		body = body[4:]
		if end := bytes.Index(body, []byte("\r\n\r\n")); end < 0 || end+4 != headersSize {
			return r, false
		}
		r.data = body[headersSize:]
	}
	if !bytes.Equal(b.sum.of(raw[4:20], r.subject, body), raw[r.size-sumSize:r.size]) {
		return r, false
	}
	sequence := littleEndian.Uint64(raw[4:])
	r.sequence = sequence &^ (erased | tombstone)
	r.live = sequence == r.sequence && sequence != 0
	return r, !r.live || b.subjects.Match(r.subject)
}

// walk visits the records up to the first that is not whole, and returns the bytes from there on.
func (b block) walk(visit func(record)) (offset int, rest []byte, err error) {
	file, err := os.Open(b.path)
	if err != nil {
		return 0, nil, err
	}
	defer file.Close()
	reader := bufio.NewReader(file)
	for raw := []byte(nil); ; offset += len(raw) {
		// An error comes again at the next read.
		head, _ := reader.Peek(headSize)
		size := sizeOf(head)
		raw = slices.Grow(raw[:0], size)[:size]
		read, err := io.ReadFull(reader, raw)
		if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
			return offset, nil, err
		}
		r, whole := b.decode(raw[:read])
		if !whole {
			rest, err = io.ReadAll(reader)
			return offset, append(raw[:read], rest...), err
		}
		visit(r)
	}
}

// repair turns back one flipped bit of the record at the start of raw, if that makes it whole.
func (b block) repair(raw []byte) (record, bool) {
	suspect := headSize
	if size := sizeOf(raw); size <= largestRepair && size <= len(raw) {
		suspect = max(suspect, size)
	}
	for bit := range 8 * min(suspect, len(raw)) {
		raw[bit/8] ^= 1 << (bit % 8)
		if r, whole := b.decode(raw); whole {
			return r, true
		}
		raw[bit/8] ^= 1 << (bit % 8)
	}
	return record{}, false
}

// rescue visits all the records that can be had from raw, which it may change.
func (b block) rescue(raw []byte, visit func(record)) {
	for len(raw) > 0 {
		r, whole := b.decode(raw)
		if !whole {
			r, whole = b.repair(raw)
		}
		if whole {
			visit(r)
			raw = raw[r.size:]
		} else {
			raw = b.skip(raw)
		}
	}
}

// skip passes over a record that is beyond repair. Its own size is tried first, since a node's data may look like a record.
func (b block) skip(raw []byte) []byte {
	if size := sizeOf(raw); size > 0 && size <= len(raw) {
		if _, whole := b.decode(raw[size:]); whole || size == len(raw) {
			return raw[size:]
		}
	}
	for raw = raw[1:]; len(raw) > 0; raw = raw[1:] {
		// No sequence comes near 2^48, which spares most offsets a checksum.
		if sizeOf(raw) == 0 || littleEndian.Uint64(raw[4:])&^(erased|tombstone)>>48 != 0 {
			continue
		}
		if _, whole := b.decode(raw); whole {
			break
		}
	}
	return raw
}
