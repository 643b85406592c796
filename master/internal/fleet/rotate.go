package fleet

import (
	"errors"

	"github.com/nats-io/nkeys"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/master/internal/store"
	"orch/proto"
)

// AskToRotate has each node told, whenever it connects, to replace its key until it has.
func (f *Fleet) AskToRotate(ids []string) error {
	return f.store.Update(func(tx *store.Tx) error {
		for _, id := range ids {
			if node := f.nodes[id]; node != nil && !node.Key.Rotate {
				key := protobuf.CloneOf(node.Key)
				key.Rotate = true
				tx.Record(&proto.Record{Kind: &proto.Record_Key{Key: key}})
			}
		}
		return nil
	})
}

// Rotate replaces a node's key. Its enrolment stays, and with that its place in the ledger and in runs.
func (f *Fleet) Rotate(tx *store.Tx, node *Node, next *proto.NewKey) error {
	verifier, err := nkeys.FromPublicKey(next.PublicKey)
	switch {
	case !node.Key.Rotate:
		// Or whoever had stolen the key could lock the node out.
		return errors.New("this node has not been asked for a new key")
	case err != nil || !nkeys.IsValidPublicUserKey(next.PublicKey) || verifier.Verify(wire.KeyProof(node.ID()), next.Signature) != nil:
		return errors.New("the new key is malformed, or has not signed the request")
	case f.byPublic[next.PublicKey] != nil:
		return errors.New("the new key is in use")
	}
	// Not under the lock, since a whole fleet rotates at once and each note is synced.
	old := node.Key.PublicKey
	tx.After(func() { go f.config.Revoked(old) })
	key := protobuf.CloneOf(node.Key)
	key.PublicKey, key.Rotate = next.PublicKey, false
	f.recordKey(tx, "rotate", key)
	return nil
}
