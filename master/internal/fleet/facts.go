package fleet

import (
	"bytes"

	"github.com/klauspost/compress/s2"

	"orch/proto"
)

// facts is a node's proto.NodeFacts as memory holds it. The encoded grains are needed only to tell
// a repeat and for a checkpoint, and differ little within a fleet, so they are compressed against another node's.
type facts struct {
	id, version, session, machine string

	grains     []byte
	dictionary *s2.Dict // nil if the grains are as they came
}

func (f *Fleet) pack(record *proto.NodeFacts) *facts {
	if record == nil {
		return nil
	} else if f.firstGrains == nil {
		f.firstGrains = s2.MakeDict(bytes.Clone(record.Grains), nil)
	}
	packed := &facts{id: record.Id, version: record.Version, session: record.Session, machine: record.Machine, grains: record.Grains}
	if packed.dictionary = f.firstGrains; packed.dictionary != nil {
		packed.grains = bytes.Clone(packed.dictionary.Encode(nil, record.Grains))
	}
	return packed
}

func (f *facts) unpack() *proto.NodeFacts {
	if f == nil {
		return nil
	}
	record := &proto.NodeFacts{Id: f.id, Version: f.version, Session: f.session, Machine: f.machine, Grains: f.grains}
	if f.dictionary != nil {
		record.Grains, _ = f.dictionary.Decode(nil, f.grains) // It has never left memory.
	}
	return record
}

// These are empty for a node that has reported nothing.

func (f *facts) GetVersion() string { return f.orNone().version }
func (f *facts) GetSession() string { return f.orNone().session }
func (f *facts) GetMachine() string { return f.orNone().machine }

func (f *facts) orNone() *facts {
	if f == nil {
		return &facts{}
	}
	return f
}
