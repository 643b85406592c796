package etcd

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

type podsArgs struct {
	SpareMember bool `arg:"spare_member" doc:"Leave etcd as it is, and take only the control plane."`
	patience
	host
}

// pods returns those of etcd and its users that the node has.
func (a podsArgs) pods() (pods []*pod, _ error) {
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		p, err := a.pod(name)
		if err != nil {
			return nil, err
		} else if p != nil && (name != "etcd" || !a.SpareMember) {
			pods = append(pods, p)
		}
	}
	return pods, nil
}

func stop(ctx context.Context, env *function.Env, args podsArgs) (any, error) {
	return args.moveAll(ctx, env, args.stopped, func(p *pod) error {
		if len(p.processes()) > 0 {
			return fmt.Errorf("%s is still running; the kubelet must run to stop it", p.name)
		}
		return nil
	})
}

func start(ctx context.Context, env *function.Env, args podsArgs) (any, error) {
	return args.moveAll(ctx, env, args.running, func(p *pod) error {
		if len(p.processes()) == 0 {
			return fmt.Errorf("%s is not running; see the kubelet's log and /var/log/pods", p.name)
		}
		return nil
	})
}

// moveAll moves the manifests, waits until the kubelet has followed for each, and returns the pods' names.
func (a podsArgs) moveAll(ctx context.Context, env *function.Env, to func(name string) string, followed func(*pod) error) (any, error) {
	pods, err := a.pods()
	if err != nil || env.Test {
		return predicted, err
	}
	for _, p := range pods {
		if err := p.move(to(p.name)); err != nil {
			return nil, err
		}
	}
	names := value.NewList()
	for _, p := range pods {
		if err := a.until(ctx, func() error { return followed(p) }); err != nil {
			return nil, err
		}
		names.Append(p.name)
	}
	return names, nil
}

func (p *pod) move(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	from := p.path
	p.path = path
	return rename(from, path)
}
