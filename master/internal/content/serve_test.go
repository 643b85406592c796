package content

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/master/internal/fleet"
	"orch/proto"
)

func newNode(id string) *fleet.Node {
	return &fleet.Node{Key: &proto.Key{Id: id}, Grains: value.NewDict("id", id)}
}

func TestANodeGetsTheBytesThatItAsksFor(t *testing.T) {
	t.Parallel()
	l := newHost(t, map[string]string{
		"states/a": "0123", "states/b": "45", "states/empty": "", "states/c": "6789",
		"states/long": strings.Repeat("x", wire.PartSize), "pillar/secret.sls": "word: hunter2",
	}).start()
	id := pin(t, l).ID
	for name, c := range map[string]struct {
		request       *proto.FileRequest
		data, refusal string
	}{
		"a whole file":          {request: &proto.FileRequest{Path: "a"}, data: "0123"},
		"a part":                {request: &proto.FileRequest{Path: "a", Offset: 1, Size: 2}, data: "12"},
		"further files":         {request: &proto.FileRequest{Path: "a", Offset: 3, Size: 5, Further: []string{"b", "empty", "c"}}, data: "34567"},
		"more than a packet":    {request: &proto.FileRequest{Path: "long", Size: 1 << 40}, data: strings.Repeat("x", largestRead)},
		"an offset too far":     {request: &proto.FileRequest{Path: "a", Offset: 5}, refusal: "a has no offset 5"},
		"a negative size":       {request: &proto.FileRequest{Path: "a", Size: -1}, refusal: "malformed"},
		"a further one is gone": {request: &proto.FileRequest{Path: "a", Further: []string{"gone"}}, refusal: "gone: file does not exist"},
		"a pillar file":         {request: &proto.FileRequest{Path: "../pillar/secret.sls"}, refusal: "does not exist"},
	} {
		c.request.Snapshot = id
		response, err := l.File(c.request)
		if c.refusal != "" {
			require.ErrorContains(t, err, c.refusal, name)
			continue
		}
		require.NoError(t, err, name)
		assert.Equal(t, c.data, string(response.Data), name)
	}
}

// largePillarHost gives the nodes large* a pillar of so many files, each as large as a first allowance.
func largePillarHost(t *testing.T, files int) (*Library, *Snapshot) {
	t.Helper()
	h := newHost(t, map[string]string{
		"pillar/top.sls": "base: {'*': [own], 'large*': ['part*', ignore_missing: true]}",
		"pillar/own.sls": "own: {{ grains.id }}\nword: !secret hunter2",
	})
	for i := range files {
		h.write(fmt.Sprintf("pillar/part%d.sls", i), fmt.Sprintf("part%d: %s", i, strings.Repeat("x", firstAllowance)))
	}
	l := h.start()
	return l, pin(t, l)
}

func TestALargePillarArrivesWhole(t *testing.T) {
	t.Parallel()
	const files = 5
	l, snapshot := largePillarHost(t, files)
	response, err := l.Context(t.Context(), snapshot, newNode("large"), nil, nil)
	require.NoError(t, err)
	var sent proto.Pillar
	require.NoError(t, protobuf.Unmarshal(response.Pillar, &sent))
	require.Empty(t, sent.Error)
	assert.Equal(t, []string{"hunter2"}, sent.Secrets)
	data := wire.DecodeDict(sent.Data)
	assert.Equal(t, "large", data.At("own"))
	for i := range files {
		assert.Len(t, data.At(fmt.Sprint("part", i)), firstAllowance)
	}
	assert.True(t, l.rendering.large.TryAcquire(allAllowances), "it has given its allowances back")
}

func TestOnlyALargePillarWaitsForOtherLargeOnes(t *testing.T) {
	t.Parallel()
	l, snapshot := largePillarHost(t, 1)
	require.True(t, l.rendering.large.TryAcquire(allAllowances))
	small, err := l.PillarOf(t.Context(), snapshot)(newNode("small"))
	require.NoError(t, err)
	assert.Equal(t, "small", small.At("own"))

	ctx, cancel := context.WithTimeout(t.Context(), restless)
	defer cancel()
	_, err = l.PillarOf(ctx, snapshot)(newNode("large"))
	assert.ErrorContains(t, err, "deadline exceeded")
}

func TestOfAPillarThatDoesNotFitTheCacheOnlyTheHashIsKept(t *testing.T) {
	t.Parallel()
	l, snapshot := largePillarHost(t, 1)
	l.pillars.keep("other", &Pillar{Encoded: make([]byte, cachedBytes)})
	node := newNode("large")
	first, err := l.Context(t.Context(), snapshot, node, nil, nil)
	require.NoError(t, err)
	assert.Equal(t, cachedBytes, l.pillars.bytes)

	again, err := l.Context(t.Context(), snapshot, node, nil, nil)
	require.NoError(t, err)
	assert.Equal(t, first.Pillar, again.Pillar, "a node that has lost it gets it again")
	data, err := l.PillarOf(t.Context(), snapshot)(node)
	require.NoError(t, err)
	assert.Equal(t, "large", data.At("own"))

	// Rendering would now wait for ever.
	require.True(t, l.rendering.large.TryAcquire(allAllowances))
	held, err := l.Context(t.Context(), snapshot, node, nil, &proto.ContextRequest{PillarHash: first.PillarHash})
	require.NoError(t, err)
	assert.Equal(t, first.PillarHash, held.PillarHash)
	assert.Empty(t, held.Pillar)

	l.Forget(nil, "other")
	assert.Zero(t, l.pillars.bytes)
}
