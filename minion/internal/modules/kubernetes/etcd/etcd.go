// Package etcd looks after the etcd of a kubeadm cluster. It learns where etcd is, and which certificates
// to show it, from the node's static pods, so it does not matter who built the cluster.
package etcd

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/state"
)

const pollInterval = 500 * time.Millisecond

// Functions returns the etcd functions.
func Functions() []function.Func {
	return []function.Func{
		function.Reads("etcd.local", "Return the name and URLs of this node's own member, or None if it has none.", local),
		function.Reads("etcd.members", "Return the members of etcd.", members),
		function.Reads("etcd.health", "Ask every member how it stands. It fails unless all are healthy and caught up.", health),
		function.Reads("etcd.alarms", "Return the alarms that are raised, such as NOSPACE.", alarms),
		function.Reads("etcd.snapshots", "Return this node's snapshots, oldest first.", snapshots),
		function.Changes("etcd.snapshot", "Save a snapshot on this node, verify it, and delete the oldest.", snapshot),
		function.Changes("etcd.remove_member", "Remove a member, unless etcd would lose its quorum.", removeMember),
		function.Changes("etcd.stop", "Stop this node's member and control plane, also across a reboot.", stop),
		function.Changes("etcd.start", "Start what etcd.stop stopped.", start),
		function.Changes("etcd.prepare_restore", "Verify a snapshot and unpack it beside the member's data. For the plan etcd.restore.", prepareRestore),
		function.Changes("etcd.restore", "Start this stopped member alone, on the data that was prepared. For the plan etcd.restore.", restore),
		function.Changes("etcd.rejoin", "Set this stopped member's data aside, and join a restored one. For the plan etcd.restore.", rejoin),
	}
}

// States returns the etcd states.
func States() []state.Func {
	return []state.Func{
		state.New("etcd.upgraded", "Have this node's member run the etcd that the node's kubeadm names, or a newer one.", upgraded),
	}
}

// returned gives a result the shape of its JSON.
func returned(result any, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(result)
	if err != nil {
		return nil, err
	}
	return value.ParseJSON(encoded)
}

// patience is how long a function waits for the kubelet and for etcd.
type patience struct {
	Timeout time.Duration `arg:"timeout" default:"5m" doc:"How long each wait for the kubelet or etcd may last."`
}

// until repeats try until it succeeds.
func (p patience) until(ctx context.Context, try func() error) error {
	deadline := time.Now().Add(p.Timeout)
	for {
		err := try()
		if err == nil {
			return nil
		} else if time.Now().After(deadline) {
			return fmt.Errorf("after %s, %w", p.Timeout, err)
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		case <-time.After(pollInterval):
		}
	}
}

// predicted is the answer of a function that changes things to a template or guard, while states only predict.
const predicted = "Nothing is done to etcd in a test"
