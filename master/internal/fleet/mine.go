package fleet

import (
	"bytes"
	"fmt"

	"orch/internal/rpc/wire"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/master/internal/store"
	"orch/proto"
)

// MaxMine is the most that one node may publish, in all.
const MaxMine = 1 << 20

const longestMineTarget = 256 << 10

func (f *Fleet) setMine(entry *proto.MineEntry) {
	if entry.Data == nil {
		delete(f.mine[entry.Node], entry.Name)
		return
	}
	if f.mine[entry.Node] == nil {
		f.mine[entry.Node] = map[string][]byte{}
	}
	f.mine[entry.Node][entry.Name] = entry.Data
}

// MineSend publishes an encoded value for a node, or withdraws it if data is nil.
func (f *Fleet) MineSend(id, name string, data []byte) error {
	if _, err := wire.Unmarshal(data); err != nil {
		return err
	}
	return f.store.Update(func(tx *store.Tx) error {
		if f.nodes[id] == nil {
			return ErrNotAccepted
		}
		if old, there := f.mine[id][name]; there == (data != nil) && bytes.Equal(old, data) {
			return nil
		}
		size := len(name) + len(data)
		for other, held := range f.mine[id] {
			if other != name {
				size += len(other) + len(held)
			}
		}
		if size > MaxMine {
			return fmt.Errorf("a node's mine may hold %d bytes, and this would make it %d", MaxMine, size)
		}
		tx.Record(&proto.Record{Kind: &proto.Record_Mine{Mine: &proto.MineEntry{Node: id, Name: name, Data: data}}})
		return nil
	})
}

// MineGet returns what nodes have published under name, by ID.
func (f *Fleet) MineGet(nodes []*Node, name string) (*value.Dict, error) {
	encoded := make([][]byte, len(nodes))
	f.store.View(func(*store.Tx) {
		for i, node := range nodes {
			encoded[i] = f.mine[node.ID()][name]
		}
	})
	found := value.NewDict()
	for i, data := range encoded {
		if data != nil {
			v, err := wire.Unmarshal(data)
			if err != nil {
				return nil, err
			}
			found.Set(nodes[i].ID(), v)
		}
	}
	return found, nil
}

// MineGetAsNode is MineGet for a target that a node chose. Who matches would tell
// it the others' pillar and grains, so it may use only those that are harmless.
func (f *Fleet) MineGetAsNode(expression, name string) (*value.Dict, error) {
	if len(expression) > longestMineTarget {
		return nil, fmt.Errorf("a mine target may take %d KiB at most; use a role or a glob", longestMineTarget>>10)
	}
	expr, err := target.Parse(expression, f.config.Groups)
	if err != nil {
		return nil, err
	} else if err := f.checkHarmless(expr); err != nil {
		return nil, fmt.Errorf("a mine target %w", err)
	} else if err := f.CheckExclusions(expr); err != nil {
		return nil, err
	}
	nodes, err := f.Census().MatchUntrusted(expr)
	if err != nil {
		return nil, err
	}
	return f.MineGet(nodes, name)
}
