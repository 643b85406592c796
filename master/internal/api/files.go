package api

import (
	"cmp"
	"errors"

	"orch/internal/rpc/wire"
	"orch/proto"
)

const (
	// With room for the field's tag and length, so that an answer is one packet.
	largestRead = wire.PartSize - 16
	mostFurther = 4096
)

// readFiles returns the bytes that a request asks for: of one file from an offset, and then of further ones.
func (a *API) readFiles(request *proto.FileRequest) ([]byte, error) {
	if request.Size < 0 || len(request.Further) > mostFurther {
		return nil, errors.New("the request for files is malformed")
	}
	size := min(cmp.Or(request.Size, largestRead), largestRead)
	data, err := a.Content.ReadState(request, size)
	for _, path := range request.Further {
		if err != nil {
			break
		}
		var next []byte
		next, err = a.Content.ReadState(&proto.FileRequest{Snapshot: request.Snapshot, Path: path}, size-int64(len(data)))
		data = append(data, next...)
	}
	return data, err
}
