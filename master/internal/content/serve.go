package content

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"orch/internal/rpc/wire"
	"orch/internal/salt/environment"
	"orch/internal/salt/value"
	"orch/master/internal/bus/spool"
	"orch/master/internal/fleet"
	"orch/proto"
)

const (
	// With room for the field's tag and length, so that an answer is one packet.
	largestRead = wire.PartSize - 16
	mostFurther = 4096

	olderMinionsPatience = 45 * time.Second
)

// Context returns what a node lacks of a snapshot's manifest and of its own pillar. overlay, which may be nil, is laid over its grains.
func (l *Library) Context(
	ctx context.Context, snapshot *Snapshot, node *fleet.Node, overlay *value.Dict, request *proto.ContextRequest,
) (_ *proto.ContextResponse, err error) {
	if name := environment.Of(snapshot.Environment); name != environment.Base && !request.GetTakesEnvironment() {
		return nil, fmt.Errorf("this minion is too old for the environment %s; upgrade it with a job in base", name)
	}
	if !request.GetTakesPending() {
		// Such a minion gives up on an answer after a minute and asks again, so later ones would be work for nobody.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, olderMinionsPatience)
		defer cancel()
		defer func() {
			if ctx.Err() != nil {
				err = wire.Unavailable("it is busy with the tree or with large pillars")
			}
		}()
		if snapshot, err = l.withoutPending(ctx, snapshot); err != nil {
			return nil, err
		}
	}
	response := &proto.ContextResponse{ManifestHash: snapshot.ManifestHash, NodeGroups: l.fleet.Groups(), Environment: snapshot.Environment}
	if request.GetManifestHash() != snapshot.ManifestHash {
		response.Manifest = snapshot.Manifest
	}
	l.withPillar(ctx, snapshot, node, overlay, request.GetPillarHash(), func(pillar *Pillar) {
		if pillar.Err != nil && grantedIn(ctx) != nil {
			err = pillar.Err
			return
		}
		response.PillarHash = pillar.Hash
		if request.GetPillarHash() != pillar.Hash {
			response.Pillar = pillar.Encoded
		}
		// The next large pillar is not rendered until there is room to send this one.
		err = spool.Reserve(ctx, int64(len(response.Manifest)+len(response.Pillar)))
	})
	return response, err
}

// File answers a node's request for files of a snapshot's state tree. Pillar sources are out of its reach.
func (l *Library) File(request *proto.FileRequest) (*proto.FileResponse, error) {
	if err := checkFileRequest(request); err != nil {
		return nil, err
	}
	snapshot, err := l.Snapshot(request.Snapshot)
	if err != nil {
		return nil, err
	}
	return l.fileOf(snapshot, request)
}

func checkFileRequest(request *proto.FileRequest) error {
	if request.Size < 0 || len(request.Further) > mostFurther {
		return errors.New("the request for files is malformed")
	}
	return nil
}

func (l *Library) fileOf(snapshot *Snapshot, request *proto.FileRequest) (*proto.FileResponse, error) {
	if request.HashOnly {
		file, err := snapshot.States.Find(request.Path)
		if err != nil {
			return nil, err
		}
		hash, err := l.hashIfStored(file)
		return &proto.FileResponse{Hash: hash}, err
	}
	size := min(cmp.Or(request.Size, largestRead), largestRead)
	data, err := l.readState(snapshot, request.Path, request.Offset, size)
	for _, name := range request.Further {
		room := size - int64(len(data))
		if err != nil || room == 0 {
			break
		}
		var next []byte
		next, err = l.readState(snapshot, name, 0, room)
		data = append(data, next...)
	}
	return &proto.FileResponse{Data: data}, err
}

// readState returns up to size bytes of a file.
func (l *Library) readState(snapshot *Snapshot, name string, offset, size int64) ([]byte, error) {
	file, err := snapshot.States.Find(name)
	if err != nil {
		return nil, err
	} else if offset < 0 || offset > file.Size {
		return nil, fmt.Errorf("%s has no offset %d", name, offset)
	}
	hash, err := snapshot.States.Hash(name)
	if err != nil {
		return nil, err
	}
	content, err := l.openBlob(l.lifetime, snapshot, hash, offset > 0)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	data := make([]byte, min(size, file.Size-offset))
	_, err = io.ReadFull(io.NewSectionReader(content, offset, size), data)
	return data, err
}
