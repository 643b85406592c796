package uplink

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/nats-io/nkeys"

	"orch/internal/daemon/datadir"
	"orch/internal/rpc/wire"
	"orch/proto"
)

// A new key is on disk before the master hears of it, and takes the old one's place only once
// the master has it. So wherever either side stops, one of the two files still works.

func (u *Uplink) nextKeyFile() string { return u.config.KeyFile + ".next" }

func (u *Uplink) rotateKey(ctx context.Context, conn *wire.Conn) error {
	next, _, err := datadir.Key(u.nextKeyFile())
	if err != nil {
		return err
	}
	var request proto.NewKey
	if request.PublicKey, err = next.PublicKey(); err != nil {
		return err
	} else if request.Signature, err = next.Sign(wire.KeyProof(u.config.ID)); err != nil {
		return err
	} else if err := conn.Call(ctx, wire.NewKey, &request, &proto.Empty{}); err != nil {
		return err
	}
	u.adopt(next)
	return nil
}

func (u *Uplink) adopt(next nkeys.KeyPair) {
	u.config.Key = next
	err := os.Rename(u.nextKeyFile(), u.config.KeyFile)
	if err == nil {
		err = datadir.SyncDir(filepath.Dir(u.config.KeyFile))
	}
	u.config.Log.Info().Err(err).Msg("this node has a new key")
}

// dialAsNode also tries the key of a rotation whose answer was lost.
func (u *Uplink) dialAsNode(ctx context.Context, address string) (*wire.Conn, error) {
	peer := wire.Peer{Kind: wire.Node, Name: u.config.ID}
	conn, refusal := u.dial(ctx, address, peer, u.config.Key)
	if !errors.Is(refusal, wire.ErrUnknownKey) {
		return conn, refusal
	} else if _, err := os.Stat(u.nextKeyFile()); err != nil {
		return nil, refusal
	}
	next, _, err := datadir.Key(u.nextKeyFile())
	if err != nil {
		return nil, err
	}
	if conn, err = u.dial(ctx, address, peer, next); err == nil {
		u.adopt(next)
	}
	return conn, err
}
