package content

import (
	"context"
	"errors"
	"time"

	"orch/internal/salt/function"
	"orch/internal/salt/python"
)

// pythonLimit is how long Python may take over one node's pillar.
const pythonLimit = time.Minute

var errPythonLimit = errors.New("a pillar's Python may take a minute at most")

// openPython lets a pillar have files in Python, and call the _modules of the states, until release is called.
func (l *Library) openPython(ctx context.Context, snapshot *Snapshot, env *function.Env) (release func()) {
	if l.mayRunCode(snapshot) != nil {
		return func() {}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, pythonLimit, errPythonLimit)
	session := python.Open(ctx, snapshot.States, python.Options{})
	env.Python = session
	return func() {
		session.Close()
		cancel()
	}
}
