package runs

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/master/internal/jobs"
	"orch/master/internal/step"
	"orch/master/internal/store"
	"orch/orchestrate"
	"orch/proto"
)

// How long a minion may take to answer a step, which may follow one that restarted it.
const callPatience = 5 * time.Second

// minions is the nodes of one cluster, for a step that acts from the master. It is a step.Minions.
type minions struct {
	driver  *Driver
	cluster string
	// These are empty outside a run.
	run, operator, snapshot string
	// secrets are marked in each call.
	secrets []string
	// transient is set where a job is forgotten once it has ended.
	transient bool
}

func (m minions) Nodes() []orchestrate.Node {
	var host string
	m.driver.Store.View(func(tx *store.Tx) { host = m.driver.Fleet.Host(tx) })
	return fleetOf(m.driver.Fleet.Census(), m.cluster, host, nil).Nodes
}

func (m minions) Call(ctx context.Context, minion, function string, keywords *value.Dict) (any, error) {
	return m.call(ctx, minion, function, keywords, false)
}

func (m minions) CallSealed(ctx context.Context, minion, function string, keywords *value.Dict) (any, error) {
	return m.call(ctx, minion, function, keywords, true)
}

func (m minions) Carry(ctx context.Context, minion, function string, keywords *value.Dict) (any, error) {
	m.snapshot, m.secrets, m.transient = "", nil, true
	return m.call(ctx, minion, function, keywords, true)
}

func (m minions) call(ctx context.Context, minion, function string, keywords *value.Dict, sealed bool) (any, error) {
	call, err := wire.NewCall(function, nil, keywords)
	if err != nil {
		return nil, err
	}
	call.Secrets = append(call.Secrets, m.secrets...)
	spec := jobs.Spec{Call: call, Nodes: []string{minion}, Sealed: sealed, Patience: max(m.driver.Patience, callPatience),
		Run: m.run, Operator: m.operator, Target: minion}
	if jobs.NeedsSnapshot(function) {
		spec.Snapshot = m.snapshot
	}
	if deadline, bounded := ctx.Deadline(); bounded {
		spec.Timeout = max(time.Until(deadline), time.Second)
	}
	outcome, err := m.await(ctx, spec)
	if err != nil {
		return nil, fmt.Errorf("%s: %s: %w", minion, function, err)
	}
	returned, err := wire.Unmarshal(outcome.Return)
	switch {
	case outcome.Status == proto.NodeStatus_NODE_STATUS_OK:
		return returned, err
	case outcome.Status == proto.NodeStatus_NODE_STATUS_HELD:
		return nil, fmt.Errorf("%s: %s is held %s", function, minion, outcome.Comment)
	case outcome.Status != proto.NodeStatus_NODE_STATUS_FAILED:
		return nil, fmt.Errorf("%s: %s: %w: %s", minion, function, step.ErrSilent, outcome.Comment)
	case sealed:
		return nil, fmt.Errorf("%s: %s failed, and what it printed is secret", minion, function)
	}
	return returned, fmt.Errorf("%s: %s", minion, cmp.Or(outcome.Comment, value.Str(returned)))
}

// await starts a job on one node and waits for its outcome. If ctx ends first, the job is killed.
func (m minions) await(ctx context.Context, spec jobs.Spec) (*proto.Outcome, error) {
	d, ended := m.driver, make(chan *proto.Outcome, 1)
	if ctx.Err() != nil {
		return nil, step.ErrSilent
	}
	spec.ID = jobs.NewID(10)
	err := d.Store.Update(func(tx *store.Tx) (err error) {
		if node := d.Fleet.Node(tx, spec.Nodes[0]); node == nil || node.Key.Cluster != m.cluster {
			return fmt.Errorf("it is not a node of the cluster %s", m.cluster)
		}
		// On a held node the job ends as it starts.
		d.calls[spec.ID] = ended
		if _, err = d.Jobs.Start(tx, spec); err != nil {
			delete(d.calls, spec.ID)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	select {
	case outcome := <-ended:
		if m.transient {
			d.Store.Submit(func(tx *store.Tx) { d.Jobs.Forget(tx, spec.ID) })
		}
		return outcome, nil
	case <-ctx.Done():
		if d.lifetime.Err() == nil {
			d.Store.Submit(func(tx *store.Tx) { d.kill(tx, spec.ID) })
		}
		return nil, step.ErrSilent
	}
}

// callEnded hands an outcome to the step that waits for it.
func (d *Driver) callEnded(tx *store.Tx, job *proto.Job, outcome *proto.Outcome) {
	if ended := d.calls[job.Id]; ended != nil {
		delete(d.calls, job.Id)
		tx.After(func() { ended <- outcome })
	}
}
