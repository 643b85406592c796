// Package settings brings what a cluster keeps in its API into line with the pillar: the settings
// of the control plane and of kube-proxy, and the labels and taints of Nodes.
package settings

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"orch/internal/kubernetes/drift"
	"orch/internal/plan"
	"orch/internal/salt/value"
	"orch/master/internal/kubernetes/client"
	"orch/master/internal/step"
	"orch/proto"
)

//go:embed control-plane.sh
var controlPlaneScript string

type (
	document = drift.Document
	record   = drift.Record
	source   drift.Source
)

func clusterSource() source { return source(drift.Cluster()) }
func proxySource() source   { return source(drift.Proxy()) }

// change takes a source to the pillar.
type change struct {
	source
	record
	wanted, merged document
	differences    []drift.Difference
	live           document
}

func (c *change) isDue() bool { return len(c.differences) > 0 || c.Before != nil }

func (s source) read(ctx context.Context, env *step.Env) (live document, _ error) {
	found, err := client.Of(env).Typed.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, s.ConfigMap, metav1.GetOptions{})
	if err == nil {
		err = yaml.Unmarshal([]byte(found.Data[s.Key]), &live)
	}
	if err != nil {
		return nil, fmt.Errorf("the ConfigMap kube-system/%s: %w", s.ConfigMap, err)
	}
	return live, nil
}

func (s source) write(ctx context.Context, env *step.Env, configuration document) error {
	text, err := yaml.Marshal(configuration)
	if err != nil {
		return err
	}
	configMaps := client.Of(env).Typed.CoreV1().ConfigMaps(metav1.NamespaceSystem)
	found, err := configMaps.Get(ctx, s.ConfigMap, metav1.GetOptions{})
	if err != nil {
		return err
	}
	found.Data[s.Key], found.ResourceVersion = string(text), ""
	_, err = configMaps.Update(ctx, found, metav1.UpdateOptions{FieldManager: client.Manager})
	return err
}

func (s source) note(ctx context.Context, env *step.Env, r record) error {
	return client.WriteRecord(ctx, client.Of(env), drift.Records, s.Name, &r)
}

func (s source) compare(ctx context.Context, env *step.Env, wanted document) (*change, error) {
	noted, err := client.ReadRecords[record](ctx, client.Of(env), drift.Records)
	if err != nil {
		return nil, err
	}
	c := &change{source: s, record: noted[s.Name], wanted: wanted}
	if c.live, err = s.read(ctx, env); err != nil {
		return nil, err
	}
	// After a rollout that was cut off, the ConfigMap may have what no pillar names any more.
	if c.Before != nil && s == proxySource() {
		c.live = c.Before
	}
	c.merged, c.differences = drift.Merge(s.Name, c.live, c.Pillar, wanted)
	return c, nil
}

// Configure is the step kube.configure. It rolls out the pillar's settings of the control plane, one node at a time, and then those of kube-proxy.
type Configure struct {
	plan.OnMaster
	Timeout time.Duration `arg:"timeout" default:"1h"`
	// Optional is set where the cluster may have no control plane yet.
	Optional bool `arg:"optional"`
}

// Conduct implements step.Operation.
func (args *Configure) Conduct() plan.Conduct {
	return plan.Conduct{Timeout: args.Timeout, Predicts: true}
}

// Do implements step.Operation.
func (args *Configure) Do(ctx context.Context, env *step.Env) (result step.Result, _ error) {
	r := &rollout{env: env}
	for _, node := range env.Minions.Nodes() {
		if client.IsControlPlane(node) && node.Grains.At("kubernetes_api") != nil {
			r.masters = append(r.masters, node.ID)
		}
	}
	if len(r.masters) == 0 && args.Optional {
		return step.Result{Comment: "no control-plane node has joined"}, nil
	} else if len(r.masters) == 0 {
		return result, errors.New("no control-plane node has joined")
	}
	if err := r.compare(ctx); err != nil {
		return result, err
	}
	var lines []string
	for _, d := range slices.Concat(r.cluster.differences, r.proxy.differences) {
		lines = append(lines, r.pillar.secrets.Mask(d.String()))
	}
	if left := r.leftOut(); left != "" && len(lines) > 0 {
		env.Say("since the run leaves out %s, these stay for a later one: %s", left, strings.Join(lines, "; "))
	} else if left == "" {
		result.Changes = lines
		if err := r.apply(ctx); err != nil {
			return step.Result{}, errors.New(r.pillar.secrets.Mask(err.Error()))
		}
	}
	return result, nil
}

// rollout is one attempt at the step.
type rollout struct {
	env            *step.Env
	masters        []string
	pillar         *pillar
	cluster, proxy *change
}

func (r *rollout) compare(ctx context.Context) (err error) {
	if r.pillar, err = pillarOf(ctx, r.env, r.masters[0]); err != nil {
		return err
	}
	for _, id := range r.masters[1:] {
		other, err := pillarOf(ctx, r.env, id)
		if err != nil {
			return err
		} else if !reflect.DeepEqual([]any{other.Cluster(), other.KubeProxy}, []any{r.pillar.Cluster(), r.pillar.KubeProxy}) {
			return fmt.Errorf("%s and %s differ in the pillar kubernetes:kubeadm, kube_proxy, api_names or another that holds for the whole cluster; give them the same", r.masters[0], id)
		}
	}
	if r.cluster, err = clusterSource().compare(ctx, r.env, r.pillar.Cluster()); err != nil {
		return err
	}
	changeable := []string{"apiServer", "controllerManager", "scheduler", "featureGates", "imageRepository", "certificateValidityPeriod"}
	for _, d := range r.cluster.differences {
		if d.Path == "kubeadm:proxy:disabled" {
			if err := checkProxy(ctx, r.env, d.To != true); err != nil {
				return err
			}
		} else if !slices.Contains(changeable, strings.Split(d.Path, ":")[1]) {
			return fmt.Errorf("this cannot change once a cluster is built, so put the pillar back: %s", r.pillar.secrets.Mask(d.String()))
		}
	}
	wanted := r.pillar.Proxy()
	r.proxy, err = proxySource().compare(ctx, r.env, wanted)
	if r.pillar.KubeProxy == false || apierrors.IsNotFound(err) && len(wanted) == 0 {
		r.proxy, err = &change{source: proxySource()}, nil
	}
	return err
}

// leftOut returns a control-plane node that the run must not touch, or "".
func (r *rollout) leftOut() string {
	for _, id := range r.masters {
		within := func(node *proto.RunNode) bool { return node.Id == id && !node.OutsideLimit }
		if slices.Contains(r.env.Skipped, id) || !slices.ContainsFunc(r.env.Run.Nodes, within) {
			return id
		}
	}
	return ""
}

func (r *rollout) apply(ctx context.Context) error {
	if r.cluster.isDue() || r.proxy.isDue() {
		if _, err := r.onNode(ctx, r.masters[0], "check", r.cluster.merged); err != nil {
			return err
		}
	}
	if r.env.Test {
		return nil
	}
	if err := r.cluster.carryOut(ctx, r.env, r.configureControlPlane); err != nil {
		return err
	}
	return r.proxy.carryOut(ctx, r.env, r.configureProxy)
}

// carryOut has to take the cluster to a configuration, and back to the old one if that fails.
func (c *change) carryOut(ctx context.Context, env *step.Env, to func(context.Context, document) error) error {
	if c.isDue() {
		if err := c.note(ctx, env, record{Pillar: c.Pillar, Before: c.live}); err != nil {
			return err
		}
		if err := to(ctx, c.merged); err != nil && ctx.Err() != nil {
			return fmt.Errorf("%w; the next run goes on with it", err)
		} else if err != nil {
			if failure := to(ctx, c.live); failure != nil {
				return fmt.Errorf("%w\nand going back failed too: %w", err, failure)
			}
			return errors.Join(err, errors.New("every node has the old settings again"), c.note(ctx, env, record{Pillar: c.Pillar}))
		}
	} else if _, differences := drift.Merge("", c.Pillar, c.Pillar, c.wanted); len(differences) == 0 {
		return nil
	}
	return c.note(ctx, env, record{Pillar: c.wanted})
}

// configureControlPlane writes the ConfigMap last, so that kubeadm never upgrades or joins a node with settings that have not been proved.
func (r *rollout) configureControlPlane(ctx context.Context, configuration document) error {
	for _, id := range r.masters {
		changed, err := r.onNode(ctx, id, "apply", configuration)
		if err != nil {
			return err
		} else if changed != "" {
			r.env.Say("%s: new and healthy: %s", id, strings.Join(strings.Fields(changed), ", "))
		}
	}
	return clusterSource().write(ctx, r.env, configuration)
}

// onNode runs control-plane.sh, and returns what it printed.
func (r *rollout) onNode(ctx context.Context, minion, verb string, configuration document) (string, error) {
	name, err := client.Of(r.env).NodeName(minion)
	if err != nil {
		return "", fmt.Errorf("%s: %w", minion, err)
	}
	variables := value.NewDict("NODE", name, "PROXY", "", "NEW_NAMES", "")
	for key, given := range map[string]document{"CLUSTER": configuration, "PROXY": r.proxy.merged} {
		if text, err := yaml.Marshal(given); err != nil {
			return "", err
		} else if given != nil {
			variables.Set(key, string(text))
		}
	}
	if r.cluster.Before != nil || slices.ContainsFunc(r.cluster.differences, func(d drift.Difference) bool { return strings.Contains(d.Path, ":certSANs:") }) {
		variables.Set("NEW_NAMES", "yes")
	}
	variables.Set("SCRIPT", controlPlaneScript)
	returned, err := r.env.Fleet.Call(ctx, minion, "cmd.run_all", value.NewDict("cmd", `bash -c "$SCRIPT" control-plane `+verb,
		"python_shell", true, "env", variables, "ignore_retcode", true), r.pillar.secrets.Texts()...)
	result, _ := returned.(*value.Dict)
	if err == nil && result.At("retcode") != 0 {
		err = fmt.Errorf("%s: %s", minion, value.Str(result.At("stderr")))
	}
	printed, _ := result.At("stdout").(string)
	return printed, err
}
