package store

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/encoding/protodelim"

	"orch/proto"
)

// ExportFile is in a restored data folder, until the master's first start has imported it.
const ExportFile = "restored.log"

// What a stream that was made from a backup remembers of it.
const (
	exportID   = "orch.backup.id"
	exportLast = "orch.backup.last"
)

// Export writes the log as it stands, and then a record that says that it was restored.
func Export(ctx context.Context, conn *nats.Conn, to io.Writer, replicas int) (err error) {
	var l *log
	if replicas > 1 {
		l, err = openSharedLog(ctx, conn)
	} else {
		l, err = openLog(ctx, conn, diskTimeout, nil)
	}
	if err != nil {
		return err
	}
	return writeExport(to, max(l.first, 1), l.last, func(sequence uint64) (*proto.Frame, error) { return l.frame(ctx, sequence) })
}

func writeExport(to io.Writer, first, last uint64, read func(sequence uint64) (*proto.Frame, error)) error {
	if _, err := protodelim.MarshalTo(to, &proto.LogExport{Id: rand.Text(), First: first, Last: last + 1}); err != nil {
		return err
	}
	needed := uint64(1)
	for sequence := first; sequence <= last; sequence++ {
		frame, err := read(sequence)
		if err != nil {
			return err
		}
		if frame.Checkpoint && frame.Index+1 == frame.Count {
			needed = KeptFrom(sequence, frame)
		}
		if _, err := protodelim.MarshalTo(to, withChecksum(sequence, frame)); err != nil {
			return err
		}
	}
	if first > needed {
		return fmt.Errorf("the log begins at %d, and all from %d on is needed: %w", first, needed, ErrDamaged)
	}
	_, err := protodelim.MarshalTo(to, withChecksum(last+1, restoredMark()))
	return err
}

func restoredMark() *proto.Frame {
	var mark commit
	mark.add(&proto.Record{Kind: &proto.Record_Restored{Restored: true}})
	mark.add(&proto.Record{Kind: &proto.Record_Suspension{Suspension: true}})
	return mark.frame(0)
}

// ImportedUpTo returns the last sequence of the backup that a stream was made from, by its metadata, or 0.
func ImportedUpTo(metadata map[string]string) uint64 {
	last, _ := strconv.ParseUint(metadata[exportLast], 10, 64)
	return last
}

// Import makes the log from the export at path, if there is one, and then deletes that.
// Frames keep their sequences, since records name them. It goes on where it was cut
// short, and leaves alone a log that is already whole, so every master of a cluster may call it.
func Import(ctx context.Context, conn *nats.Conn, path string, replicas int) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	if err := importFrames(ctx, conn, bufio.NewReader(file), replicas); err != nil {
		return fmt.Errorf("restore the log from %s: %w", path, err)
	}
	return os.Remove(path)
}

func importFrames(ctx context.Context, conn *nats.Conn, from *bufio.Reader, replicas int) error {
	var export proto.LogExport
	if err := protodelim.UnmarshalFrom(from, &export); err != nil {
		return err
	}
	config, timeout := streamConfig(replicas), diskTimeout
	config.FirstSeq, config.Metadata = export.First, map[string]string{exportID: export.Id, exportLast: strconv.FormatUint(export.Last, 10)}
	if replicas > 1 {
		timeout = askAgainAfter
	}
	l, err := openLog(ctx, conn, timeout, &config)
	if err != nil {
		return err
	}
	origin := l.stream.CachedInfo().Config.Metadata
	if last := ImportedUpTo(origin); last == 0 {
		return errors.New("there is a log already, which came from no backup")
	} else if l.last >= last {
		return nil
	} else if origin[exportID] != export.Id {
		return errors.New("the cluster is being made from another backup")
	}
	if l.js, err = jetstream.New(conn, jetstream.WithDefaultTimeout(max(timeout, ClusterTimeout))); err != nil {
		return err
	}
	for sequence := export.First; sequence <= export.Last; sequence++ {
		var frame proto.Frame
		if err := protodelim.UnmarshalFrom(from, &frame); err != nil {
			return err
		} else if sequence <= l.last {
			continue
		}
		if err := verifyFrame(sequence, &frame); err != nil {
			return err
		}
		next := &frame
		if sequence == export.Last {
			next = restoredMark() // that of an earlier release suspends nothing
		}
		if err := l.append(ctx, sequence, next); err != nil {
			return err
		}
	}
	return nil
}
