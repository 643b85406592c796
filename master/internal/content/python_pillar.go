package content

import (
	"context"
	"errors"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/master/internal/stores"
)

func (l *Library) pythonPillar(_ context.Context, snapshot *Snapshot, _ stores.External, _ *function.Env) (*value.Dict, error) {
	return nil, errors.Join(l.mayRunCode(snapshot), errors.New("it is not built in"))
}
