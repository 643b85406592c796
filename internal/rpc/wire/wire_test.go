package wire

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"orch/internal/salt/value"
)

func TestAValueCrossesTheBusUnchanged(t *testing.T) {
	sent := value.NewDict("z", nil, 80, false, "a", value.NewList(-1, 1.0, "", "\xff", value.Bytes("b"), value.NewDict(), value.NewList()))
	data, err := Marshal(sent)
	require.NoError(t, err)
	got, err := Unmarshal(data)
	require.NoError(t, err)
	assert.Equal(t, value.Repr(sent), value.Repr(got))
	assert.True(t, value.Equal(sent, got))
}

func TestTheDeepestValueThatIsSentCanBeRead(t *testing.T) {
	var nested any = "x"
	for range value.MaxDepth {
		nested = value.NewList(nested)
	}
	data, err := Marshal(nested)
	require.NoError(t, err)
	_, err = Unmarshal(data)
	require.NoError(t, err)
	_, err = Marshal(value.NewList(nested))
	assert.ErrorIs(t, err, value.ErrTooDeep)
}

func TestAValueWithMoreMembersThanCanBeSentIsNotDecoded(t *testing.T) {
	vast := protowire.AppendBytes(protowire.AppendTag(nil, listField, protowire.BytesType), bytes.Repeat([]byte("\x0a\x00"), maxMembers+1))
	_, err := Unmarshal(vast)
	assert.ErrorContains(t, err, "members")
}

func TestASubjectNamesItsSender(t *testing.T) {
	sender := Peer{Node, "w1.example.com"}
	peer, method, ok := ParseUp(sender.Up("control.job.result"))
	assert.True(t, ok)
	assert.Equal(t, sender, peer)
	assert.Equal(t, JobResult, method)
	assert.NotContains(t, sender.Inbox(), Peer{Node, "w1"}.Down(""), "w1's permissions must not cover w1.example.com")
}

func TestCheckAddress(t *testing.T) {
	for _, address := range []string{"master", "master.example.com:1", "10.0.0.1", "::1", "[::1]:4505"} {
		assert.NoError(t, CheckAddress(address), address)
	}
	for _, address := range []string{"", ":4505", "master:", "master:port", "nats://master:4505", "a b"} {
		assert.Error(t, CheckAddress(address), address)
	}
}
