package kubelet

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"orch/internal/kubernetes/drift"
	"orch/internal/salt/function"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// States returns the state with which a highstate names what it does not change.
func States() []state.Func {
	return []state.Func{
		state.New("kubelet.rolled_out", "For kubernetes.restart: fail if the pillar has settings that only the plan reconfigure gives the cluster, and it lacks them.", rolledOut),
	}
}

type rolledOutArgs struct {
	Name         string   `arg:"name,required" doc:"The Node's name."`
	Kubectl      string   `arg:"kubectl,required" doc:"The program's path."`
	ControlPlane bool     `arg:"control_plane" doc:"Also compare the settings of the whole cluster."`
	OwnLabels    []string `arg:"own_labels" doc:"The labels that another state sets, as KEY=VALUE."`
}

func rolledOut(ctx context.Context, env *function.Env, args rolledOutArgs) (state.Change, error) {
	pillar, err := drift.Read(env.Pillar)
	if err != nil {
		return state.Change{}, fmt.Errorf("the pillar kubernetes: %w", err)
	}
	var node drift.Node
	if err := args.get(ctx, "kubelet.conf", "nodes/"+args.Name, &node); err != nil {
		return state.Change{}, err
	}
	pending := slices.DeleteFunc(pillar.Mark(&node), func(change string) bool {
		return slices.Contains(args.OwnLabels, strings.TrimPrefix(change, "label "))
	})
	if args.ControlPlane {
		var stored configMaps
		if err := args.get(ctx, "admin.conf", "namespaces/kube-system/configmaps", &stored); err != nil {
			return state.Change{}, err
		}
		settings, err := stored.pending(&pillar)
		if err != nil {
			return state.Change{}, err
		}
		pending = append(settings, pending...)
	}
	if len(pending) > 0 {
		return state.Change{}, fmt.Errorf("a highstate does not change these, and the cluster differs from the pillar: %s. "+
			"Roll them out with: orchctl run reconfigure", strings.Join(pending, ", "))
	}
	return state.None("the cluster has the pillar's settings"), nil
}

// get asks for a path, so that kubectl writes no cache.
func (a rolledOutArgs) get(ctx context.Context, kubeconfig, path string, into any) error {
	text, err := process.Output(ctx, a.Kubectl, "--kubeconfig", "/etc/kubernetes/"+kubeconfig, "--request-timeout", "30s", "get", "--raw", "/api/v1/"+path)
	if err == nil {
		err = json.Unmarshal([]byte(text), into)
	}
	if err != nil {
		return fmt.Errorf("the pillar cannot be compared with the cluster: %w", err)
	}
	return nil
}

type configMaps struct {
	Items []struct {
		Metadata struct{ Name string }
		Data     map[string]string
	}
}

// decode reads JSON or YAML, and leaves into as it is if the key is not there.
func (c configMaps) decode(name, key string, into any) error {
	for _, item := range c.Items {
		if item.Metadata.Name != name {
			continue
		}
		var parsed any
		if err := yaml.Unmarshal([]byte(item.Data[key]), &parsed); err != nil {
			return fmt.Errorf("the ConfigMap kube-system/%s: %w", name, err)
		}
		text, err := json.Marshal(parsed)
		if err != nil {
			return fmt.Errorf("the ConfigMap kube-system/%s: %w", name, err)
		}
		return json.Unmarshal(text, into)
	}
	return nil
}

// pending names the settings of the whole cluster that differ. It leaves out their values, of which the old ones are marked secret no more.
func (c configMaps) pending(pillar *drift.Pillar) ([]string, error) {
	paths := map[string]bool{}
	for source, wanted := range map[drift.Source]drift.Document{drift.Cluster(): pillar.Cluster(), drift.Proxy(): pillar.Proxy()} {
		var live drift.Document
		var record drift.Record
		if err := c.decode(source.ConfigMap, source.Key, &live); err != nil {
			return nil, err
		}
		if err := c.decode(drift.Records, source.Name, &record); err != nil {
			return nil, err
		}
		if source == drift.Proxy() && live == nil && len(wanted) == 0 {
			continue
		}
		_, differences := drift.Merge(source.Name, live, record.Pillar, wanted)
		for _, difference := range differences {
			paths[difference.Path] = true
		}
		if record.Before != nil {
			paths[source.Name+" (its last rollout was cut off)"] = true
		}
	}
	return slices.Sorted(maps.Keys(paths)), nil
}
