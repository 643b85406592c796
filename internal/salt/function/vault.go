package function

import (
	"context"
	"errors"

	"orch/internal/salt/value"
)

// Vault is what a pillar's templates read secrets from.
type Vault interface {
	// Read returns the keys of a secret, already marked.
	Read(ctx context.Context, path string, metadata bool) (*value.Dict, error)
}

// ErrNoSecret is Vault's own word that nothing is at a path. Any other error leaves that unknown.
var ErrNoSecret = errors.New("there is no such secret")

// ErrReportedSecret refuses a path that comes from a grain or the mine.
var ErrReportedSecret = errors.New("what a node reported cannot choose a secret; use its id, roles or cluster")
