package settings

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"orch/internal/rpc/wire"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/value"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
)

// pillar is what the steps read of a node's pillar "kubernetes".
type pillar struct {
	Kubeadm         document `json:"kubeadm"`
	KubeProxy       any      `json:"kube_proxy"` // its settings, or false for none
	APINames        []any    `json:"api_names"`
	PodSubnet       string   `json:"pod_subnet"`
	ServiceSubnet   string   `json:"service_subnet"`
	ImageRepository string   `json:"image_repository"`

	Labels document `json:"labels"`
	// Taints is nil where the pillar leaves them to kubeadm.
	Taints []struct {
		Key    string
		Value  any
		Effect corev1.TaintEffect
	} `json:"taints"`

	secrets *secret.Set
}

// pillarOf renders it on the master, since a node must not choose its own labels.
func pillarOf(ctx context.Context, env *step.Env, minion string) (*pillar, error) {
	node, err := client.Of(env).Minion(minion)
	if err != nil {
		return nil, err
	}
	whole, secrets, err := env.PillarOf(ctx, node)
	if err != nil {
		return nil, fmt.Errorf("the pillar of %s does not render: %w", minion, err)
	}
	value.Merge(whole, wire.DecodeDict(env.Run.Request.Pillar), false)
	p := &pillar{secrets: &secret.Set{}}
	p.secrets.Add(slices.Concat(secrets, env.Run.Request.Secrets)...)
	text, err := value.JSON(whole.At("kubernetes"))
	if err == nil {
		err = json.Unmarshal(text, p)
	}
	if err != nil {
		return nil, fmt.Errorf("the pillar kubernetes of %s: %w", minion, err)
	}
	return p, nil
}

// cluster returns the fields of kubeadm's ClusterConfiguration that the pillar names. It has no defaults, since an adopted cluster has its own.
func (p *pillar) cluster() document {
	given := document{}
	if p.ImageRepository != "" {
		given["imageRepository"] = p.ImageRepository
	}
	if p.KubeProxy == false {
		given["proxy"] = document{"disabled": true}
	}
	networking := document{}
	for key, subnet := range map[string]string{"podSubnet": p.PodSubnet, "serviceSubnet": p.ServiceSubnet} {
		if subnet != "" {
			networking[key] = subnet
		}
	}
	given["networking"], given["apiServer"] = networking, document{"certSANs": slices.Clone(p.APINames)}
	return overlay(given, p.Kubeadm)
}

// overlay merges as the state that founds a cluster does: lists are joined.
func overlay(base, over document) document {
	for key, v := range over {
		switch had := base[key].(type) {
		case document:
			base[key] = overlay(had, as[document](v))
		case []any:
			base[key] = append(had, slices.DeleteFunc(slices.Clone(as[[]any](v)), func(item any) bool {
				return slices.ContainsFunc(had, func(other any) bool { return nameOf(other) == nameOf(item) })
			})...)
		default:
			base[key] = v
		}
	}
	return base
}
