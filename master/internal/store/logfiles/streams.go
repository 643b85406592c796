package logfiles

import (
	"cmp"
	"errors"
	"path/filepath"
	"regexp"

	"github.com/nats-io/nats-server/v2/server"
	protobuf "google.golang.org/protobuf/proto"

	"orch/master/internal/store"
	"orch/proto"
)

var subjects = map[string]*regexp.Regexp{
	store.LogStream:  regexp.MustCompile(`^log\.(frame|checkpoint)$`),
	store.BlobStream: regexp.MustCompile(`^blob\.[0-9a-f]{64}\.[0-9]+$`),
}

func streamsPath(logDir string) string { return filepath.Join(logDir, "jetstream", "store", "streams") }

func streamFolder(logDir, name string) folder {
	return folder{filepath.Join(streamsPath(logDir), name), subjects[name]}
}

// stream is one as it is on disk.
type stream struct {
	folder
	contents
	config server.StreamConfig
	// keepFrom is where the last checkpoint lets the log begin.
	keepFrom uint64
}

func (f *Files) readStream(name string) (s stream, err error) {
	s.folder = streamFolder(f.Path(), name)
	s.contents, err = s.scan(func(r record) {
		var frame proto.Frame
		if string(r.subject) == store.CheckpointSubject && protobuf.Unmarshal(r.data, &frame) == nil {
			s.keepFrom = store.KeptFrom(r.sequence, &frame)
		}
	})
	// A crash may have come between the files of a stream that was being made.
	if err == nil && s.last > 0 {
		s.config, err = s.settings()
	}
	return s, err
}

// checkHead refuses a log that has lost its beginning or has a hole. Its replicas may have dropped all before floor.
func (s stream) checkHead(floor uint64) error {
	if needed := max(s.keepFrom, s.config.FirstSeq, floor, 1); s.last > 0 && s.from() > needed {
		return damaged(s.path, "messages before %d are missing, and all from %d on are needed", s.from(), needed)
	}
	return nil
}

func (s stream) checkEnd(last, wanted uint64) error {
	if last == 0 && wanted > 0 {
		return damaged(s.path, "its messages are missing")
	} else if last < wanted {
		return damaged(s.path, "its messages end at %d, and had reached %d", last, wanted)
	}
	return nil
}

func (f *Files) checkSingle(acknowledged uint64) error {
	s, err := f.readStream(store.LogStream)
	if err != nil {
		return err
	}
	// A log that is being made from a backup begins with a note that all before it is gone.
	if s.last > 0 {
		acknowledged = max(acknowledged, s.indexed())
	}
	if !exists(filepath.Join(f.dataDir, store.ExportFile)) {
		acknowledged = max(acknowledged, store.ImportedUpTo(s.config.Metadata))
	}
	return cmp.Or(s.flaw, s.checkEnd(s.last, acknowledged), s.checkHead(0))
}

// CheckNotEmpty is for a single master that is known to have had a log, and has passed Check.
func (f *Files) CheckNotEmpty() error {
	if f.Acknowledged() > 0 {
		return nil
	}
	return f.checkSingle(1)
}

func (f *Files) checkReplicas(groups map[string]group, running bool) error {
	for _, name := range []string{store.LogStream, store.BlobStream} {
		g, hasGroup := groups[name]
		err := f.checkReplica(name, g, running)
		if damage, is := errors.AsType[*Damage](err); is {
			damage.OnlyStreams = hasGroup
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkReplica holds a stream to its group's snapshot. It is synced only for those, and
// at a start JetStream cuts it back to the last one and applies Raft's entries again.
func (f *Files) checkReplica(name string, g group, running bool) error {
	s, err := f.readStream(name)
	if err != nil {
		return err
	}
	if s.last > 0 && g.last == 0 {
		return damaged(f.groupsPath(), "it has no Raft group for the stream %s", name)
	}
	snapshot := &server.StreamReplicatedState{}
	if len(g.snapshot) > 0 {
		if snapshot, err = server.DecodeStreamState(g.snapshot); err != nil {
			return err
		}
	}
	// Any file of a snapshot may have been deleted, and its hash guards it.
	last := s.reached()
	if name == store.LogStream {
		last = s.last
	}
	if s.flaw != nil && (running || last < snapshot.LastSeq || g.last == g.snapshotAt) {
		return s.flaw
	} else if s.flaw != nil {
		f.log.Warn().Msgf("%v. Raft's entries hold all from there on, and it is written again from them", s.flaw)
	}
	// A snapshot from the leader comes before its messages do. Only a start goes by the index:
	// JetStream leaves the old one in place when it empties a stream to apply Raft's entries again.
	var wanted uint64
	if g.applied >= g.snapshotAt {
		wanted = snapshot.LastSeq
	} else if !running {
		wanted = min(s.indexed(), snapshot.LastSeq)
	}
	if last == 0 && s.deleted >= wanted {
		return nil
	}
	if err := s.checkEnd(last, wanted); err != nil || name != store.LogStream {
		return err
	}
	floor := max(snapshot.FirstSeq, f.allowCut(s.keepFrom))
	// While it catches up it is told of what the leader has dropped, and gets the checkpoint that allows that only later.
	if !running || !g.current {
		floor = max(floor, s.deleted+1)
	}
	return s.checkHead(floor)
}
