package fleet

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	protobuf "google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"orch/proto"
)

func TestFactsComeBackAsTheyWerePacked(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var f Fleet
		shared := bytes.Repeat(rapid.SliceOf(rapid.Byte()).Draw(t, "shared"), rapid.IntRange(0, 5000).Draw(t, "times"))
		var records []*proto.NodeFacts
		var packed []*facts
		for _, own := range rapid.SliceOfN(rapid.SliceOf(rapid.Byte()), 1, 5).Draw(t, "own") {
			record := &proto.NodeFacts{Id: "w1", Version: "1", Session: "s", Machine: "m", Grains: slices.Concat(own, shared, own)}
			records, packed = append(records, record), append(packed, f.pack(record))
		}
		for i, record := range records {
			require.True(t, protobuf.Equal(record, packed[i].unpack()))
		}
	})
}

func TestPackingKeepsEveryFieldOfTheFacts(t *testing.T) {
	require.Equal(t, 5, new(proto.NodeFacts).ProtoReflect().Descriptor().Fields().Len(), "add the new one to pack and unpack")
}
