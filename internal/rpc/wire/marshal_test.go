package wire

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/salt/value"
	"orch/proto"
)

// FuzzMarshal holds Marshal and Unmarshal to the generated code.
func FuzzMarshal(f *testing.F) {
	scalars := value.NewList(nil, true, false, 0, -1<<63, 0.0, -2.5, "", "\xff", value.Bytes(""), value.Bytes("b"))
	for _, length := range []int{0, 120, 127, 128, 16_380, 16_384} {
		message, err := Encode(value.NewDict("text", strings.Repeat("x", length), 7, value.NewList(scalars, value.NewDict(), value.NewList())))
		require.NoError(f, err)
		data, err := protobuf.Marshal(message)
		require.NoError(f, err)
		f.Add(data)
		f.Add(data[:len(data)-1])
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var message proto.Value
		v, err := Unmarshal(data)
		if err != nil {
			if protobuf.Unmarshal(data, &message) == nil {
				require.Greater(t, len(data), 2*value.MaxDepth, "it is well formed, and too short to nest too deeply")
			}
			return
		}
		encoded, err := Encode(v)
		require.NoError(t, err)
		want, err := protobuf.Marshal(encoded)
		require.NoError(t, err)
		got, err := Marshal(v)
		require.NoError(t, err)
		require.Equal(t, string(want), string(got))
		// Protobuf merges a list that is given twice, which no encoder does.
		if protobuf.Unmarshal(data, &message) == nil && protobuf.Size(&message) == len(data) {
			require.Equal(t, value.Repr(Decode(&message)), value.Repr(v))
		}
	})
}
