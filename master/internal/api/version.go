package api

import (
	"orch/internal/daemon/version"
	"orch/internal/rpc/calls"
	"orch/proto"
)

func serveVersion() []operation {
	answer := func() (*proto.Text, error) { return &proto.Text{Text: version.Version}, nil }
	return []operation{serve(calls.MasterVersion, listing(answer))}
}
