// Package etcd is the steps that look after a cluster's etcd. The master never speaks to etcd
// itself: a minion does, on a dedicated etcd host or a control-plane node.
package etcd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"orch/internal/kubernetes/quorum"
	"orch/internal/plan"
	"orch/internal/salt/value"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
	"orch/orchestrate"
)

const (
	// askTimeout lets a minion give up on silent members first, and so name them.
	askTimeout = 45 * time.Second
	// askInterval keeps a wait from filling the list of jobs.
	askInterval = 2 * time.Second
	// joinTimeout is how long a member may take to start, with all the data that it is sent.
	joinTimeout = 10 * time.Minute
)

func isDedicated(node orchestrate.Node) bool {
	roles, _ := value.Items(node.Grains.At("roles"))
	return slices.Contains(roles, any("etcd")) && !client.IsControlPlane(node)
}

// hosts returns the nodes that can reach etcd, each kind by ID.
func hosts(env *step.Env) (dedicated, controlPlane []orchestrate.Node) {
	for _, node := range env.Minions.Nodes() {
		if isDedicated(node) {
			dedicated = append(dedicated, node)
		} else if client.IsControlPlane(node) {
			controlPlane = append(controlPlane, node)
		}
	}
	return dedicated, controlPlane
}

// ask calls a function that reads, and decodes its return.
func ask[T any](ctx context.Context, env *step.Env, node orchestrate.Node, function string, keywords *value.Dict) (answer T, err error) {
	if !node.Connected {
		return answer, fmt.Errorf("%s is not connected", node.ID)
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	returned, err := env.Minions.Call(ctx, node.ID, function, keywords)
	if err != nil {
		return answer, err
	}
	encoded, err := value.JSON(returned)
	if err == nil {
		err = json.Unmarshal(encoded, &answer)
	}
	return answer, err
}

// survey returns how etcd stands, and who said so. It goes on to the next host from one that is silent,
// or sees no quorum and so may be the one that is cut off. The nodes that are leaving are asked last.
func survey(ctx context.Context, env *step.Env, leaving ...string) (report quorum.Report, asked string, _ error) {
	var stay, leave []orchestrate.Node
	dedicated, controlPlane := hosts(env)
	for _, node := range slices.Concat(dedicated, controlPlane) {
		if slices.Contains(leaving, node.ID) {
			leave = append(leave, node)
		} else {
			stay = append(stay, node)
		}
	}
	var faults []error
	for _, node := range slices.Concat(stay, leave) {
		seen, err := ask[quorum.Report](ctx, env, node, "etcd.health", value.NewDict("strict", false))
		switch {
		case err != nil:
			faults = append(faults, err)
		case len(seen) == 0:
			faults = append(faults, fmt.Errorf("%s knows of no member", node.ID))
		case seen.Spare() == nil:
			return seen, node.ID, nil
		case report == nil:
			report, asked = seen, node.ID
		}
	}
	if report != nil {
		return report, asked, nil
	}
	return nil, "", fmt.Errorf("no node can say how etcd stands: %w", cmp.Or(errors.Join(faults...), errors.New("none has the role master or etcd")))
}

// Probe asks once whether every member is healthy and caught up.
func Probe(ctx context.Context, env *step.Env) error {
	if err := probe(ctx, env); err != nil {
		return fmt.Errorf("%w. Fix it, or take out a node that is gone for good with: orchctl run remove --pillar remove:nodes=ID", err)
	}
	return nil
}

func probe(ctx context.Context, env *step.Env) error {
	report, _, err := survey(ctx, env)
	return cmp.Or(err, report.Err())
}

// Healthy is the step etcd.healthy. It waits until every member is healthy and caught up.
type Healthy struct {
	plan.OnMaster
	Timeout time.Duration `arg:"timeout" default:"5m"`
}

// Conduct implements step.Operation.
func (args *Healthy) Conduct() plan.Conduct { return plan.Conduct{Timeout: args.Timeout, Looks: true} }

// Do implements step.Operation.
func (*Healthy) Do(ctx context.Context, env *step.Env) (step.Result, error) {
	var next time.Time
	return step.Result{}, env.Await(ctx, func() (string, error) {
		select {
		case <-ctx.Done():
		case <-time.After(time.Until(next)):
		}
		err := probe(ctx, env)
		next = time.Now().Add(askInterval)
		// What the deadline cut short says less than the answer before it.
		if err == nil || ctx.Err() != nil {
			return "", err
		}
		return err.Error(), nil
	})
}

// Restore is the step etcd.restore. It starts stopped members anew: that of From on the snapshot prepared there, and any other as a copy of it.
type Restore struct {
	plan.OnMaster
	plan.Target
	From string `arg:"from,required"`
}

// Conduct implements step.Operation.
func (*Restore) Conduct() plan.Conduct {
	return plan.Conduct{Timeout: copyTimeout, Disruption: "lose all that etcd has stored since the snapshot, on", Deletes: true}
}

// Do implements step.Operation.
func (args *Restore) Do(ctx context.Context, env *step.Env) (step.Result, error) {
	first, err := client.Of(env).Minion(args.From)
	if err != nil {
		return step.Result{}, err
	}
	keywords := value.NewDict("timeout", joinTimeout.String())
	if env.Node == args.From {
		keywords.Set("left_out", value.ListOf(leftOut(env, first)))
		return change(ctx, env, env.Node, "etcd.restore", keywords)
	}
	restored, err := localMember(ctx, env, first)
	if err != nil || restored == nil {
		return step.Result{}, cmp.Or(err, fmt.Errorf("%s has no etcd member to join", args.From))
	}
	keywords.Set("endpoints", value.ListOf(restored.ClientURLs))
	return change(ctx, env, env.Node, "etcd.rejoin", keywords)
}

// leftOut returns the addresses of the hosts that the run skips, but not those that every node has, such as 127.0.0.1.
func leftOut(env *step.Env, first orchestrate.Node) (addresses []string) {
	dedicated, controlPlane := hosts(env)
	for _, node := range slices.Concat(dedicated, controlPlane) {
		if slices.Contains(env.Skipped, node.ID) {
			addresses = append(addresses, texts(node, "ipv4")...)
		}
	}
	shared := texts(first, "ipv4")
	return slices.DeleteFunc(addresses, func(address string) bool { return slices.Contains(shared, address) })
}

// change calls a function whose return says what it did.
func change(ctx context.Context, env *step.Env, node, function string, keywords *value.Dict) (step.Result, error) {
	said, err := env.Minions.Call(ctx, node, function, keywords)
	if err != nil {
		return step.Result{}, err
	}
	return step.Changed("%s", value.Str(said)), nil
}
