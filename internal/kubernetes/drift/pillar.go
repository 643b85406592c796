package drift

import (
	"encoding/json"
	"slices"
	"strings"

	"orch/internal/salt/value"
)

// Records is the ConfigMap of kube-system that has a [Record] for each [Source], as JSON.
const Records = "orch-settings"

// Source is a configuration that kubeadm keeps in a ConfigMap of kube-system. Name is its key in the pillar.
type Source struct{ Name, ConfigMap, Key string }

// Cluster is the source of the control plane's settings.
func Cluster() Source { return Source{"kubeadm", "kubeadm-config", "ClusterConfiguration"} }

// Proxy is the source of kube-proxy's settings.
func Proxy() Source { return Source{"kube_proxy", "kube-proxy", "config.conf"} }

// Record is what the pillar said when it was last rolled out.
type Record struct {
	Pillar Document `json:"pillar"`
	// Before is the configuration from which a rollout began, until that has ended.
	Before Document `json:"before,omitempty"`
}

// Pillar is the part of a node's pillar "kubernetes" that goes into the API.
type Pillar struct {
	Kubeadm         Document `json:"kubeadm"`
	KubeProxy       any      `json:"kube_proxy"` // its settings, or false for none
	APINames        []any    `json:"api_names"`
	PodSubnet       string   `json:"pod_subnet"`
	ServiceSubnet   string   `json:"service_subnet"`
	ImageRepository string   `json:"image_repository"`

	Labels Document `json:"labels"`
	// Taints is nil where the pillar leaves them to kubeadm.
	Taints []struct {
		Key, Effect string
		Value       any
	} `json:"taints"`
}

// Read picks it out of a node's whole pillar.
func Read(whole *value.Dict) (p Pillar, _ error) {
	text, err := value.JSON(whole.At("kubernetes"))
	if err != nil {
		return p, err
	}
	err = json.Unmarshal(text, &p)
	return p, err
}

// Proxy returns the fields of kube-proxy's configuration that the pillar names.
func (p *Pillar) Proxy() Document { return as[Document](p.KubeProxy) }

// Cluster returns the fields of kubeadm's ClusterConfiguration that the pillar names. It has no defaults, since an adopted cluster has its own.
func (p *Pillar) Cluster() Document {
	given := Document{}
	if p.ImageRepository != "" {
		given["imageRepository"] = p.ImageRepository
	}
	if p.KubeProxy == false {
		given["proxy"] = Document{"disabled": true}
	}
	networking := Document{}
	for key, subnet := range map[string]string{"podSubnet": p.PodSubnet, "serviceSubnet": p.ServiceSubnet} {
		if subnet != "" {
			networking[key] = subnet
		}
	}
	given["networking"], given["apiServer"] = networking, Document{"certSANs": slices.Clone(p.APINames)}
	given = overlay(given, p.Kubeadm)
	// kubeadm stores them in lower case.
	names := as[[]any](as[Document](given["apiServer"])["certSANs"])
	for i, name := range names {
		names[i] = strings.ToLower(text(name))
	}
	return given
}

// overlay merges as the state that founds a cluster does: lists are joined.
func overlay(base, over Document) Document {
	for key, v := range over {
		switch had := base[key].(type) {
		case Document:
			base[key] = overlay(had, as[Document](v))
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
