package work

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/minion/internal/cache"
	"orch/minion/internal/hooks"
	"orch/minion/internal/uplink"
	"orch/proto"
)

// answering is a master that gives every call the same bytes.
type answering []byte

func (a answering) Call(_ context.Context, _ wire.Method, _, response protobuf.Message) error {
	return protobuf.Unmarshal(a, response)
}

func (a answering) Download(context.Context, int64, func(int64, int64) *proto.FileRequest, io.Writer) error {
	return wire.ErrShort
}

func (answering) Window() int64 { return 0 }

// FuzzOrders gives a minion any order, and any pillar and manifest for it. Only the function is not the input's, so nothing can change this machine.
func FuzzOrders(f *testing.F) {
	functions := []string{"test.arg", "pillar.items", "pillar.get", "pillar.filter_by", "match.compound"}
	encode := func(message protobuf.Message) []byte {
		data, err := protobuf.Marshal(message)
		require.NoError(f, err)
		return data
	}
	call, err := wire.NewCall("", []any{"a:b"}, value.NewDict())
	require.NoError(f, err)
	pillar, err := wire.Encode(value.NewDict("a", value.NewDict("b", value.NewList("word", 1.5))))
	require.NoError(f, err)
	answer := encode(&proto.ContextResponse{
		ManifestHash: "m", Manifest: encode(&proto.Manifest{Files: []*proto.File{{Path: "a/b.sls", Hash: "h"}}}),
		PillarHash: "p", Pillar: encode(&proto.Pillar{Data: pillar, Secrets: []string{"word"}}), NodeGroups: map[string]string{"g": "w*"},
	})
	for which := range uint8(len(functions)) {
		f.Add(which, encode(&proto.Order{Kind: &proto.Order_Offer{Offer: &proto.Offer{Job: "J", Call: call, Snapshot: "s"}}}), answer)
	}
	f.Add(uint8(0), encode(&proto.Order{Kind: &proto.Order_Kill{Kill: "J"}}), answer)
	dir := f.TempDir()
	machine := NewMachine()
	store, err := machine.Grains.Open("w1", dir, dir)
	require.NoError(f, err)
	record, err := hooks.Open(filepath.Join(dir, "hooks"), true)
	require.NoError(f, err)
	w, err := New(Config{ID: "w1", Hooks: record, Uplink: uplink.New(uplink.Config{}), Grains: store, Runner: machine.Runner}, nil)
	require.NoError(f, err)
	w.Hello()
	f.Fuzz(func(t *testing.T, which uint8, data, answer []byte) {
		var order proto.Order
		if protobuf.Unmarshal(data, &order) != nil {
			return
		}
		if offer := order.GetOffer(); offer != nil {
			offer.Call = cmp.Or(offer.Call, &proto.Call{})
			offer.Call.Function = functions[int(which)%len(functions)]
			w.Cache, err = cache.Open(filepath.Join(dir, "files"), answering(answer))
			require.NoError(t, err)
			j := w.hold(offer)
			defer w.release(j)
			// If this machine's grains change, the job waits for a master to tell.
			defer time.AfterFunc(time.Second, j.kill).Stop()
			result, _ := w.execute(j)
			require.NotContains(t, string(result.Return), "crashed, which is a fault in orch")
		}
		w.Order(&order)
	})
}
