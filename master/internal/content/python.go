package content

import (
	"context"
	"errors"
	"fmt"
	"time"

	"orch/internal/salt/function"
	"orch/internal/salt/python"
)

// pythonLimit is how long Python may take over one node's pillar.
const pythonLimit = time.Minute

var errPythonLimit = errors.New("a pillar's Python may take a minute at most")

// openPython lets a pillar have files in Python, and call the _modules of the states, until release is called.
func (d *decryption) openPython(ctx context.Context, snapshot *Snapshot, env *function.Env) (release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	var limit *time.Timer
	session := python.Open(ctx, snapshot.States, python.Options{Admit: func() error {
		if g := grantedIn(ctx); g != nil {
			g.err = errNeedsMachine
			return g.err
		}
		if err := d.library.mayRunCode(snapshot); err != nil {
			return fmt.Errorf("the master runs no Python here: %w", err)
		}
		err := d.awaitPythonTurn(ctx)
		if limit == nil {
			limit = time.AfterFunc(pythonLimit, func() { cancel(errPythonLimit) })
		}
		return err
	}})
	env.Python = session
	return func() {
		session.Close()
		cancel(nil)
		if limit != nil {
			limit.Stop()
		}
		if d.hasPythonTurn {
			d.library.rendering.python.Release(1)
		}
	}
}

// awaitPythonTurn returns once the rendering may start Python. It keeps the turn to its end.
func (d *decryption) awaitPythonTurn(ctx context.Context) (err error) {
	if !d.hasPythonTurn {
		d.outside(func() { err = d.library.rendering.python.Acquire(ctx, 1) })
		d.hasPythonTurn = err == nil
	}
	return err
}
