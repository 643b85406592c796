package content

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"orch/internal/salt/function"
	"orch/internal/salt/python"
	"orch/internal/salt/source"
	"orch/internal/salt/tree"
	"orch/internal/salt/value"
	"orch/master/internal/stores"
)

// pythonPillar runs the module of an external pillar, from the master's own folder of them or else from the state tree.
func (l *Library) pythonPillar(ctx context.Context, snapshot *Snapshot, external stores.External, env *function.Env) (*value.Dict, error) {
	all := l.config.Stores
	var files fs.FS = tree.Dir{Path: all.Modules}
	name := "pillar/" + external.Kind + ".py"
	_, err := fs.Stat(files, name)
	if errors.Is(err, fs.ErrNotExist) {
		if err := l.mayRunCode(snapshot); err != nil {
			return nil, err
		}
		files, name = snapshot.States, "_"+name
		_, err = fs.Stat(files, name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("it is not built in, and neither is %s in the state tree nor %s in extension-modules", name, name[1:])
	} else if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, all.Timeout, fmt.Errorf("it did not end within %v", all.Timeout))
	defer cancel()
	session := python.Open(ctx, files, python.Options{})
	defer session.Close()
	data, err := session.Pillar(ctx, env, name, value.DeepCopy(external.Config))
	if err == nil {
		return data, nil
	} else if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	// The error goes to the node. A line of the module, or what it raises, may hold the master's own credentials.
	l.config.Log.Error().Str("node", env.ID).Str("error", env.Secrets.Mask(err.Error())).Msg("the module of an external pillar failed")
	at := source.Position{File: name}
	if fault, located := errors.AsType[*source.Error](err); located {
		at.File, at.Line = fault.Position.File, fault.Position.Line
	}
	return nil, at.Errorf("it failed; the master's log says why")
}
