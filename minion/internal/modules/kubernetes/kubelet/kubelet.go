// Package kubelet is the node's side of the step kube.rename_node, and compares its Node and its cluster with the pillar.
package kubelet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"

	"orch/internal/salt/function"
	"orch/minion/internal/process"
)

// Functions returns the kubelet functions.
func Functions() []function.Func {
	return []function.Func{
		function.Reads("kubelet.request_name", "For kube.rename_node: check that the node could be renamed, and return a request for the kubelet's new certificate.", requestName),
		function.Changes("kubelet.rename", "For kube.rename_node: put the new name in the node's settings and certificates, and restart the kubelet.", rename),
		function.Changes("kubelet.finish_rename", "For kube.rename_node: follow the cluster's Nodes with the bridge's routes again, once the old Node is gone.", finishRename),
	}
}

type names struct {
	Old string `arg:"old,required" doc:"The Node's old name."`
	New string `arg:"new,required" doc:"Its new name."`
}

type renameArgs struct {
	names
	Certificate string `arg:"certificate" doc:"The kubelet's new certificate, in PEM. It may be left out once the kubelet has it."`
}

func newRenaming(env *function.Env, args names) (renaming, error) {
	// The names go into unit files and manifests.
	valid := regexp.MustCompile(`^[a-z0-9][a-z0-9.-]{0,252}$`)
	for _, name := range []string{args.Old, args.New} {
		if !valid.MatchString(name) {
			return renaming{}, fmt.Errorf("%.80q cannot be the name of a Node", name)
		}
	}
	pki, _ := env.Grains.At("kubernetes_pki").(string)
	return renaming{names: args, root: "/", pki: cmp.Or(pki, "/etc/kubernetes/pki")}, nil
}

func requestName(_ context.Context, env *function.Env, args names) (any, error) {
	r, err := newRenaming(env, args)
	if err != nil {
		return nil, err
	}
	if _, err := r.edits(); err != nil {
		return nil, err
	}
	return r.request()
}

func rename(ctx context.Context, env *function.Env, args renameArgs) (any, error) {
	r, err := newRenaming(env, args.names)
	if err != nil {
		return nil, err
	}
	edits, err := r.edits()
	if err != nil {
		return nil, err
	}
	credentials, err := r.credentials(args.Certificate)
	if err != nil || env.Test {
		return nil, err
	}
	// A running kubelet would start etcd again under the old name. Its pods go on without it.
	if _, err := process.Output(ctx, "systemctl", "stop", "kubelet"); err != nil {
		return nil, err
	}
	// The certificate says which Node this is, so it changes last.
	err = errors.Join(bridge(ctx, "disable"), r.apply(append(edits, credentials)))
	ctx = context.WithoutCancel(ctx)
	_, reloadErr := process.Output(ctx, "systemctl", "daemon-reload")
	_, startErr := process.Output(ctx, "systemctl", "start", "kubelet")
	return true, errors.Join(err, reloadErr, startErr)
}

func finishRename(ctx context.Context, env *function.Env, _ struct{}) (any, error) {
	if env.Test {
		return nil, nil
	}
	return true, bridge(ctx, "enable")
}

// bridge switches the shipped pod network's service, if the node has it. While there are two Nodes it
// would take one for a neighbour and route the node's own pods away, so it stays off through a reboot too.
func bridge(ctx context.Context, verb string) error {
	if _, err := os.Stat(bridgeUnit); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	_, err := process.Output(ctx, "systemctl", verb, "--now", "kubernetes-bridge")
	return err
}
